// Convolutions in which each channel is a group of its own.
#include <algorithm>

#include "cpu/conv/conv_kernel.h"
#include "cpu/conv/pointwise_lines.h"
#include "cpu/lower/pointwise_depthwise.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/conv/depthwise.h"

namespace heddle::cpu {
namespace {

using Phase = ConvGeometry::Phase;

class DepthwiseConv final : public ConvKernel {
 public:
  explicit DepthwiseConv(KernelRequest& request) : ConvKernel(request) {
    packIfConstant(request, "depthwise bundles");
    if (request.node.is(kPointwiseDepthwiseConv)) pointwise_.emplace(request);
  }

 private:
  /// The results of a tile stay in the first-level cache for their activation.
  static constexpr size_t kTileElements = size_t{1} << 13;
  static constexpr size_t kCacheLine = 64;

  size_t channels() const { return filters().groups; }
  size_t bundles() const { return roundUp(channels(), kDepthwiseBundle) / kDepthwiseBundle; }

  Shape packedShape() const override {
    return shapeOfSizes({bundles(), filters().taps, kDepthwiseBundle});
  }

  void pack(const float* weights, float* packed) const override {
    for (size_t bundle = 0; bundle < bundles(); ++bundle) {
      const size_t first = std::min(bundle * kDepthwiseBundle, channels() - kDepthwiseBundle);
      for (const size_t tap : tapOrder()) {
        for (size_t channel = first; channel < first + kDepthwiseBundle; ++channel) {
          *packed++ = weights[channel * filters().taps + tap];
        }
      }
    }
  }

  /// The lines of a tile. Two threads both compute the pointwise lines between their tiles, so a
  /// tile reads several times as much as that, if a few tiles remain.
  static size_t linesOfTile(const Phase& phase) {
    constexpr size_t kLinesPerShared = 7;
    constexpr size_t kFewestTiles = 4;
    const auto stride = static_cast<size_t>(phase.axis(0).stride);
    const size_t shared = phase.windowRows() - std::min(stride, phase.windowRows());
    const size_t lines = phase.pixels() / phase.lineLength();
    return std::min(shared * kLinesPerShared / stride, (lines - 1) / kFewestTiles) + 1;
  }

  Work cut() override {
    const Phase largest = geometry().phase(0);
    // Whole lines if they are short, so that only their ends leave a microkernel pixels to spare.
    const size_t limit = std::max(kTileElements / channels(), 2 * kDepthwisePixels);
    const size_t line = largest.lineLength();
    pixels_ = pointwise_ ? Cut(largest.pixels(), linesOfTile(largest) * line, line)
                         : Cut(largest.pixels(), limit, line <= limit ? line : kDepthwisePixels);
    const size_t pixels = pixels_.blockLength();
    tableSize_ =
        checkedProduct({roundUp(std::min(pixels, line), kDepthwisePixels), filters().taps});
    Work work{.tiles = geometry().phases() * pixels_.blocks(),
              .tileCost = uint64_t{pixels} * channels() * filters().taps,
              .scratchBytes = checkedProduct({tableSize_, sizeof(float*)})};
    if (pointwise_) {
      const auto width = static_cast<size_t>(largest.lastAxis().input);
      const size_t lineBytes = checkedProduct({width, channels(), sizeof(float)});
      ringOffset_ = roundUp(work.scratchBytes + largest.windowRows() * sizeof(size_t), kCacheLine);
      work.scratchBytes =
          checkedSize(static_cast<int64_t>(ringOffset_) +
                      static_cast<int64_t>(checkedProduct({largest.windowRows(), lineBytes})));
      work.tileCost += uint64_t{pixels} * pointwise_->cost();
    }
    return work;
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    auto* table = reinterpret_cast<const float**>(scratch);
    // The tiles of a range are adjacent lines, which share most of their pointwise lines.
    PointwiseLines::Ring ring;
    if (pointwise_) {
      const Phase phase = geometry().phase(0);
      ring = {.lines = reinterpret_cast<float*>(scratch + ringOffset_),
              .linePixels = static_cast<size_t>(phase.lastAxis().input),
              .numbers = {reinterpret_cast<size_t*>(table + tableSize_), phase.windowRows()}};
      std::ranges::fill(ring.numbers, ~size_t{0});
    }
    for (size_t tile = first; tile < last; ++tile) {
      const Phase phase = geometry().phase(tile / pixels_.blocks());
      const size_t pixel = pixels_.first(tile % pixels_.blocks());
      if (pixel >= phase.pixels()) continue;
      phase.forEachSegment(pixel, std::min(pixels_.blockLength(), phase.pixels() - pixel),
                           [&](size_t line, size_t x, size_t count) {
                             convolve(operands, phase, line, x, count, table, ring);
                           });
    }
  }

