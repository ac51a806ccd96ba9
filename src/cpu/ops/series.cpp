// Kernels that walk along one axis in order: ArgMax, ArgMin, CumSum and CumProd.

#include <cmath>
#include <type_traits>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

/// The elements of a tensor that is not empty, as `count` series along one axis.
struct Series {
  Series(const Tensor& x, int64_t axis, bool backwards)
      : length(static_cast<size_t>(x.dim(axis))),
        count(x.size() / length),
        stride(x.sizeBetween(normalizeAxis(axis, x.rank()) + 1, x.rank())),
        step(backwards ? -stride : stride),
        lead(backwards ? (length - 1) * stride : 0) {}

  /// The offset of the element that a series is walked from.
  size_t start(size_t series) const {
    return series / stride * length * stride + series % stride + lead;
  }

  size_t length;
  size_t count;
  size_t stride;
  /// Wraps around to go backwards.
  size_t step;
  size_t lead;
};

/// The number of steps to the first extreme or, as in NumPy, to the first NaN.
template <class T>
size_t stepsToExtreme(const T* x, size_t offset, const Series& series, bool largest) {
  T best = x[offset];
  size_t steps = 0;
  for (size_t i = 0; i < series.length; ++i, offset += series.step) {
    const T value = x[offset];
    if (largest ? value <= best : value >= best) continue;
    if (std::isnan(value)) return i;
    best = value;
    steps = i;
  }
  return steps;
}

/// ArgMax of rows as short as a classifier's scores. A processor would mispredict a branch on the
/// comparison about once a row, so there is none.
void findLargestOfFew(const float* row, size_t rows, size_t length, int64_t* indices) {
  for (const int64_t* end = indices + rows; indices != end; ++indices, row += length) {
    const float* best = row;
    for (const float* each = row + 1; each != row + length; ++each) {
      const bool isBetter = !(*each <= *best) && !std::isnan(*best);
      best = isBetter ? each : best;
    }
    *indices = best - row;
  }
}

void findExtremes(const Operands& operands, const Attributes& attributes, bool largest) {
  constexpr size_t kFew = 16;
  const Tensor& x = operands.in();
  const bool backwards = attributes.flag("select_last_index");
  const Series series(x, attributes.integer("axis"), backwards);
  int64_t* indices = operands.out().data<int64_t>();
  if (largest && series.step == 1 && series.length <= kFew && x.dtype() == DType::Float32) {
    findLargestOfFew(x.data<float>(), series.count, series.length, indices);
    return;
  }
  for (size_t i = 0; i < series.count; ++i) {
    size_t steps = 0;
    dispatch<float, double, int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t,
             uint8_t>(x.dtype(), [&]<class T>(T) {
      steps = stepsToExtreme(x.data<T>(), series.start(i), series, largest);
    });
    indices[i] = static_cast<int64_t>(backwards ? series.length - 1 - steps : steps);
  }
}

void accumulate(const Operands& operands, const Attributes& attributes, bool multiplies) {
  const Series series(operands.in(), operands.in(1).intAt(0), attributes.flag("reverse"));
  const bool exclusive = attributes.flag("exclusive");
  const auto walk = [&]<class T>(T) {
    using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    const T* x = operands.in().data<T>();
    T* y = operands.out().data<T>();
    for (size_t i = 0; i < series.count; ++i) {
      Total total = multiplies ? 1 : 0;
      for (size_t j = 0, offset = series.start(i); j < series.length; ++j, offset += series.step) {
        const Total next = multiplies ? total * x[offset] : total + x[offset];
        y[offset] = static_cast<T>(exclusive ? total : next);
        total = next;
      }
    }
  };
  // Signed integers add and multiply as the unsigned ones of their width do.
  const DType dtype = operands.in().dtype();
  if (isFloat(dtype)) {
    dispatch<float, double>(dtype, walk);
  } else {
    dispatchWidth(dtype, walk);
  }
}

template <void (*kFunction)(const Operands&, const Attributes&, bool), bool kVariant>
void variantOf(const Operands& operands, const Attributes& attributes) {
  kFunction(operands, attributes, kVariant);
}

}  // namespace

void addSeriesKernels(KernelTable& table) {
  table.add("ArgMax", plainKernel(variantOf<findExtremes, true>));
  table.add("ArgMin", plainKernel(variantOf<findExtremes, false>));
  table.add("CumSum", plainKernel(variantOf<accumulate, false>));
  table.add("CumProd", plainKernel(variantOf<accumulate, true>));
}

}  // namespace heddle::cpu
