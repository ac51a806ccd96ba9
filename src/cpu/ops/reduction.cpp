// ReduceSum, ReduceMean, ReduceMax, ReduceMin and ReduceProd, on one driver. A tile is a strip of
// adjacent results, held in 64-bit accumulators while blocks of the operand are folded into them.

#include "ops/math/reduction.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/common/strided_axes.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/reduce.h"

namespace heddle::cpu {
namespace {

constexpr size_t kMaxStrip = 512;
/// What a tile of contiguous series reads, unless one series is longer.
constexpr size_t kTileElements = 1 << 16;

// Floats are accumulated as doubles. Integers and bools are accumulated as uint64_t, whose sums and
// products wrap as those of any narrower or signed type do.

double identityOf(Reduction reduction, DType /*dtype*/, double /*tag*/) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (reduction == Reduction::Max) return -kInfinity;
  if (reduction == Reduction::Min) return kInfinity;
  return reduction == Reduction::Product ? 1 : 0;
}

uint64_t identityOf(Reduction reduction, DType dtype, uint64_t /*tag*/) {
  const bool isSigned = isSignedInteger(dtype);
  const int valueBits = dtype == DType::Bool ? 1 : bitsOf(dtype) - (isSigned ? 1 : 0);
  const uint64_t highest = ~uint64_t{0} >> (64 - valueBits);
  if (reduction == Reduction::Max) return isSigned ? ~highest : 0;
  if (reduction == Reduction::Min) return highest;
  return reduction == Reduction::Product ? 1 : 0;
}

/// The plain loop, for what has no microkernel.
template <class Total, class Load, class Less>
void foldBlock(Reduction reduction, const ReduceBlock& block, Total* totals, Load load, Less less) {
  for (size_t j = 0; j < block.length; ++j) {
    for (size_t i = 0; i < block.count; ++i) {
      const Total x = load(i * block.seriesStride + j * block.elementStride);
      Total& total = totals[i];
      if (reduction == Reduction::Sum) {
        total += x;
      } else if (reduction == Reduction::Product) {
        total *= x;
      } else if ((reduction == Reduction::Max ? less(total, x) : less(x, total)) || std::isnan(x)) {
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
        microkernel_(dtype_ == DType::Float32 ? floatReducer(reduction) : nullptr) {}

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
      const size_t count = std::min(strip_, width - column);
      if (isFloat(dtype_)) {
        reduceStrip(operands, start, std::span(reinterpret_cast<double*>(scratch), count));
      } else {
        reduceStrip(operands, start, std::span(reinterpret_cast<uint64_t*>(scratch), count));
      }
    }
  }

  /// Computes the results from number `start` on.
  template <class Total>
  void reduceStrip(const Operands& operands, size_t start, std::span<Total> totals) const {
    std::ranges::fill(totals, identityOf(reduction_, dtype_, Total{}));
    const StridedAxes::Axis series = reduced_.inner();
    const size_t origin = kept_.offsetOf(start);
    for (size_t term = 0; term < terms_; term += series.length) {
      const size_t offset = origin + reduced_.offsetOf(term);
      fold({operands.in().data() + offset * widthOf(dtype_), totals.size(), kept_.inner().stride,
            series.length, series.stride},
           totals.data());
    }
    finish(totals, operands.out().data() + start * widthOf(dtype_));
  }

  void fold(const ReduceBlock& block, double* totals) const {
    if (microkernel_ != nullptr) return microkernel_(block, totals);
    const auto load = [&](size_t i) -> double {
      if (dtype_ == DType::Float32) return static_cast<const float*>(block.data)[i];
      return static_cast<const double*>(block.data)[i];
    };
    foldBlock(reduction_, block, totals, load, std::less());
  }

  void fold(const ReduceBlock& block, uint64_t* totals) const {
    const auto load = [&](size_t i) {
      return static_cast<uint64_t>(loadInt(dtype_, block.data, i));
    };
    // Flipping the sign bit gives signed numbers the order of unsigned ones.
    const uint64_t sign = isSignedInteger(dtype_) ? uint64_t{1} << 63 : 0;
    foldBlock(reduction_, block, totals, load,
              [sign](uint64_t a, uint64_t b) { return (a ^ sign) < (b ^ sign); });
  }

  void finish(std::span<double> totals, void* results) const {
    if (averages_) {
      for (double& total : totals) total /= static_cast<double>(terms_);
    }
    if (dtype_ == DType::Float32) {
      std::ranges::copy(totals, static_cast<float*>(results));
    } else {
      std::ranges::copy(totals, static_cast<double*>(results));
    }
  }

  void finish(std::span<uint64_t> totals, void* results) const {
    const size_t divisor = averages_ && terms_ > 0 ? terms_ : 1;
    for (size_t i = 0; i < totals.size(); ++i) {
      storeInt(dtype_, results, i,
               isSignedInteger(dtype_)
                   ? static_cast<int64_t>(totals[i]) / static_cast<int64_t>(divisor)
                   : static_cast<int64_t>(totals[i] / divisor));
    }
  }

  Reduction reduction_;
  bool averages_;
  DType dtype_;
  Attributes attributes_;
  /// Found at the first binding, since neither they nor the rank can change.
  std::optional<Ints> axes_;
  ReduceFloats microkernel_;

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
