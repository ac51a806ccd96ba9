// Dense 3×3 convolutions of stride 1, with a quarter of the multiplications; see
// micro/conv/winograd.h.
//
// Transformed weights are four times as large. Few are transformed once and kept. Many stay as they
// are, and each tile transforms its part into the cache, which is quicker than fetching the result.
#include <algorithm>
#include <array>

#include "cpu/conv/conv_kernel.h"
#include "cpu/lower/products.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/conv/winograd.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {
namespace {

/// The result's squares are cut into blocks, and its channels into bands. A block and a band take a
/// matrix product for each point, and the transform back.
///
/// With enough blocks, each is a tile that transforms its own patches. Otherwise a first phase
/// transforms them all, and a tile of the second is one band of a block.
class WinogradConv final : public ConvKernel {
 public:
  WinogradConv(KernelRequest& request, const Shape& weights)
      : ConvKernel(request), keepsPoints_(weights[0] * weights[1] <= kMostKeptKernels) {
    packIfConstant(request, keepsPoints_ ? "Winograd points" : "Winograd taps");
  }

 private:
  static constexpr int64_t kMostKeptKernels = int64_t{128} * 128;
  static constexpr size_t kBand = 32;
  /// Each block reads or transforms all the weights, which pays with so many squares.
  static constexpr size_t kFewestSquares = 12;
  static constexpr size_t kMostSquares = 36;
  /// A cache line between the points, which would otherwise fall into the same sets of the cache.
  static constexpr size_t kSkew = 16;

  /// A square's first pixel.
  struct Corner {
    size_t image;
    size_t y;
    size_t x;
  };

  size_t panelSize() const { return filters().inputs * kPanelWidth; }
  size_t bandWidth(size_t output) const { return std::min(kBand, filters().outputs - output); }
  size_t bands() const { return roundUp(filters().outputs, kBand) / kBand; }

  Shape packedShape() const override {
    return shapeOfSizes({panelsFor(filters().outputs),
                         keepsPoints_ ? kWinogradPoints : kWinogradTaps, panelSize()});
  }

  /// Kept points lie in the order in which they are read: by band, then by point, then by panel.
  size_t pointsOffset(size_t band, size_t point) const {
    return band * kWinogradPoints * filters().inputs +
           point * panelsFor(bandWidth(band)) * panelSize();
  }

  void pack(const float* weights, float* packed) const override {
    const size_t size = kWinogradTaps * panelSize();
    std::vector<float> spare(2 * size);
    for (size_t output = 0; output < filters().outputs; output += kPanelWidth) {
      packPanel(weights, 0, output, spare.data());
      float* taps = keepsPoints_ ? &spare[size] : packed + output / kPanelWidth * size;
      for (size_t i = 0; i < panelSize(); i += kWinogradBundle) {
        for (size_t tap = 0; tap < kWinogradTaps; ++tap) {
          std::copy_n(&spare[tap * panelSize() + i], kWinogradBundle,
                      taps + i * kWinogradTaps + tap * kWinogradBundle);
        }
      }
      const size_t band = output / kBand * kBand;
      for (size_t row = 0; keepsPoints_ && row < kWinogradPatch; ++row) {
        float* first = packed + pointsOffset(band, row * kWinogradPatch);
        winogradWeights(
            taps, panelSize(), row,
            {first + (output - band) * filters().inputs, panelsFor(bandWidth(band)) * panelSize()});
      }
    }
  }

  Work cut() override {
    windows_ = geometry().phase(0);
    down_ = roundUp(height(), kWinogradSquare) / kWinogradSquare;
    across_ = roundUp(width(), kWinogradSquare) / kWinogradSquare;
    const size_t squares = windows_.pixels() / (height() * width()) * down_ * across_;
    const bool cutsFine = keepsPoints_ && squares >= kEnoughTiles * kFewestSquares;
    const size_t fine = std::clamp(squares / (2 * kEnoughTiles), kFewestSquares, kMostSquares);
    squares_ = Cut(squares, cutsFine ? fine : kMostSquares, gemmTileRows());
    if (!sharesPatches()) return multiplying();
    // A transform costs about as much for each point as this many multiply-adds.
    constexpr uint64_t kTransformCost = 8;
    return {.tiles = squares,
            .tileCost = kTransformCost * kWinogradPoints * filters().inputs,
            .sharedBytes = checkedProduct({squares_.blocks(), patchesSize(), sizeof(float)})};
  }

