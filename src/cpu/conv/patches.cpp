// Convolutions of very few input channels, as a network's first layer has. A pixel's channels are
// too short a piece for the microkernel, so a tile first copies each window into one row. That copy
// can as well read an input whose channels come first, which then needs no Transpose.
#include <algorithm>

#include "cpu/conv/conv_kernel.h"
#include "cpu/lower/products.h"
#include "cpu/matmul/blocking.h"
#include "cpu/matmul/packing.h"
#include "cpu/micro/conv/patches.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {
namespace {

class PatchConv final : public ConvKernel {
 public:
  explicit PatchConv(KernelRequest& request) : ConvKernel(request) {
    packIfConstant(request, planar() ? "planar convolution panels" : "convolution panels");
  }

 private:
  /// The patches of a tile stay in the first-level cache, if they are short.
  static constexpr size_t kTileElements = size_t{1} << 12;
  static constexpr size_t kFewestPixels = 48;

  size_t depth() const { return filters().taps * filters().inputs; }
  size_t patchStride() const { return depth() + kPatchSlack; }

  Shape packedShape() const override {
    return shapeOfSizes({1, panelsFor(filters().outputs), depth(), kPanelWidth});
  }

  void pack(const float* weights, float* packed) const override {
    if (planar()) return packPanels({weights, 1, depth()}, depth(), filters().outputs, packed);
    for (size_t output = 0; output < filters().outputs; output += kPanelWidth) {
      packPanel(weights, 0, output, packed + output * depth());
    }
  }

  Work cut() override {
    const ConvGeometry::Phase phase = geometry().phase(0);
    pixels_ =
        Cut(phase.pixels(), std::max(kTileElements / patchStride(), kFewestPixels), gemmTileRows());
    panels_ = ProductBlocks(pixels_.blockLength(), depth(), panelsFor(filters().outputs)).panels;
    // Only a product of few pixels is shared by its panels, since each tile copies its patches.
    if (pixels_.blocks() >= kEnoughTiles) {
      panels_ = Cut(panelsFor(filters().outputs), panelsFor(filters().outputs));
    }
    return {.tiles = pixels_.blocks() * panels_.blocks(),
            .tileCost = uint64_t{pixels_.blockLength()} * depth() * blockColumns(),
            .scratchBytes = checkedProduct({pixels_.blockLength(), patchStride(), sizeof(float)})};
  }

  size_t blockColumns() const { return panels_.blockLength() * kPanelWidth; }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    auto* patches = reinterpret_cast<float*>(scratch);
    for (size_t tile = first; tile < last; ++tile) {
      const size_t pixel = pixels_.first(tile / panels_.blocks());
      const size_t count = pixels_.lengthOf(tile / panels_.blocks());
      const size_t column = tile % panels_.blocks() * blockColumns();
      const size_t columns = std::min(blockColumns(), filters().outputs - column);
      if (tile == first || column == 0) copyPatches(operands, pixel, count, patches);
      const Destination to =
          epilogue().destination(operands, filters().outputs).from(pixel, column);
      gemm(count, depth(), patches, patchStride(),
           {packed() + column * depth(), depth() * kPanelWidth, columns}, to);
      epilogue().activate(operands, to, count, columns);
    }
  }

  /// A patch is, for each plane and each row of the window, a run of adjacent elements.
  void copyPatches(const Operands& operands, size_t pixel, size_t pixels, float* patches) const {
    const ConvGeometry::Phase phase = geometry().phase(0);
    const ops::WindowAxis& axis = phase.lastAxis();
    const Tensor& input = operands.in();
    const size_t planes = planar() ? filters().inputs : 1;
    const size_t channels = planar() ? 1 : filters().inputs;
    const size_t planeSize = input.sizeBetween(1, input.rank()) / planes;
    const size_t imageLines = phase.pixels() / phase.lineLength() / input.sizeBetween(0, 1);
    const auto elements = [&](int64_t width) { return width * static_cast<int64_t>(channels); };

    phase.forEachSegment(pixel, pixels, [&](size_t line, size_t x, size_t count) {
      const float* image = input.data<float>() + line / imageLines * planes * planeSize;
      PatchRuns runs{.start = elements(axis.start(static_cast<int64_t>(x))),
                     .step = elements(axis.stride),
                     .length = phase.windowWidth() * channels,
                     .count = count};
      float* piece = patches;
      for (size_t plane = 0; plane < planes; ++plane) {
        for (size_t row = 0; row < phase.windowRows(); ++row, piece += runs.length) {
          runs.line = phase.inputLine(image + plane * planeSize, line % imageLines, row);
          runs.lineLength = runs.line == nullptr ? 0 : static_cast<size_t>(elements(axis.input));
          copyPatchRuns(runs, piece, patchStride());
        }
      }
      patches += count * patchStride();
    });
  }

  Cut pixels_;
  Cut panels_;
};

}  // namespace

KernelFactory createPatchConv(KernelRequest& request) {
  const std::optional<Dims>& weights = request.input(1).type.shape;
  const bool suits =
      request.attributes.has(kPlanarInput) || (request.node.is(kChannelsLastConv) && weights &&
                                               copiesPatches(request.attributes, *weights));
  return suits ? copiesOf(PatchConv(request)) : nullptr;
}

}  // namespace heddle::cpu
