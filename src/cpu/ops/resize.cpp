// Resize, as one pass for each axis that changes. It knows nothing of channels, so it serves every
// layout. A tile is a band of the outermost such axis, whose passes meet in scratch memory.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/copy.h"
#include "cpu/ops/resize_taps.h"
#include "cpu/quantized/byte_ends.h"

namespace heddle::cpu {
namespace {

/// A band holds about this many elements, so that its passes stay in the second-level cache.
constexpr size_t kBandElements = size_t{1} << 15;
/// Neighbouring bands both work on the input between them, which a very thin band would not repay.
constexpr size_t kThinnestBand = 16;

/// Resampling for samples of at most one tap, which copies elements of any dtype. `offsets` is room
/// for one number for each sample.
void copyNearest(const Resampling& job, size_t width, const std::byte* input, std::byte* output,
                 const void* fill, size_t* offsets) {
  const size_t bytes = job.inner * width;
  const size_t taps = job.starts[job.samples] - job.starts[0];
  const auto hasTap = [&](size_t sample) { return job.starts[sample] < job.starts[sample + 1]; };
  for (size_t sample = 0; sample < job.samples; ++sample) {
    offsets[sample] =
        hasTap(sample) ? (job.taps[job.starts[sample]].position - job.origin) * bytes : 0;
  }
  // Growing by a whole factor repeats each element, which is a strided copy.
  const size_t factor = job.inner == 1 && taps == job.samples ? job.samples / job.inputStride : 0;
  bool repeats = factor > 0 && factor * job.inputStride == job.samples;
  for (size_t sample = 0; repeats && sample < job.samples; ++sample) {
    repeats = offsets[sample] == sample / factor * width;
  }
  if (repeats) {
    const auto step = static_cast<ptrdiff_t>(width);
    const CopyAxis elements{job.outer * job.inputStride, step,
                            static_cast<ptrdiff_t>(factor) * step};
    const CopyAxis copies{factor, 0, step};
    return blockCopierFor(width, elements, copies)(input, output, elements, copies);
  }
  for (size_t outer = 0; outer < job.outer; ++outer) {
    std::byte* to = output + outer * job.outputStride * width;
    if (taps > 0)
      gatherRuns(input + outer * job.inputStride * width, {offsets, job.samples}, bytes, to);
    for (size_t sample = 0; taps < job.samples && sample < job.samples; ++sample) {
      if (!hasTap(sample)) fillElements(fill, width, job.inner, to + sample * bytes);
    }
  }
}

/// Interpolated integers are rounded, and saturate where a cubic overshoots.
void storeRounded(const void* sums, size_t count, DType dtype, void* output) {
  if (dtype == DType::Uint8) {
    return roundToBytes(static_cast<const float*>(sums), count, static_cast<uint8_t*>(output));
  }
  const auto* values = static_cast<const double*>(sums);
  const double limit = std::ldexp(1.0, bitsOf(dtype) - (isSignedInteger(dtype) ? 1 : 0));
  const double lowest = isSignedInteger(dtype) ? -limit : 0;
  for (size_t i = 0; i < count; ++i) {
    storeDouble(dtype, output, i, std::clamp(std::nearbyint(values[i]), lowest, limit - 1));
  }
}

/// The dtype in which elements are interpolated.
DType sumsOf(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Uint8 ? DType::Float32 : DType::Float64;
}

class ResizeKernel final : public TiledKernel {
 public:
  explicit ResizeKernel(const KernelRequest& request)
      : attributes_(request.attributes),
        ends_(request),
        dtype_(ends_.input ? DType::Float32 : request.dtype()),
        nearest_(attributes_.string("mode") == "nearest"),
        working_(nearest_ ? dtype_ : sumsOf(dtype_)),
        fill_(attributes_.real("extrapolation_value")) {
    if (bitsOf(dtype_) < 8) fail(ErrorCode::Unsupported, "the CPU cannot resize ", dtype_);
    if (dtype_ != DType::String) storeDouble(dtype_, &fillBits_, 0, fill_);
  }