  std::optional<Work> nextPhase(const Operands& /*operands*/) override {
    return sharesPatches() && phase() == 1 ? std::optional(multiplying()) : std::nullopt;
  }

  Work multiplying() const {
    const size_t scratch = productsSize() + weightsSize() + (sharesPatches() ? 0 : patchesSize());
    return {.tiles = squares_.blocks() * (sharesPatches() ? bands() : 1),
            .tileCost = uint64_t{squares_.blockLength()} * kWinogradPoints * filters().inputs *
                        (sharesPatches() ? kBand : filters().outputs),
            .scratchBytes = checkedProduct({scratch, sizeof(float)})};
  }

  bool sharesPatches() const { return squares_.blocks() < kEnoughTiles; }
  size_t height() const { return static_cast<size_t>(windows_.axis(0).output); }
  size_t width() const { return windows_.lineLength(); }

  /// The elements from one point to the next, and those of all points, for one block.
  size_t strideFor(size_t channels) const { return squares_.blockLength() * channels + kSkew; }
  size_t patchesSize() const {
    return checkedProduct({kWinogradPoints, strideFor(filters().inputs)});
  }
  size_t productsSize() const { return kWinogradPoints * strideFor(kBand); }
  /// One panel at one row of points.
  size_t weightsSize() const { return keepsPoints_ ? 0 : kWinogradPatch * (panelSize() + kSkew); }

  Corner cornerOf(size_t square) const {
    return {square / across_ / down_, square / across_ % down_ * kWinogradSquare,
            square % across_ * kWinogradSquare};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const size_t inputs = filters().inputs;
    const size_t stride = strideFor(inputs);
    const auto sharedPatches = [&](size_t block) {
      return reinterpret_cast<float*>(shared()) + block * kWinogradPoints * stride;
    };
    auto* spare = reinterpret_cast<float*>(scratch);
    for (size_t tile = first; tile < last; ++tile) {
      if (!sharesPatches()) {
        float* patches = spare + productsSize() + weightsSize();
        for (size_t i = 0; i < squares_.lengthOf(tile); ++i) {
          transformPatch(operands, squares_.first(tile) + i, {patches + i * inputs, stride});
        }
        convolve(operands, tile, 0, filters().outputs, {patches, stride}, spare);
      } else if (phase() == 0) {
        float* patches = sharedPatches(tile / squares_.blockLength());
        transformPatch(operands, tile, {patches + tile % squares_.blockLength() * inputs, stride});
      } else {
        const size_t block = tile / bands();
        const size_t band = tile % bands() * kBand;
        convolve(operands, block, band, bandWidth(band), {sharedPatches(block), stride}, spare);
      }
    }
  }

  void transformPatch(const Operands& operands, size_t square, WinogradPoints to) const {
    const Corner corner = cornerOf(square);
    const ops::WindowAxis& vertical = windows_.axis(0);
    const size_t lineSize = static_cast<size_t>(windows_.lastAxis().input) * filters().inputs;
    const float* image =
        operands.in().data<float>() + corner.image * static_cast<size_t>(vertical.input) * lineSize;
    std::array<const float*, kWinogradPoints> pixels;
    for (size_t row = 0; row < kWinogradPatch; ++row) {
      const int64_t y = vertical.start(static_cast<int64_t>(corner.y + row));
      const bool inside = y >= 0 && y < vertical.input;
      windows_.pointTo(inside ? image + static_cast<size_t>(y) * lineSize : nullptr,
                       windows_.lastAxis().start(static_cast<int64_t>(corner.x)), 1, kWinogradPatch,
                       zeros(), &pixels[row * kWinogradPatch]);
    }
    winogradInput(pixels.data(), filters().inputs, to);
  }

