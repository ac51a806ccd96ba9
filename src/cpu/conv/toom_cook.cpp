// Dense convolutions with a half to a third of the multiplications, by Toom-Cook filtering along
// the last axis; see micro/conv/toom_cook.h.
//
// The weights stay as GemmConv packs them, and are transformed in each run. So they take no more
// memory, and GemmConv computes the inputs that are too short to repay the transforms.
#include "cpu/micro/conv/toom_cook.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/common/read_ahead.h"
#include "cpu/conv/gemm.h"
#include "cpu/lower/products.h"

namespace heddle::cpu {
namespace {

/// A kernel is split into short filters, whose products are summed like those of further input
/// channels: for each row of the window, each phase of the stride, and each part of a long row.
///
/// One patch gives a run of outputs, which lie the dilation apart. As many runs as the dilation
/// interleave to make a stretch of adjacent pixels. Stretches are cut into blocks, and the result's
/// channels into bands.
///
/// The first phase transforms the weights or the patches, whichever are fewer. In the second, a
/// tile transforms its part of the other: it is a block, or one band of a block.
class ToomCookConv final : public GemmConv {
 public:
  using GemmConv::GemmConv;

 private:
  static constexpr size_t kBand = kToomCookBand;
  /// Beyond this, two filters need fewer multiplications than one.
  static constexpr size_t kMostTaps = 9;
  /// A transform costs about as much for each point as this many multiply-adds.
  static constexpr uint64_t kTransformCost = 10;
  /// A cache line between the points, which would otherwise fall into the same sets of the cache.
  static constexpr size_t kSkew = 16;

  enum class Method : uint8_t { Direct, SharedWeights, SharedPatches };

  using Streams = std::array<ReadAhead, 3>;

  /// Adjacent pixels of one line.
  struct Stretch {
    size_t line;
    size_t x;
    size_t pixel;
    size_t pixels;
  };

  size_t stride() const { return static_cast<size_t>(windows_.lastAxis().stride); }
  size_t dilation() const { return static_cast<size_t>(windows_.lastAxis().dilation); }
  size_t runLength() const { return kToomCookPatch + 1 - filterTaps_; }
  size_t stretchLength() const { return runLength() * dilation(); }
  size_t bands() const { return roundUp(filters().outputs, kBand) / kBand; }
  size_t bandWidth(size_t output) const { return std::min(kBand, filters().outputs - output); }

  /// The first tap of one of a row's filters. Its others follow, the stride apart.
  size_t firstTapOf(size_t filter) const {
    return filter / stride() * filterTaps_ * stride() + filter % stride();
  }

  /// The elements from one point to the next: of a block's runs, and of a band's weights.
  size_t strideFor(size_t channels) const {
    return stretches_.blockLength() * dilation() * channels + kSkew;
  }
  size_t weightsStride() const { return kBand * sumDepth_ + kSkew; }
  size_t patchesSize() const { return kToomCookPoints * strideFor(sumDepth_); }
  size_t productsSize() const { return kToomCookPoints * strideFor(kBand); }

  Work cut() override {
    windows_ = geometry().phase(0);
    method_ = choose();
    if (method_ == Method::Direct) return GemmConv::cut();
    const uint64_t cost = kTransformCost * kToomCookPoints * sumDepth_;
    if (method_ == Method::SharedWeights) {
      return {.tiles = bands(),
              .tileCost = cost * kBand,
              .sharedBytes =
                  checkedProduct({bands(), kToomCookPoints, weightsStride(), sizeof(float)})};
    }
    return {.tiles = stretchCount_,
            .tileCost = cost * dilation(),
            .sharedBytes = checkedProduct({stretches_.blocks(), patchesSize(), sizeof(float)})};
  }

  /// Splits the kernel and the result, and counts whether that saves work.
  Method choose() {
    // These bound the sizes of a block.
    constexpr size_t kLargestDilation = 64;
    constexpr size_t kDeepestKernel = size_t{1} << 15;
    const size_t width = windows_.windowWidth();
    const size_t outputs = filters().outputs;
    if (width <= stride() || dilation() > (stride() == 1 ? kLargestDilation : 1) ||
        depth() > kDeepestKernel || filters().inputs < kToomCookBundle) {
      return Method::Direct;
    }
    const Cut parts(roundUp(width, stride()) / stride(), kMostTaps);
    filterTaps_ = parts.blockLength();
    rowFilters_ = parts.blocks() * stride();
    sumDepth_ = windows_.windowRows() * rowFilters_ * filters().inputs;
    lineStretches_ = roundUp(windows_.lineLength(), stretchLength()) / stretchLength();
    stretchCount_ = windows_.pixels() / windows_.lineLength() * lineStretches_;

    // Fewer runs than this are too few blocks for threads to share.
    constexpr size_t kFewestRuns = 96;
    constexpr size_t kBlockRuns = 24;
    const uint64_t runs = uint64_t{stretchCount_} * dilation();
    const bool sharesWeights = runs >= std::max(outputs, kFewestRuns);
    // A block that transforms the weights for itself has to be long.
    stretches_ = Cut(stretchCount_, (sharesWeights ? kBlockRuns : kFewestRuns) / dilation(),
                     gemmTileRows() / std::gcd(gemmTileRows(), dilation()));

    // In multiply-adds for each point. Three more points stand for the traffic through scratch.
    const uint64_t weightsCost =
        uint64_t{sharesWeights ? 1 : stretches_.blocks()} * (filterTaps_ + 2);
    const uint64_t cost =
        (runs + weightsCost) * sumDepth_ * outputs + kTransformCost * runs * (sumDepth_ + outputs);
    const uint64_t direct = uint64_t{windows_.pixels()} * depth() * outputs;
    if ((kToomCookPoints + 1) * cost >= direct) return Method::Direct;
    return sharesWeights ? Method::SharedWeights : Method::SharedPatches;
  }

