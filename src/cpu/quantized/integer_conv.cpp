// The kernels of 8-bit convolutions, with channels last.
#include <algorithm>
#include <array>

#include "base/function_ref.h"
#include "cpu/micro/copy.h"
#include "cpu/micro/integer/windows.h"
#include "cpu/quantized/integer_kernel.h"
#include "ops/nn/window.h"

namespace heddle::cpu {
namespace {

/// Finds the pixel of the input that each tap of a window meets.
class Windows {
 public:
  Windows() = default;
  Windows(const Attributes& attributes, const Shape& input, const Shape& weights)
      : axes_(ops::windowAxes(attributes, std::span(input).subspan(1, input.size() - 2),
                              std::span(weights).subspan(2))),
        padding_(static_cast<size_t>(input.back())),
        tapOffsets_(elementCount(std::span(weights).subspan(2))) {
    for (size_t tap = 0; tap < taps(); ++tap) {
      size_t stride = padding_.size();
      size_t rest = tap;
      for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
        const auto kernel = static_cast<size_t>(axis->kernel);
        tapOffsets_[tap] += rest % kernel * static_cast<size_t>(axis->dilation) * stride;
        stride *= static_cast<size_t>(axis->input);
        rest /= kernel;
      }
    }
  }

  size_t taps() const { return tapOffsets_.size(); }

  /// The padding is pixels of the zero point.
  void begin(const Operands& operands) {
    std::ranges::fill(padding_, byteOrZero(operands, IntegerEpilogue::kLeftZero));
  }

  /// Fills `table` with the taps of each of `count` pixels of the result, from `first` on.
  void find(const uint8_t* input, size_t first, size_t count, const uint8_t** table) const {
    const auto list = [&](const uint8_t* corner, size_t index, size_t length) {
      const uint8_t** tap = table + index * taps();
      for (const size_t offset : tapOffsets_) {
        for (size_t i = 0, stride = taps(), step = windowStep(); i < length; ++i) {
          tap[i * stride] = corner + offset + i * step;
        }
        ++tap;
      }
    };
    walk(input, first, count, table, list);
  }

  /// Copies some channels of those taps instead, one window after the other. `table` is scratch.
  void copy(const uint8_t* input, size_t first, size_t count, size_t firstChannel, size_t channels,
            const uint8_t** table, uint8_t* to) const {
    const size_t depth = taps() * channels;
    const ops::WindowAxis& line = axes_.back();
    const bool isDense = channels == padding_.size() && line.dilation == 1;
    const size_t adjacentTaps = isDense ? static_cast<size_t>(line.kernel) : 1;
    size_t done = 0;
    const auto copyListed = [&](size_t end) {
      joinPieces({table + done * taps(), (end - done) * taps()}, firstChannel, channels,
                 to + done * depth);
    };
    const auto copyInside = [&](const uint8_t* corner, size_t index, size_t length) {
      copyListed(index);
      const CopyAxis windows{length, static_cast<ptrdiff_t>(windowStep()),
                             static_cast<ptrdiff_t>(depth)};
      const CopyAxis bytes{adjacentTaps * channels, 1, 1};
      const BlockCopier copier = blockCopierFor(1, windows, bytes);
      for (size_t tap = 0; tap < taps(); tap += adjacentTaps) {
        copier(reinterpret_cast<const std::byte*>(corner + tapOffsets_[tap] + firstChannel),
               reinterpret_cast<std::byte*>(to + index * depth + tap * channels), windows, bytes);
      }
      done = index + length;
    };
    walk(input, first, count, table, copyInside);
    copyListed(count);
  }

 private:
  /// Is given the corner of a window, its index, and the number of windows from there on that lie
  /// side by side inside the input.
  using InsideVisitor = FunctionRef<void(const uint8_t*, size_t, size_t)>;

  size_t windowStep() const { return static_cast<size_t>(axes_.back().stride) * padding_.size(); }