  /// Computes `columns` output channels of a block, from the band at `first` on.
  void convolve(const Operands& operands, size_t block, size_t first, size_t columns,
                WinogradPoints patches, float* spare) const {
    const WinogradPoints products{spare, strideFor(kBand)};
    const Destination result = epilogue().destination(operands, filters().outputs);
    const size_t count = squares_.lengthOf(block);
    const size_t outputSize = (keepsPoints_ ? kWinogradPoints : kWinogradTaps) * filters().inputs;
    for (size_t band = first; band < first + columns; band += kBand) {
      if (block == 0) fetch(packed() + band * outputSize, bandWidth(band) * outputSize);
      multiply(count, band, patches, products, spare + productsSize());
      for (size_t i = 0; i < count; ++i) {
        const Corner corner = cornerOf(squares_.first(block) + i);
        const WinogradSquare part{.height = std::min(kWinogradSquare, height() - corner.y),
                                  .width = std::min(kWinogradSquare, width() - corner.x),
                                  .lineStride = width()};
        const size_t pixel = (corner.image * height() + corner.y) * width() + corner.x;
        winogradOutput({products.data + i * kBand, products.stride}, bandWidth(band), part,
                       result.from(pixel, band));
        for (size_t y = 0; y < part.height && band + kBand >= first + columns; ++y) {
          epilogue().activate(operands, result.from(pixel + y * width(), first), part.width,
                              columns);
        }
      }
    }
  }

  void multiply(size_t count, size_t band, WinogradPoints patches, WinogradPoints products,
                float* spare) const {
    const size_t inputs = filters().inputs;
    const auto multiplyAt = [&](size_t point, const float* panels, size_t column, size_t columns) {
      gemm(count, inputs, patches.data + point * patches.stride, inputs,
           {panels, panelSize(), columns},
           {.result = products.data + point * products.stride + column, .resultStride = kBand});
    };
    if (keepsPoints_) {
      for (size_t point = 0; point < kWinogradPoints; ++point) {
        multiplyAt(point, packed() + pointsOffset(band, point), 0, bandWidth(band));
      }
      return;
    }
    const WinogradPoints weights{spare, panelSize() + kSkew};
    for (size_t row = 0; row < kWinogradPatch; ++row) {
      for (size_t column = 0; column < bandWidth(band); column += kPanelWidth) {
        winogradWeights(packed() + (band + column) * kWinogradTaps * inputs, panelSize(), row,
                        weights);
        for (size_t x = 0; x < kWinogradPatch; ++x) {
          multiplyAt(row * kWinogradPatch + x, weights.data + x * weights.stride, column,
                     kPanelWidth);
        }
      }
    }
  }

  bool keepsPoints_;
  ConvGeometry::Phase windows_;
  /// The squares of one image.
  size_t down_ = 0;
  size_t across_ = 0;
  Cut squares_;
};

bool allOnes(const Ints& values) {
  return std::ranges::all_of(values, [](int64_t value) { return value == 1; });
}

/// Whether the transforms cost less than they save. A map of unknown size counts as large.
bool repaysTransforms(const Shape& weights, const Dim& height, const Dim& width) {
  constexpr int64_t kFewestChannels = 16;
  constexpr int64_t kShortestSide = 3;
  constexpr int64_t kFewestPixels = 32;
  for (const int64_t channels : {weights[0], weights[1]}) {
    if (channels < kFewestChannels || channels % int64_t{kWinogradBundle} != 0) return false;
  }
  return std::min(height.upperBound(), width.upperBound()) >= kShortestSide &&
         (height * width).upperBound() >= kFewestPixels;
}

}  // namespace

KernelFactory createWinogradConv(KernelRequest& request) {
  const Attributes& attributes = request.attributes;
  const std::optional<Shape> weights = request.input(1).type.fixedShape();
  const std::optional<Dims>& result = request.output().type.shape;
  // It rounds differently, and turns the whole square around an infinite or NaN input into NaN, so
  // a graph that is to run as written does without.
  const bool suits = request.target.optimize && request.node.is(kChannelsLastConv) && result &&
                     weights && weights->size() == 4 && (*weights)[2] == 3 && (*weights)[3] == 3 &&
                     attributes.integer("group") == 1 &&
                     allOnes(attributes.intsOr("strides", {})) &&
                     allOnes(attributes.intsOr("dilations", {})) &&
                     repaysTransforms(*weights, (*result)[1], (*result)[2]);
  return suits ? copiesOf(WinogradConv(request, *weights)) : nullptr;
}

}  // namespace heddle::cpu