  std::optional<Work> nextPhase(const Operands& /*operands*/) override {
    if (method_ == Method::Direct || phase() > 1) return std::nullopt;
    const bool wholeBlocks = method_ == Method::SharedWeights;
    const size_t elements =
        productsSize() + (wholeBlocks ? patchesSize() : kToomCookQuartet * weightsStride());
    const size_t table = stretchLength() * filters().taps * (sizeof(float*) / sizeof(float));
    return Work{.tiles = stretches_.blocks() * (wholeBlocks ? 1 : bands()),
                .tileCost = uint64_t{patchesSize()} * (wholeBlocks ? filters().outputs : kBand),
                .scratchBytes = checkedProduct({elements + table, sizeof(float)})};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    if (method_ == Method::Direct) return GemmConv::compute(operands, first, last, scratch);
    auto* transformed = reinterpret_cast<float*>(shared());
    auto* spare = reinterpret_cast<float*>(scratch);
    for (size_t tile = first; tile < last; ++tile) {
      if (method_ == Method::SharedPatches && phase() == 0) {
        transformPatches(operands, tile,
                         transformed + tile / stretches_.blockLength() * patchesSize());
      } else if (method_ == Method::SharedPatches) {
        const size_t block = tile / bands();
        const size_t band = tile % bands() * kBand;
        convolve(operands, block, band, bandWidth(band), transformed + block * patchesSize(),
                 spare + kToomCookQuartet * weightsStride(), spare);
      } else if (phase() == 0) {
        for (size_t point = 0; point < kToomCookPoints; point += kToomCookQuartet) {
          transformWeights(tile * kBand, point, sharedWeights(tile * kBand, point));
        }
      } else {
        for (size_t i = 0; i < stretches_.lengthOf(tile); ++i) {
          transformPatches(operands, stretches_.first(tile) + i, spare);
        }
        convolve(operands, tile, 0, filters().outputs, spare, spare + patchesSize(), nullptr);
      }
    }
  }

  float* sharedWeights(size_t band, size_t point) const {
    return reinterpret_cast<float*>(shared()) +
           (band / kBand * kToomCookPoints + point) * weightsStride();
  }

  Stretch stretchAt(size_t number) const {
    const size_t line = number / lineStretches_;
    const size_t x = number % lineStretches_ * stretchLength();
    return {line, x, line * windows_.lineLength() + x,
            std::min(stretchLength(), windows_.lineLength() - x)};
  }

  /// Transforms the patches of a stretch, into their place among those of its block.
  void transformPatches(const Operands& operands, size_t number, float* patches) const {
    const Stretch stretch = stretchAt(number);
    const ops::WindowAxis& axis = windows_.lastAxis();
    ToomCookPoints to{patches + number % stretches_.blockLength() * dilation() * sumDepth_,
                      strideFor(sumDepth_), filters().inputs};
    std::array<const float*, kToomCookPatch> pixels;
    for (size_t x = stretch.x; x < stretch.x + dilation(); ++x) {
      for (size_t row = 0; row < windows_.windowRows(); ++row) {
        const float* line = windows_.inputLine(operands.in().data<float>(), stretch.line, row);
        for (size_t filter = 0; filter < rowFilters_; ++filter, to.data += to.count) {
          const int64_t start = axis.start(static_cast<int64_t>(x)) +
                                static_cast<int64_t>(firstTapOf(filter)) * axis.dilation;
          windows_.pointTo(line, start, axis.stride * axis.dilation, pixels.size(), zeros(),
                           pixels.data());
          toomCookInput(pixels.data(), to);
        }
      }
    }
  }

  /// Transforms the weights of a band to the quartet from `point` on, as panels.
  void transformWeights(size_t band, size_t point, float* panels) const {
    const size_t width = windows_.windowWidth();
    ToomCookPoints to{panels, weightsStride(), filters().inputs * kPanelWidth};
    const float* row = packed() + band * depth();
    if (point == 0) fetch(row, bandWidth(band) * depth());
    for (size_t left = panelsFor(bandWidth(band)) * windows_.windowRows(); left > 0; --left) {
      for (size_t filter = 0; filter < rowFilters_; ++filter, to.data += to.count) {
        std::array<const float*, kMostTaps> taps;
        size_t count = 0;
        for (size_t tap = firstTapOf(filter); tap < width && count < filterTaps_; tap += stride()) {
          taps[count++] = row + tap * to.count;
        }
        toomCookWeights({taps.data(), count}, point, to);
      }
      row += width * to.count;
    }
  }

