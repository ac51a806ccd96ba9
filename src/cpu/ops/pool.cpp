// Pools in any number of dimensions. One walk over the windows serves both layouts, since an input
// with its channels first is a batch of images of one channel. A tile is a row of the result.
#include "cpu/micro/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/pools.h"
#include "cpu/quantized/byte_ends.h"
#include "ops/nn/window.h"

namespace heddle::cpu {
namespace {

using ops::WindowAxis;

/// The part of a window that lies along one axis, for `windows` neighbouring positions.
struct WindowSpan {
  /// The first element of the input that the first of them reads.
  size_t start;
  size_t taps;
  /// The taps that count towards an average.
  int64_t counted;
  size_t windows = 1;
};

class PoolKernel : public TiledKernel {
 protected:
  PoolKernel(const KernelRequest& request, bool channelsLast)
      : attributes_(request.attributes),
        ends_(request),
        channelsLast_(channelsLast),
        countsPadding_(attributes_.integerOr("count_include_pad", 0) != 0) {}

  /// Computes a run of windows, whose results begin at element `at`. Its divisor is an average's.
  /// The taps count from `input`, and the first result is at `output`. Those are in the operands,
  /// unless an end is quantised.
  virtual void reduce(const Operands& operands, const PoolRun& run, size_t at, const void* input,
                      void* output) const = 0;

  const std::vector<WindowAxis>& axes() const { return axes_; }

 private:
  /// Bytes are dequantised about so many at a time, beyond what one row of the result reads.
  static constexpr size_t kBandElements = size_t{1} << 14;

  /// The elements of the input that are in scratch, dequantised.
  struct Band {
    size_t first = 0;
    size_t end = 0;
  };

  WindowSpan spanAt(const WindowAxis& axis, int64_t position) const {
    const auto [first, last] = axis.tapsInside(position);
    const int64_t start = axis.start(position);
    const int64_t padded = ceilDiv(axis.input + axis.padAfter - start, axis.dilation);
    return {.start = static_cast<size_t>(start + first * axis.dilation),
            .taps = static_cast<size_t>(last - first),
            .counted = countsPadding_ ? std::min(padded, axis.kernel) : last - first};
  }

