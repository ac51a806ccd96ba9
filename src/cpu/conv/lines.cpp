// Convolutions whose groups have too few outputs to fill a panel: filters of signals and images,
// small groups, and a network's last layer. They are vectorised along the lines instead.
//
// The input lines that a window reads are copied into scratch, with their channels apart, their
// padding written out, and a strand for each phase of the stride. Every tap of every channel then
// meets adjacent elements. That copy reads either layout, and the copy of the sums writes either.
#include "cpu/micro/conv/lines.h"

#include <algorithm>

#include "cpu/conv/conv_kernel.h"
#include "cpu/lower/products.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/copy.h"

namespace heddle::cpu {
namespace {

/// Some pixels of a line, in all channels. Strides are in elements.
struct LinePart {
  float* data;
  size_t channelStride;
  size_t pixelStride;
};

void copyLinePart(LinePart from, LinePart to, size_t channels, size_t pixels) {
  const auto bytes = [](size_t stride) { return static_cast<ptrdiff_t>(stride * sizeof(float)); };
  CopyAxis rows{channels, bytes(from.channelStride), bytes(to.channelStride)};
  CopyAxis columns{pixels, bytes(from.pixelStride), bytes(to.pixelStride)};
  if (to.pixelStride != 1) std::swap(rows, columns);
  blockCopierFor(sizeof(float), rows, columns)(reinterpret_cast<const std::byte*>(from.data),
                                               reinterpret_cast<std::byte*>(to.data), rows,
                                               columns);
}

/// The part of an image tensor from a pixel on, of which every `step`-th counts.
LinePart partOf(const Tensor& tensor, bool planar, size_t channels, size_t pixel, size_t step) {
  auto* data = tensor.data<float>();
  if (!planar) return {data + pixel * channels, 1, step * channels};
  const size_t plane = tensor.sizeBetween(2, tensor.rank());
  return {data + pixel / plane * plane * channels + pixel % plane, plane, step};
}

/// A tile is the same columns of a few lines of one phase.
class LineConv final : public ConvKernel {
 public:
  explicit LineConv(KernelRequest& request)
      : ConvKernel(request), planarOutput_(request.attributes.has(kPlanarOutput)) {
    packIfConstant(request, "terms of lines");
  }

 private:
  using Phase = ConvGeometry::Phase;

  /// The number of a copied line that is padding, and of one that is yet to be copied.
  static constexpr size_t kPadding = ~size_t{0};
  static constexpr size_t kStale = kPadding - 1;

  size_t inputs() const { return filters().groups * filters().inputs; }
  size_t outputs() const { return filters().groups * filters().outputs; }
  size_t groupSize() const { return filters().taps * filters().inputs * filters().outputs; }

  Shape packedShape() const override { return shapeOfSizes({filters().groups, groupSize()}); }

  void pack(const float* weights, float* packed) const override {
    const Filters& f = filters();
    for (size_t group = 0; group < f.groups; ++group, weights += groupSize()) {
      for (const size_t tap : tapOrder()) {
        for (size_t i = 0; i < f.inputs * f.outputs; ++i) {
          *packed++ = weights[tap + i / f.outputs * f.inputStride + i % f.outputs * f.outputStride];
        }
      }
    }
  }

  Work cut() override {
    // The copied lines stay in the first-level cache, if they have few channels.
    constexpr size_t kCopiedElements = size_t{1} << 13;
    // A multiple of what each microkernel computes at once.
    constexpr size_t kFewestColumns = 96;
    constexpr size_t kMostColumns = 16 * kFewestColumns;
    constexpr uint64_t kLeastTileWork = uint64_t{1} << 17;

    size_t reach = 0;
    rows_ = 1;
    for (size_t i = 0; i < geometry().phases(); ++i) {
      const Phase phase = geometry().phase(i);
      rows_ = std::max(rows_, phase.windowRows());
      const ops::WindowAxis& axis = phase.lastAxis();
      reach = std::max(reach, checkedSize(std::max<int64_t>(axis.kernel - 1, 0) * axis.dilation));
    }
    const Phase largest = geometry().phase(0);
    const auto stride = static_cast<size_t>(largest.lastAxis().stride);
    strands_ = std::min(stride, reach + 1);
    const size_t fitting = kCopiedElements / checkedProduct({rows_, strands_, inputs()});
    columns_ = Cut(largest.lineLength(), std::min(fitting, kMostColumns), kFewestColumns);
    pitch_ = roundUp(columns_.blockLength() + reach / stride + kLineSlack, 4);

    // Adjacent lines share most of their copies, so a tile has several times the window's rows.
    const uint64_t lineCost = uint64_t{columns_.blockLength()} * filters().groups * groupSize();
    lines_ = Cut(largest.pixels() / largest.lineLength(),
                 static_cast<size_t>(kLeastTileWork / lineCost) + 4 * rows_);
    const size_t lines = checkedProduct({rows_, strands_, inputs()}) + outputs();
    tableOffset_ = checkedProduct({lines, pitch_, sizeof(float)});
    const size_t table =
        checkedProduct({rows_ + filters().taps * filters().inputs, sizeof(size_t)});
    return {.tiles = geometry().phases() * columns_.blocks() * lines_.blocks(),
            .tileCost = lineCost * lines_.blockLength(),
            .scratchBytes =
                checkedSize(static_cast<int64_t>(tableOffset_) + static_cast<int64_t>(table))};
  }

