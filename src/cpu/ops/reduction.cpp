// ReduceSum, ReduceMean, ReduceMax, ReduceMin and ReduceProd, on one driver. A tile is a strip of
// adjacent results, held in accumulators while blocks of the operand are folded into them.

#include "ops/math/reduction.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/common/strided_axes.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/copy.h"
#include "cpu/micro/reduce.h"

namespace heddle::cpu {
namespace {

constexpr size_t kMaxStrip = 512;
/// What a tile of contiguous series reads, unless one series is longer.
constexpr size_t kTileElements = 1 << 16;

/// Floats are accumulated as doubles. Integers and bools are accumulated in 64 bits, where sums and
/// products wrap as those of any narrower type do, unless a microkernel finds their extremes.
DType accumulatorFor(Reduction reduction, DType dtype) {
  if (isFloat(dtype)) return DType::Float64;
  const bool isExtreme = reduction == Reduction::Max || reduction == Reduction::Min;
  if (!isExtreme || reducerFor(reduction, dtype) == nullptr) return DType::Int64;
  return dtype == DType::Bool ? DType::Uint8 : dtype;
}

/// The bits that an accumulator starts with. A narrow one takes the lowest.
uint64_t identityOf(Reduction reduction, DType dtype) {
  if (reduction == Reduction::Sum) return 0;
  if (isFloat(dtype)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (reduction == Reduction::Product) return std::bit_cast<uint64_t>(1.0);
    return std::bit_cast<uint64_t>(reduction == Reduction::Max ? -kInfinity : kInfinity);
  }
  const bool isSigned = isSignedInteger(dtype);
  const int valueBits = dtype == DType::Bool ? 1 : bitsOf(dtype) - (isSigned ? 1 : 0);
  const uint64_t highest = ~uint64_t{0} >> (64 - valueBits);
  if (reduction == Reduction::Max) return isSigned ? ~highest : 0;
  return reduction == Reduction::Min ? highest : 1;
}

/// The plain loop, for integers that have no microkernel.
void foldIntegers(Reduction reduction, DType dtype, const ReduceBlock& block, uint64_t* totals) {
  // Flipping the sign bit gives signed numbers the order of unsigned ones.
  const uint64_t sign = isSignedInteger(dtype) ? uint64_t{1} << 63 : 0;
  for (size_t j = 0; j < block.length; ++j) {
    for (size_t i = 0; i < block.count; ++i) {
      const auto x = static_cast<uint64_t>(
          loadInt(dtype, block.data, i * block.seriesStride + j * block.elementStride));
      uint64_t& total = totals[i];
      if (reduction == Reduction::Sum) {
        total += x;
      } else if (reduction == Reduction::Product) {
        total *= x;
      } else if (((total ^ sign) < (x ^ sign)) == (reduction == Reduction::Max)) {
        total = x;
      }
    }
  }
}

class ReduceKernel final : public TiledKernel {
 public:
  ReduceKernel(Reduction reduction, bool averages, const KernelRequest& request)
      : reduction_(reduction),
        averages_(averages),
        dtype_(request.dtype()),
        attributes_(request.attributes),
        microkernel_(reducerFor(reduction, dtype_)),
        accumulator_(accumulatorFor(reduction, dtype_)),
        identity_(identityOf(reduction, dtype_)) {}