  Work prepare(const Operands& operands) final {
    const Shape& shape = operands.in().shape();
    const std::span spatial = std::span(shape).subspan(channelsLast_ ? 1 : 2, shape.size() - 2);
    axes_ = ops::windowAxes(attributes_, spatial, attributes_.ints("kernel_shape"));
    channels_ = channelsLast_ ? static_cast<size_t>(shape.back()) : 1;

    const WindowAxis& last = axes_.back();
    runs_.clear();
    for (int64_t position = 0; position < last.output; ++position) {
      const WindowSpan span = spanAt(last, position);
      WindowSpan* run = runs_.empty() ? nullptr : &runs_.back();
      const bool continues =
          run && run->taps == span.taps && run->counted == span.counted &&
          run->start + run->windows * static_cast<size_t>(last.stride) == span.start;
      if (continues) {
        ++run->windows;
      } else {
        runs_.push_back(span);
      }
    }

    int64_t mostTaps = 1;
    for (const WindowAxis& axis : axes_) {
      mostTaps = checkedMultiply(mostTaps, std::clamp<int64_t>(axis.input, 1, axis.kernel));
    }
    const size_t row = static_cast<size_t>(last.output) * channels_;
    mostTaps_ = checkedSize(mostTaps);
    const WindowAxis& outer = axes_.front();
    slab_ = operands.in().sizeBetween(channelsLast_ ? 2 : 3, shape.size());
    const int64_t reach = axes_.size() == 1 ? outer.input : (outer.kernel - 1) * outer.dilation + 1;
    reach_ = static_cast<size_t>(std::min(reach, outer.input)) * slab_;
    const uint64_t floats =
        (ends_.input ? uint64_t{reach_} + kBandElements : 0) + (ends_.output ? row : 0);
    return {.tiles = operands.out().size() / row,
            .tileCost = row * static_cast<uint64_t>(mostTaps),
            .scratchBytes = checkedSize(checkedMultiply(mostTaps, sizeof(size_t)) +
                                        static_cast<int64_t>(floats * sizeof(float)))};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const final {
    const size_t rank = axes_.size();
    auto* taps = reinterpret_cast<size_t*>(scratch);
    const Tensor& output = operands.out();
    const size_t rowLength = static_cast<size_t>(axes_.back().output) * channels_;
    auto* results = reinterpret_cast<float*>(taps + mostTaps_);
    float* reals = results + (ends_.output ? rowLength : 0);
    Band band;
    WindowSpan spans[kMaxRank];
    for (size_t row = first; row < last; ++row) {
      size_t image = row;
      for (size_t axis = rank - 1; axis-- > 0;) {
        const auto positions = static_cast<size_t>(axes_[axis].output);
        spans[axis] = spanAt(axes_[axis], static_cast<int64_t>(image % positions));
        image /= positions;
      }
      if (ends_.input) {
        const size_t start = rank > 1 && spans[0].taps > 0 ? spans[0].start : 0;
        dequantize(operands.in(), *ends_.input,
                   (image * static_cast<size_t>(axes_[0].input) + start) * slab_, band, reals);
      }
      size_t at = row * rowLength;
      for (const WindowSpan& run : runs_) {
        spans[rank - 1] = run;
        double counted = 1;
        for (size_t axis = 0; axis < rank; ++axis)
          counted *= static_cast<double>(spans[axis].counted);
        reduce(operands,
               {.taps = listTaps(image, spans, band.first, taps),
                .windows = run.windows,
                .step = static_cast<size_t>(axes_.back().stride) * channels_,
                .channels = channels_,
                .divisor = std::max(counted, 1.0)},
               at, ends_.input ? static_cast<void*>(reals) : operands.in().data(),
               ends_.output ? static_cast<void*>(results + (at - row * rowLength))
                            : output.data() + at * widthOf(output.dtype()));
        at += run.windows * channels_;
      }
      if (ends_.output) {
        quantizeToBytes(results, rowLength, *ends_.output,
                        output.data<uint8_t>() + row * rowLength);
      }
    }
  }

  /// Moves the band, unless it holds what a row reads from element `first` on.
  void dequantize(const Tensor& input, ByteQuantization quantization, size_t first, Band& band,
                  float* reals) const {
    if (first >= band.first && std::min(first + reach_, input.size()) <= band.end) return;
    band = {first, std::min(first + reach_ + kBandElements, input.size())};
    dequantizeBytes(input.data<uint8_t>() + first, band.end - first, quantization, reals);
  }

  /// The offsets of a window's taps from element `origin` of the input, in row-major order.
  std::span<const size_t> listTaps(size_t image, const WindowSpan* spans, size_t origin,
                                   size_t* taps) const {
    size_t count = 1;
    taps[0] = image;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const WindowSpan& span = spans[axis];
      const auto dilation = static_cast<size_t>(axes_[axis].dilation);
      // Backwards, so that each offset is read before those that grow from it take its place.
      for (size_t i = count; i-- > 0;) {
        const size_t start = taps[i] * static_cast<size_t>(axes_[axis].input) + span.start;
        for (size_t tap = 0; tap < span.taps; ++tap)
          taps[i * span.taps + tap] = start + tap * dilation;
      }
      count *= span.taps;
    }
    for (size_t i = 0; i < count; ++i) taps[i] = taps[i] * channels_ - origin;
    return {taps, count};
  }

  Attributes attributes_;
  ByteEnds ends_;
  bool channelsLast_;
  bool countsPadding_;

  std::vector<WindowAxis> axes_;
  size_t channels_ = 1;
  size_t mostTaps_ = 1;
  /// The elements at one position of the outermost spatial axis, and those that a row may read.
  size_t slab_ = 0;
  size_t reach_ = 0;
  /// The last axis, which is the same in every row.
  std::vector<WindowSpan> runs_;
};

class VectorPool final : public PoolKernel {
 public:
  explicit VectorPool(const KernelRequest& request)
      : PoolKernel(request, !request.attributes.has(kPoolsPlanes)),
        averages_(request.attributes.string("reduction") == "average"),
        loop_(request.attributes.string("reduction") != "max" ? sumPoolF32
              : request.dtype() == DType::Int8                ? maxPoolI8
              : request.dtype() == DType::Uint8               ? maxPoolU8
                                                              : maxPoolF32) {}