  /// The elements of one copied line: for each strand, for each channel.
  size_t copySize() const { return strands_ * inputs() * pitch_; }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    auto* copies = reinterpret_cast<float*>(scratch);
    float* sums = copies + rows_ * copySize();
    auto* numbers = reinterpret_cast<size_t*>(scratch + tableOffset_);
    size_t* terms = numbers + rows_;
    const size_t phases = geometry().phases();
    for (size_t tile = first; tile < last; ++tile) {
      const Phase phase = geometry().phase(tile % phases);
      const size_t x = columns_.first(tile / phases % columns_.blocks());
      if (x >= phase.lineLength()) continue;
      const size_t count = std::min(columns_.blockLength(), phase.lineLength() - x);
      const size_t firstLine = lines_.first(tile / phases / columns_.blocks());
      const size_t lastLine =
          std::min(firstLine + lines_.blockLength(), phase.pixels() / phase.lineLength());

      // All the lines have their padding in the same places, which no copy overwrites.
      const ops::WindowAxis& axis = phase.lastAxis();
      const int64_t start = axis.start(static_cast<int64_t>(x));
      const int64_t end =
          axis.start(static_cast<int64_t>(x + count - 1)) + (axis.kernel - 1) * axis.dilation;
      const bool inside = start >= 0 && end < axis.input;
      if (tile == first || !inside) std::fill_n(copies, rows_ * copySize(), 0.0F);
      std::fill_n(numbers, rows_, kStale);

      for (size_t line = firstLine; line < lastLine; ++line) {
        size_t* term = terms;
        LinePart lines{copies, pitch_, 1};
        for (size_t row = 0; row < phase.windowRows(); ++row) {
          // As the window moves down a line, each copy serves the row above.
          const size_t slot = (line + row) % phase.windowRows();
          const size_t number = phase.inputLineNumber(line, row).value_or(kPadding);
          if (inside && rows_ == 1 && servesAsItIs(operands.in(), axis, number, start)) {
            lines = partOf(operands.in(), true, inputs(), pixelOf(axis, number, start), 1);
          } else if (std::exchange(numbers[slot], number) != number) {
            copyLine(operands.in(), axis, number, start, copies + slot * copySize());
          }
          term = listTerms(axis, slot * copySize(), lines.channelStride, term);
        }
        sumGroups(operands, phase, {.lines = lines.data, .terms = {terms, term}, .length = count},
                  lines.channelStride, sums);
        copyLinePart({sums, pitch_, 1},
                     partOf(operands.out(), planarOutput_, outputs(),
                            phase.outputPixel(line) + x * phase.outputStep(), phase.outputStep()),
                     outputs(), count);
      }
    }
  }

  static size_t pixelOf(const ops::WindowAxis& axis, size_t number, int64_t x) {
    return number * static_cast<size_t>(axis.input) + static_cast<size_t>(x);
  }

  /// Whether an input line is laid out as its copy would be, with room for the slack after it.
  bool servesAsItIs(const Tensor& input, const ops::WindowAxis& axis, size_t number,
                    int64_t start) const {
    if (!planar() || axis.stride != 1 || number == kPadding) return false;
    const size_t plane = input.sizeBetween(2, input.rank());
    return plane >= pitch_ && pixelOf(axis, number, start) % plane + pitch_ <= plane;
  }

  /// Copies what lies inside the input line with this number, from the pixel at `start` on.
  void copyLine(const Tensor& input, const ops::WindowAxis& axis, size_t number, int64_t start,
                float* copy) const {
    if (number == kPadding) {
      std::fill_n(copy, copySize(), 0.0F);
      return;
    }
    for (size_t strand = 0; strand < strands_; ++strand, ++start, copy += inputs() * pitch_) {
      const int64_t first = std::max<int64_t>(ceilDiv(-start, axis.stride), 0);
      const int64_t last = std::min(ceilDiv(axis.input - start, axis.stride),
                                    static_cast<int64_t>(pitch_ - kLineSlack));
      if (first >= last) continue;
      const size_t pixel = pixelOf(axis, number, start + first * axis.stride);
      copyLinePart(partOf(input, planar(), inputs(), pixel, static_cast<size_t>(axis.stride)),
                   {copy + first, pitch_, 1}, inputs(), static_cast<size_t>(last - first));
    }
  }

  /// Appends where each tap of a row meets each input of the first group.
  size_t* listTerms(const ops::WindowAxis& axis, size_t copy, size_t channelStride,
                    size_t* terms) const {
    const auto stride = static_cast<size_t>(axis.stride);
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const auto reach = static_cast<size_t>(tap * axis.dilation);
      const size_t first = copy + reach % stride * inputs() * pitch_ + reach / stride;
      for (size_t i = 0; i < filters().inputs; ++i) *terms++ = first + i * channelStride;
    }
    return terms;
  }

  void sumGroups(const Operands& operands, const Phase& phase, WeightedLines work,
                 size_t channelStride, float* sums) const {
    const Filters& f = filters();
    const float* bias = epilogue().destination(operands, outputs()).bias;
    work.outputs = f.outputs;
    for (size_t group = 0; group < f.groups; ++group, work.lines += f.inputs * channelStride) {
      work.weights = packed() + group * groupSize() + phase.firstTap() * f.inputs * f.outputs;
      work.bias = bias == nullptr ? nullptr : bias + group * f.outputs;
      sumLines(work, sums + group * f.outputs * pitch_, pitch_);
    }
  }

  bool planarOutput_;
  Cut columns_;
  Cut lines_;
  /// The most rows that the window of any phase has.
  size_t rows_ = 0;
  size_t strands_ = 0;
  /// The elements from one channel to the next, in the copies and in the sums.
  size_t pitch_ = 0;
  /// Scratch holds the copies and the sums, and from this offset the copies' numbers and the terms.
  size_t tableOffset_ = 0;
};

}  // namespace

KernelFactory createLineConv(KernelRequest& request) {
  return request.attributes.has(kAlongLines) ? copiesOf(LineConv(request)) : nullptr;
}

}  // namespace heddle::cpu