 private:
  /// Positions along the banded axis.
  struct Range {
    size_t first;
    size_t last;
    size_t size() const { return last - first; }
  };

  struct Band {
    Range samples;
    Range sources;
  };

  Work prepare(const Operands& operands) override {
    const Tensor& input = operands.in();
    const Tensor& output = operands.out();
    axes_ = resizedAxes(operands, attributes_);
    if (axes_.empty()) return {.tileCost = output.size()};

    // Axes that shrink go first, to leave less for the others. Of those that grow, the outermost
    // goes last, where the data is largest, because it has the longest contiguous runs.
    order_.clear();
    const auto shrinks = [&](size_t i) {
      return output.shape()[axes_[i].axis] < input.shape()[axes_[i].axis];
    };
    for (size_t i = 0; i < axes_.size(); ++i) {
      if (shrinks(i)) order_.push_back(i);
    }
    for (size_t i = axes_.size(); i-- > 0;) {
      if (!shrinks(i)) order_.push_back(i);
    }

    const size_t banded = axes_[0].axis;
    const size_t length = axes_[0].taps.samples();
    const size_t row = std::max(input.sizeBetween(banded + 1, input.rank()),
                                output.sizeBetween(banded + 1, output.rank()));
    const size_t thickness = std::min(length, std::max(kThinnestBand, kBandElements / row));
    size_t thickest = thickness;
    bands_.clear();
    for (size_t first = 0; first < length; first += thickness) {
      const Range samples{first, std::min(length, first + thickness)};
      bands_.push_back({samples, sourcesOf(samples)});
      thickest = std::max(thickest, bands_.back().sources.size());
    }
    const int64_t largest =
        checkedMultiply(static_cast<int64_t>(thickest), static_cast<int64_t>(row));
    bufferBytes_ = roundUp(byteCount(working_, Ints{largest}), sizeof(size_t));
    size_t mostSamples = thickness;
    for (size_t i = 1; i < axes_.size(); ++i)
      mostSamples = std::max(mostSamples, axes_[i].taps.samples());
    return {.tiles = output.sizeBetween(0, banded) * bands_.size(),
            .tileCost = static_cast<uint64_t>(largest) * 4,
            .scratchBytes =
                checkedSize(int64_t{2} * bufferBytes_ + int64_t{sizeof(size_t)} * mostSamples)};
  }

  Range sourcesOf(Range samples) const {
    const std::span<const Tap> taps = axes_[0].taps.taps(samples.first, samples.last);
    if (taps.empty()) return {0, 0};
    const auto [lowest, highest] = std::ranges::minmax(taps, {}, &Tap::position);
    return {lowest.position, highest.position + 1};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& input = operands.in();
    const Tensor& output = operands.out();
    if (axes_.empty()) return copyElements(input, output);
    const size_t banded = axes_[0].axis;
    const auto rowAt = [&](const Tensor& tensor, size_t block, size_t row) {
      const size_t index = block * static_cast<size_t>(tensor.shape()[banded]) + row;
      return tensor.data() +
             index * tensor.sizeBetween(banded + 1, tensor.rank()) * widthOf(tensor.dtype());
    };
    for (size_t tile = first; tile < last; ++tile) {
      const size_t block = tile / bands_.size();
      const Band& band = bands_[tile % bands_.size()];
      resizeBand(band, input.shape(), rowAt(input, block, band.sources.first),
                 rowAt(output, block, band.samples.first), scratch);
    }
  }