 private:
  void reduce(const Operands& /*operands*/, const PoolRun& run, size_t /*at*/, const void* input,
              void* output) const override {
    PoolRun job = run;
    if (!averages_) job.divisor = 1;
    loop_(job, input, output);
  }

  bool averages_;
  PoolLoop loop_;
};

/// AveragePool and LpPool in float64.
class SumPool final : public PoolKernel {
 public:
  explicit SumPool(const KernelRequest& request)
      : PoolKernel(request, false),
        p_(request.node.is("LpPool") ? static_cast<double>(request.attributes.integer("p")) : 0) {}

 private:
  void reduce(const Operands& operands, const PoolRun& run, size_t at, const void* /*input*/,
              void* /*output*/) const override {
    const Tensor& output = operands.out();
    for (size_t window = 0; window < run.windows; ++window) {
      double sum = 0;
      for (const size_t tap : run.taps) {
        const double x = operands.in().doubleAt(tap + window * run.step);
        sum += p_ == 0 ? x : std::pow(std::abs(x), p_);
      }
      const double result = p_ == 0 ? sum / run.divisor : std::pow(sum, 1 / p_);
      storeDouble(output.dtype(), output.data(), at + window, result);
    }
  }

  /// Zero for an average.
  double p_;
};

/// MaxPool with Indices, or in float64. Of equal elements, and of NaNs, the first wins.
class ArgMaxPool final : public PoolKernel {
 public:
  explicit ArgMaxPool(const KernelRequest& request)
      : PoolKernel(request, false),
        hasIndices_(request.node.output(1) != kNoValue),
        columnMajor_(request.attributes.flag("storage_order")),
        least_(isFloat(request.dtype())         ? -std::numeric_limits<double>::infinity()
               : request.dtype() == DType::Int8 ? std::numeric_limits<int8_t>::min()
                                                : 0) {}

 private:
  void reduce(const Operands& operands, const PoolRun& run, size_t at, const void* /*input*/,
              void* /*output*/) const override {
    const Tensor& output = operands.out();
    if (hasIndices_ && !columnMajor_ && output.dtype() == DType::Float32 && !run.taps.empty()) {
      return argMaxPoolF32(run, operands.in().data<float>(), output.data<float>() + at,
                           operands.out(1).data<int64_t>() + at);
    }
    for (size_t window = 0; window < run.windows; ++window) {
      double largest = least_;
      int64_t index = -1;
      for (const size_t tap : run.taps) {
        const size_t offset = tap + window * run.step;
        const double x = operands.in().doubleAt(offset);
        if (index >= 0 && (x <= largest || std::isnan(largest))) continue;
        largest = x;
        index = static_cast<int64_t>(offset);
      }
      storeDouble(output.dtype(), output.data(), at + window, largest);
      if (!hasIndices_) continue;
      operands.out(1).data<int64_t>()[at + window] =
          columnMajor_ && index >= 0 ? inColumnMajor(index) : index;
    }
  }

  /// Only the spatial axes change their order.
  int64_t inColumnMajor(int64_t index) const {
    int64_t within = 0;
    int64_t imageSize = 1;
    for (auto axis = axes().rbegin(); axis != axes().rend(); ++axis) {
      within = within * axis->input + index % axis->input;
      index /= axis->input;
      imageSize *= axis->input;
    }
    return index * imageSize + within;
  }

  bool hasIndices_;
  bool columnMajor_;
  double least_;
};

}  // namespace

void addPoolKernels(KernelTable& table) {
  table.add(kChannelsLastPool, create<VectorPool>);
  table.add("AveragePool", create<SumPool>);
  table.add("LpPool", create<SumPool>);
  table.add("MaxPool", create<ArgMaxPool>);
}

}  // namespace heddle::cpu