  const float* inputLine(const Operands& operands, const Phase& phase, size_t line, size_t row,
                         const PointwiseLines::Ring& ring) const {
    if (!pointwise_) return phase.inputLine(operands.in().data<float>(), line, row);
    const std::optional<size_t> number = phase.inputLineNumber(line, row);
    return number ? pointwise_->line(operands, ring, *number) : nullptr;
  }

  void convolve(const Operands& operands, const Phase& phase, size_t line, size_t x, size_t count,
                const float** table, const PointwiseLines::Ring& ring) const {
    const ops::WindowAxis& axis = phase.lastAxis();
    const auto stride = static_cast<size_t>(axis.stride);
    const size_t width = phase.windowWidth();
    const size_t pixels = roundUp(count, kDepthwisePixels);
    // Without a microkernel that slides along the line, each tap has a row of the table.
    const DepthwiseMicrokernel sliding =
        axis.dilation == 1 ? depthwiseMicrokernel(width, stride) : nullptr;
    const size_t rowsEach = sliding != nullptr ? 1 : width;
    const size_t columns = sliding != nullptr ? (pixels - 1) * stride + width : pixels;

    const int64_t start = axis.start(static_cast<int64_t>(x));
    for (size_t row = 0; row < phase.windowRows(); ++row) {
      const float* source = inputLine(operands, phase, line, row, ring);
      for (size_t tap = 0; tap < rowsEach; ++tap) {
        phase.pointTo(source, start + static_cast<int64_t>(tap) * axis.dilation,
                      sliding != nullptr ? 1 : axis.stride, columns, zeros(),
                      table + (row * rowsEach + tap) * columns);
      }
    }

    const Destination to = destinationAt(operands, phase, line, x);
    const DepthwiseMicrokernel microkernel =
        sliding != nullptr ? sliding : depthwiseMicrokernel(1, 1);
    DepthwiseGroup group{.rows = phase.windowRows() * rowsEach,
                         .rowStride = columns,
                         .channels = channels(),
                         .weights = packed() + phase.firstTap() * kDepthwiseBundle,
                         .weightStride = filters().taps * kDepthwiseBundle};
    for (size_t pixel = 0; pixel < count; pixel += kDepthwisePixels) {
      group.table = table + pixel * (sliding != nullptr ? stride : 1);
      group.pixels = std::min(kDepthwisePixels, count - pixel);
      microkernel(group, to.from(pixel, 0));
    }
    epilogue().activate(operands, to, count, channels());
  }

  std::optional<PointwiseLines> pointwise_;
  Cut pixels_;
  /// Scratch holds the table, and then any ring: its numbers, and from this offset its lines.
  size_t tableSize_ = 0;
  size_t ringOffset_ = 0;
};

}  // namespace

KernelFactory createDepthwiseConv(KernelRequest& request) {
  const int64_t groups = request.attributes.integer("group");
  const std::optional<Dims>& weights = request.input(1).type.shape;
  const bool suits = groups >= static_cast<int64_t>(kDepthwiseBundle) && weights &&
                     (*weights)[0] == groups && (*weights)[1] == 1;
  return suits ? copiesOf(DepthwiseConv(request)) : nullptr;
}

}  // namespace heddle::cpu