  void resizeBand(const Band& band, const Shape& inputShape, const std::byte* from,
                  std::byte* output, std::byte* scratch) const {
    const size_t banded = axes_[0].axis;
    std::array<size_t, kMaxRank> shape{};
    std::ranges::copy(inputShape, shape.begin());
    shape[banded] = band.sources.size();

    for (size_t pass = 0; pass < order_.size(); ++pass) {
      const auto& [axis, taps] = axes_[order_[pass]];
      Resampling job = axis == banded ? taps.job(band.samples.first, band.samples.last)
                                      : taps.job(0, taps.samples());
      job.fill = fill_;
      job.origin = axis == banded ? band.sources.first : 0;
      for (size_t i = banded; i < axis; ++i) job.outer *= shape[i];
      for (size_t i = axis + 1; i < inputShape.size(); ++i) job.inner *= shape[i];
      job.inputStride = shape[axis] * job.inner;
      job.outputStride = job.samples * job.inner;
      shape[axis] = job.samples;

      if (pass == 0 && ends_.input) {
        std::byte* reals = scratch + bufferBytes_;
        dequantizeBytes(reinterpret_cast<const uint8_t*>(from), job.outer * job.inputStride,
                        *ends_.input, reinterpret_cast<float*>(reals));
        from = reals;
      }
      const bool isLast = pass + 1 == order_.size();
      const bool rounds = isLast && !nearest_ && (isInteger(dtype_) || ends_.output);
      std::byte* to = isLast && !rounds ? output : scratch + pass % 2 * bufferBytes_;
      if (nearest_) {
        copyNearest(job, widthOf(dtype_), from, to, &fillBits_,
                    reinterpret_cast<size_t*>(scratch + 2 * bufferBytes_));
      } else if (pass == 0 && dtype_ == DType::Uint8) {
        resampleFromBytes(job, from, to, scratch + bufferBytes_);
      } else {
        resample(job, pass == 0 ? dtype_ : working_, from, to == output ? dtype_ : working_, to);
      }
      if (rounds && ends_.output) {
        quantizeToBytes(reinterpret_cast<float*>(to), job.outer * job.outputStride, *ends_.output,
                        reinterpret_cast<uint8_t*>(output));
      } else if (rounds) {
        storeRounded(to, job.outer * job.outputStride, dtype_, output);
      }
      from = to;
    }
  }

  /// Bytes are widened as they are read or, if their runs are too short for that, into `spare`.
  static void resampleFromBytes(const Resampling& job, const std::byte* from, std::byte* to,
                                std::byte* spare) {
    auto* sums = reinterpret_cast<float*>(to);
    if (job.inner >= kLeastInnerOfBytes) {
      return resampleBytes(job, reinterpret_cast<const uint8_t*>(from), sums);
    }
    convert(DType::Uint8, from, DType::Float32, spare, job.outer * job.inputStride);
    resampleFloats(job, reinterpret_cast<float*>(spare), sums);
  }

  /// For a Resize that changes no axis.
  void copyElements(const Tensor& input, const Tensor& output) const {
    if (!ends_.input || !ends_.output) {
      std::memcpy(output.data(), input.data(), output.bytes());
      return;
    }
    std::array<float, 256> strip;
    for (size_t done = 0; done < output.size(); done += strip.size()) {
      const size_t count = std::min(strip.size(), output.size() - done);
      dequantizeBytes(input.data<uint8_t>() + done, count, *ends_.input, strip.data());
      quantizeToBytes(strip.data(), count, *ends_.output, output.data<uint8_t>() + done);
    }
  }

  Attributes attributes_;
  /// Both ends are quantised, or neither is.
  ByteEnds ends_;
  /// That of the elements between those ends.
  DType dtype_;
  bool nearest_;
  /// The dtype between passes.
  DType working_;
  double fill_;
  uint64_t fillBits_ = 0;

  std::vector<ResizedAxis> axes_;
  /// Indices into axes_, in the order of their passes.
  std::vector<size_t> order_;
  std::vector<Band> bands_;
  size_t bufferBytes_ = 0;
};

}  // namespace

void addResizeKernels(KernelTable& table) {
  table.add("Resize", create<ResizeKernel>);
  table.add(kResizeBytes, create<ResizeKernel>);
}

}  // namespace heddle::cpu