 private:
  Work prepare(const Operands& operands) override {
    const Tensor& x = operands.in();
    if (!axes_) {
      axes_ = ops::reducedAxes(operands.has(1) ? operands.in(1).toInts() : Ints(), x.rank(),
                               attributes_);
    }
    const Ints& axes = *axes_;
    kept_ = reduced_ = {};
    size_t stride = 1;
    for (size_t axis = x.rank(); axis-- > 0;) {
      const auto length = static_cast<size_t>(x.shape()[axis]);
      const bool isReduced = std::ranges::count(axes, static_cast<int64_t>(axis)) > 0;
      (isReduced ? reduced_ : kept_).addOuter(length, stride);
      stride *= length;
    }
    terms_ = x.size() / operands.out().size();
    // Where the kept axis is the contiguous one, only a wide strip reads whole cache lines.
    strip_ = kept_.inner().stride == 1
                 ? kMaxStrip
                 : std::clamp<size_t>(kTileElements / (terms_ + 1), 1, kMaxStrip);
    const size_t width = kept_.inner().length;
    stripsInRow_ = (width + strip_ - 1) / strip_;
    return {.tiles = operands.out().size() / width * stripsInRow_,
            .tileCost = uint64_t{std::min(strip_, width)} * (terms_ + 1),
            .scratchBytes = strip_ * sizeof(double)};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const size_t width = kept_.inner().length;
    for (size_t tile = first; tile < last; ++tile) {
      const size_t column = tile % stripsInRow_ * strip_;
      const size_t start = tile / stripsInRow_ * width + column;
      reduceStrip(operands, start, std::min(strip_, width - column), scratch);
    }
  }

  /// Computes `count` results from number `start` on.
  void reduceStrip(const Operands& operands, size_t start, size_t count, std::byte* totals) const {
    const size_t width = widthOf(dtype_);
    fillElements(&identity_, widthOf(accumulator_), count, totals);
    const StridedAxes::Axis series = reduced_.inner();
    const size_t origin = kept_.offsetOf(start);
    for (size_t term = 0; term < terms_; term += series.length) {
      const ReduceBlock block{operands.in().data() + (origin + reduced_.offsetOf(term)) * width,
                              count, kept_.inner().stride, series.length, series.stride};
      if (microkernel_ != nullptr) {
        microkernel_(block, totals);
      } else {
        foldIntegers(reduction_, dtype_, block, reinterpret_cast<uint64_t*>(totals));
      }
    }
    if (averages_) divide(totals, count);
    convert(accumulator_, totals, dtype_, operands.out().data() + start * width, count);
  }

  void divide(std::byte* totals, size_t count) const {
    if (accumulator_ == DType::Float64) {
      // A product is quicker, and its error is far below what float32 shows.
      const auto divisor = static_cast<double>(terms_);
      const std::span sums(reinterpret_cast<double*>(totals), count);
      if (dtype_ == DType::Float32) {
        for (double& sum : sums) sum *= 1 / divisor;
      } else {
        for (double& sum : sums) sum /= divisor;
      }
      return;
    }
    const size_t divisor = std::max<size_t>(terms_, 1);
    for (uint64_t& total : std::span(reinterpret_cast<uint64_t*>(totals), count)) {
      total = isSignedInteger(dtype_) ? static_cast<int64_t>(total) / static_cast<int64_t>(divisor)
                                      : total / divisor;
    }
  }

  Reduction reduction_;
  bool averages_;
  DType dtype_;
  Attributes attributes_;
  /// Found at the first binding, since neither they nor the rank can change.
  std::optional<Ints> axes_;
  Reducer microkernel_;
  DType accumulator_;
  uint64_t identity_;

  StridedAxes kept_;
  StridedAxes reduced_;
  /// The number of elements in each result.
  size_t terms_ = 0;
  size_t strip_ = 1;
  size_t stripsInRow_ = 1;
};

KernelTable::Create reduceKernel(Reduction reduction, bool averages = false) {
  return
      [=](KernelRequest& request) { return copiesOf(ReduceKernel(reduction, averages, request)); };
}

}  // namespace

void addReductionKernels(KernelTable& table) {
  table.add("ReduceSum", reduceKernel(Reduction::Sum));
  table.add("ReduceMean", reduceKernel(Reduction::Sum, true));
  table.add("ReduceMax", reduceKernel(Reduction::Max));
  table.add("ReduceMin", reduceKernel(Reduction::Min));
  table.add("ReduceProd", reduceKernel(Reduction::Product));
}

}  // namespace heddle::cpu