  /// Lists the taps of the windows that meet the padding, and leaves the others to `visit`.
  void walk(const uint8_t* input, size_t first, size_t count, const uint8_t** table,
            InsideVisitor visit) const {
    std::array<int64_t, kMaxRank> position{};
    size_t image = first;
    for (size_t axis = axes_.size(); axis-- > 0;) {
      const auto length = static_cast<size_t>(axes_[axis].output);
      position[axis] = static_cast<int64_t>(image % length);
      image /= length;
    }
    const ops::WindowAxis& line = axes_.back();
    for (size_t index = 0; index < count;) {
      int64_t& x = position[axes_.size() - 1];
      size_t done = 1;
      if (const uint8_t* corner = cornerIfInside(position.data(), input, image)) {
        // The windows after it are inside too, up to the end of the line or its padding.
        const int64_t room = line.input - 1 - (line.start(x) + (line.kernel - 1) * line.dilation);
        done = std::min(count - index,
                        static_cast<size_t>(std::min(room / line.stride + 1, line.output - x)));
        visit(corner, index, done);
      } else {
        findAlong(0, position.data(), input, image, table + index * taps());
      }
      index += done;
      x += static_cast<int64_t>(done) - 1;
      size_t axis = axes_.size();
      for (; axis > 0 && ++position[axis - 1] == axes_[axis - 1].output; --axis) {
        position[axis - 1] = 0;
      }
      if (axis == 0) ++image;
    }
  }

  /// The first pixel of a window, or null if that meets the padding.
  const uint8_t* cornerIfInside(const int64_t* position, const uint8_t* input, size_t pixel) const {
    for (const ops::WindowAxis& axis : axes_) {
      const int64_t start = axis.start(*position++);
      if (start < 0 || start + (axis.kernel - 1) * axis.dilation >= axis.input) return nullptr;
      pixel = pixel * static_cast<size_t>(axis.input) + static_cast<size_t>(start);
    }
    return input + pixel * padding_.size();
  }

  /// `outer` is the index along the axes before this one. In the padding, `input` is null.
  const uint8_t** findAlong(size_t index, const int64_t* position, const uint8_t* input,
                            size_t outer, const uint8_t** table) const {
    const ops::WindowAxis& axis = axes_[index];
    int64_t at = axis.start(position[index]);
    for (int64_t tap = 0; tap < axis.kernel; ++tap, at += axis.dilation) {
      const bool inside = input != nullptr && at >= 0 && at < axis.input;
      const size_t pixel = outer * static_cast<size_t>(axis.input) + static_cast<size_t>(at);
      if (index + 1 < axes_.size()) {
        table = findAlong(index + 1, position, inside ? input : nullptr, pixel, table);
      } else {
        *table++ = inside ? input + pixel * padding_.size() : padding_.data();
      }
    }
    return table;
  }

  std::vector<ops::WindowAxis> axes_;
  std::vector<uint8_t> padding_;
  /// From the corner of a window that is inside the input.
  std::vector<size_t> tapOffsets_;
};

/// A product for each group. A row is the window of one pixel over the channels of that group.
class IntegerGemmConv final : public IntegerKernel {
 public:
  explicit IntegerGemmConv(KernelRequest& request)
      : IntegerKernel(request), attributes_(request.attributes) {
    packIfConstant(request, text("integer filters in groups: ", attributes_.integer("group")));
  }

 private:
  ByteMatrices matricesOf(const Shape& right) const override {
    const int64_t groups = attributes_.integer("group");
    return {static_cast<size_t>(groups), elementCount(std::span(right).subspan(1)),
            static_cast<size_t>(right[0] / groups), elementCount(std::span(right).subspan(2))};
  }

  Products describe(const Operands& operands) override {
    const Shape& weights = operands.in(1).shape();
    windows_ = Windows(attributes_, operands.in().shape(), weights);
    const auto columns = static_cast<size_t>(weights[0]);
    constexpr size_t kZero = IntegerEpilogue::kRightZero;
    // Each tap has a pointer, and a copy of its channels.
    const size_t perTap = sizeof(uint8_t*) + static_cast<size_t>(weights[1]);
    return {
        matrices().count, operands.out().size() / columns, columns,
        Broadcast(operands.has(kZero) ? operands.in(kZero).shape() : Shape(), Shape{weights[0]}),
        checkedProduct({windows_.taps(), perTap})};
  }

  void beforeTiles(const Operands& operands) override {
    IntegerKernel::beforeTiles(operands);
    windows_.begin(operands);
  }

  Place placeOf(size_t group) const override { return {group, 0, group * matrices().columns}; }