  /// The transforms would wait for memory, so the products read ahead: the result and the residual
  /// of the pixels from `first` up to `last`, and about the input of as many after them.
  Streams streamsOf(const Operands& operands, const Destination& result, size_t first,
                    size_t last) const {
    const size_t steps = kToomCookPoints * ((last - first) / runLength() / gemmTileRows() + 1);
    const auto partOf = [&](const float* data, uint64_t size, size_t from) {
      if (data == nullptr) return ReadAhead();
      const auto at = [&](size_t pixel) {
        return data + size * std::min(pixel, windows_.pixels()) / windows_.pixels();
      };
      return ReadAhead({at(from), at(from + last - first)}, steps);
    };
    return {partOf(result.result, operands.out().size(), first),
            partOf(result.residual, operands.out().size(), first),
            partOf(operands.in().data<float>(), operands.in().size(), last)};
  }

  /// Computes `columns` output channels of a block, from the band at `first` on. `weights` is room
  /// for a quartet, unless they are shared. After the products, there is room for a table of rows.
  void convolve(const Operands& operands, size_t block, size_t first, size_t columns,
                const float* patches, float* products, float* weights) const {
    const Destination result = epilogue().destination(operands, filters().outputs);
    const size_t count = stretches_.lengthOf(block);
    const size_t pixel = stretchAt(stretches_.first(block)).pixel;
    const size_t end = stretchAt(stretches_.first(block) + count).pixel;
    // Only a block that has all the channels is one range of memory.
    Streams ahead = weights == nullptr ? streamsOf(operands, result, pixel, end) : Streams();
    for (size_t band = first; band < first + columns; band += kBand) {
      multiply(count * dilation(), band, patches, products, weights, ahead);
      for (size_t i = 0; i < count; ++i) {
        const Stretch stretch = stretchAt(stretches_.first(block) + i);
        const Destination to = result.from(stretch.pixel, band);
        if (finish(stretch, {products + i * dilation() * kBand, strideFor(kBand), bandWidth(band)},
                   to)) {
          continue;
        }
        // The transforms spread an infinity or a NaN over its whole run, where it does not belong.
        auto* table = reinterpret_cast<const float**>(products + productsSize());
        gemm(stretch.pixels,
             findRows(operands.in().data<float>(), windows_, stretch.pixel, stretch.pixels, table),
             {packed() + band * depth(), depth() * kPanelWidth, bandWidth(band)}, to);
      }
    }
    epilogue().activate(operands, result.from(pixel, first), end - pixel, columns);
  }

  void multiply(size_t runs, size_t band, const float* patches, float* products, float* weights,
                Streams& ahead) const {
    const Cut rows(runs, gemmTileRows());
    const size_t columns = roundUp(bandWidth(band), kPanelWidth);
    for (size_t quartet = 0; quartet < kToomCookPoints; quartet += kToomCookQuartet) {
      if (weights != nullptr) transformWeights(band, quartet, weights);
      const float* panels = weights != nullptr ? weights : sharedWeights(band, quartet);
      for (size_t point = quartet; point < quartet + kToomCookQuartet; ++point) {
        for (size_t block = 0; block < rows.blocks(); ++block) {
          const size_t run = rows.first(block);
          gemm(
              rows.lengthOf(block), sumDepth_,
              patches + point * strideFor(sumDepth_) + run * sumDepth_, sumDepth_,
              {panels, sumDepth_ * kPanelWidth, columns},
              {.result = products + point * strideFor(kBand) + run * kBand, .resultStride = kBand});
          for (ReadAhead& stream : ahead) stream.step();
        }
        panels += weightsStride();
      }
    }
  }

  /// Transforms the products of a stretch back, and tells whether all the sums are finite.
  bool finish(const Stretch& stretch, ToomCookPoints products, const Destination& pixels) const {
    for (size_t run = 0; run < std::min(dilation(), stretch.pixels); ++run) {
      Destination to = pixels.from(run, 0);
      to.resultStride *= dilation();
      to.residualStride *= dilation();
      if (!toomCookOutput(products, (stretch.pixels - run - 1) / dilation() + 1, to)) return false;
      products.data += kBand;
    }
    return true;
  }

  Method method_ = Method::Direct;
  Phase windows_;
  size_t filterTaps_ = 0;
  /// The filters of one row of the window, and the inputs of all filters together.
  size_t rowFilters_ = 0;
  size_t sumDepth_ = 0;
  size_t lineStretches_ = 0;
  size_t stretchCount_ = 0;
  Cut stretches_;
};

}  // namespace

KernelFactory createToomCookConv(KernelRequest& request) {
  // It rounds differently, so a graph that is to run as written does without.
  const bool suits = request.target.optimize && request.node.is(kChannelsLastConv) &&
                     request.attributes.integer("group") == 1;
  return suits ? copiesOf(ToomCookConv(request)) : nullptr;
}

}  // namespace heddle::cpu