  void findRows(const Operands& operands, const RowRequest& rows) const override {
    const size_t count = rows.starts.size();
    const size_t taps = windows_.taps();
    const size_t channels = matrices().depth / taps;
    const size_t offset = rows.product * channels;
    auto* table = reinterpret_cast<const uint8_t**>(rows.scratch);
    auto* copies = reinterpret_cast<uint8_t*>(table + count * taps);
    const uint8_t* input = operands.in().data<uint8_t>();
    if (taps > 1) {
      windows_.copy(input, rows.first, count, offset, channels, table, copies);
    } else {
      windows_.find(input, rows.first, count, table);
    }
    for (size_t i = 0; i < count; ++i) {
      rows.starts[i] = taps > 1 ? copies + i * matrices().depth : table[i] + offset;
    }
    std::fill_n(rows.zeroPoints, count, byteOrZero(operands, IntegerEpilogue::kLeftZero));
  }

  Attributes attributes_;
  Windows windows_;
};

/// Each channel is a group of its own. A tile is some pixels.
class IntegerDepthwiseConv final : public TiledKernel {
 public:
  static bool suits(const KernelRequest& request) {
    const Tensor* weights = request.constant(1);
    const int64_t groups = request.attributes.integer("group");
    if (weights == nullptr || weights->dim(0) != groups || weights->dim(1) != 1) return false;
    const Tensor* zeros = request.constant(kZero);
    return groups >= int64_t{kChannelBundle} && (zeros != nullptr || !request.has(kZero));
  }

  explicit IntegerDepthwiseConv(KernelRequest& request)
      : attributes_(request.attributes),
        epilogue_(attributes_),
        channels_(static_cast<size_t>(attributes_.integer("group"))) {
    const Tensor& weights = *request.constant(1);
    const Tensor* zeros = request.constant(kZero);
    const size_t taps = weights.size() / channels_;
    std::vector<int16_t> centered(weights.size());
    for (size_t i = 0; i < centered.size(); ++i) {
      const int64_t zero = zeros != nullptr ? zeros->intAt(i / taps % zeros->size()) : 0;
      centered[i] = static_cast<int16_t>(weights.intAt(i) - zero);
    }
    packed_ = Tensor::zeros(DType::Int16, {static_cast<int64_t>(bundleElements(channels_, taps))});
    packBundles(centered.data(), channels_, taps, packed_.data<int16_t>());
    request.absorb(1);
  }

 private:
  static constexpr size_t kZero = IntegerEpilogue::kRightZero;
  /// They stay in the first-level cache.
  static constexpr size_t kTileSums = 4096;

  size_t sumCount() const { return pixels_.blockLength() * roundUp(channels_, kPanelColumns); }

  Work prepare(const Operands& operands) override {
    windows_ = Windows(attributes_, operands.in().shape(), operands.in(1).shape());
    pixels_ = Cut(operands.out().size() / channels_, kTileSums / channels_);
    const uint64_t table = uint64_t{pixels_.blockLength()} * windows_.taps() * sizeof(uint8_t*);
    return {
        .tiles = pixels_.blocks(),
        .tileCost = uint64_t{sumCount()} * windows_.taps() * 2,
        .scratchBytes = checkedSize(static_cast<int64_t>(table + sumCount() * sizeof(int32_t)))};
  }

  void beforeTiles(const Operands& operands) override {
    epilogue_.begin(operands, channels_);
    windows_.begin(operands);
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& x = operands.in();
    auto* totals = reinterpret_cast<int32_t*>(scratch);
    auto* table = reinterpret_cast<const uint8_t**>(totals + sumCount());
    const auto multiply = x.dtype() == DType::Int8 ? depthwiseInt8 : depthwiseUint8;
    for (size_t tile = first; tile < last; ++tile) {
      const SumBlock sums{totals, roundUp(channels_, kPanelColumns), pixels_.lengthOf(tile),
                          channels_};
      windows_.find(x.data<uint8_t>(), pixels_.first(tile), sums.rows, table);
      multiply(table, windows_.taps(), byteOrZero(operands, IntegerEpilogue::kLeftZero),
               packed_.data<int16_t>(), sums);
      epilogue_.finish(operands, sums, pixels_.first(tile), 0);
    }
  }

  Attributes attributes_;
  IntegerEpilogue epilogue_;
  size_t channels_;
  Tensor packed_;
  Windows windows_;
  Cut pixels_;
};

}  // namespace

KernelFactory createIntegerConv(KernelRequest& request) {
  if (IntegerDepthwiseConv::suits(request)) return copiesOf(IntegerDepthwiseConv(request));
  return copiesOf(IntegerGemmConv(request));
}

}  // namespace heddle::cpu
