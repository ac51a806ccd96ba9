// Kernels that walk along one axis in order: ArgMax, ArgMin, Hardmax, CumSum and CumProd.

#include "cpu/ops/series.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/element_loops.h"
#include "cpu/micro/ops/ordering.h"
#include "cpu/micro/reduce.h"

namespace heddle::cpu {
namespace {

/// The number of steps to the first extreme or, as in NumPy, to the first NaN.
template <class T>
size_t stepsToExtreme(const T* x, size_t offset, size_t length, size_t step, bool largest) {
  T best = x[offset];
  size_t steps = 0;
  for (size_t i = 0; i < length; ++i, offset += step) {
    const T value = x[offset];
    if (largest ? value <= best : value >= best) continue;
    if (std::isnan(value)) return i;
    best = value;
    steps = i;
  }
  return steps;
}

/// The same for a long row of float32: it finds the extreme, and then where that is.
size_t stepsAlongRow(const float* row, size_t length, bool largest) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const float sign = largest ? 1 : -1;
  double extreme = -sign * kInfinity;
  reducerFor(largest ? Reduction::Max : Reduction::Min, DType::Float32)({row, 1, length, length, 1},
                                                                        &extreme);
  const float peak = sign * static_cast<float>(extreme);
  if (peak == -kInfinity) return 0;
  return findAbove(row, 0, length, sign,
                   std::isnan(peak) ? kInfinity : std::nextafter(peak, -kInfinity));
}

/// Gives the position of each extreme or, for Hardmax, marks it with a 1 among zeros.
class ExtremesKernel final : public TiledKernel {
 public:
  explicit ExtremesKernel(const KernelRequest& request)
      : axis_(request.attributes.integer("axis")),
        largest_(!request.node.is("ArgMin")),
        marks_(request.node.is("Hardmax")),
        backwards_(request.attributes.integerOr("select_last_index", 0) != 0) {}

 private:
  /// Shorter rows are searched side by side.
  static constexpr size_t kLongRow = 48;

  Work prepare(const Operands& operands) override {
    series_ = Series(operands.in(), axis_, kMostLines);
    return {.tiles = series_.tiles(), .tileCost = series_.tileSize()};
  }

  void beforeTiles(const Operands& operands) override {
    if (marks_) std::memset(operands.out().data(), 0, operands.out().bytes());
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const size_t length = series_.length;
    const size_t spacing = series_.spacing(length);
    void* results = operands.out().data();
    uint32_t steps[1][kMostLines] = {};
    for (size_t tile = first; tile < last; ++tile) {
      const Series::Strip strip = series_.strip(tile);
      const size_t start = series_.start(strip.first, length);
      search(operands.in(), start, strip.count, steps);
      for (size_t i = 0; i < strip.count; ++i) {
        const size_t position = backwards_ ? length - 1 - steps[0][i] : steps[0][i];
        if (marks_) {
          static_cast<float*>(results)[start + i * spacing + position * series_.stride] = 1;
        } else {
          static_cast<int64_t*>(results)[strip.first + i] = static_cast<int64_t>(position);
        }
      }
    }
  }

  void search(const Tensor& x, size_t start, size_t count, uint32_t (*steps)[kMostLines]) const {
    const size_t length = series_.length;
    const size_t spacing = series_.spacing(length);
    const size_t step = backwards_ ? -series_.stride : series_.stride;
    if (backwards_) start += (length - 1) * series_.stride;
    const bool isFloat32 = x.dtype() == DType::Float32;
    if (isFloat32 && count > 1 && (series_.stride > 1 || length < kLongRow)) {
      return findBestOfLines({x.data<float>() + start, count, spacing, length, step}, 1, largest_,
                             true, steps);
    }
    for (size_t i = 0; i < count; ++i, start += spacing) {
      if (isFloat32 && step == 1) {
        steps[0][i] = stepsAlongRow(x.data<float>() + start, length, largest_);
        continue;
      }
      dispatch<float, double, int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t,
               uint8_t>(x.dtype(), [&]<class T>(T) {
        steps[0][i] = stepsToExtreme(x.data<T>(), start, length, step, largest_);
      });
    }
  }

  int64_t axis_;
  bool largest_;
  bool marks_;
  bool backwards_;
  Series series_;
};

/// CumSum and CumProd. Their axis is data, so the first phase only reads it, and the second does
/// the work.
class RunningTotalsKernel final : public TiledKernel {
 public:
  explicit RunningTotalsKernel(const KernelRequest& request)
      : multiplies_(request.node.is("CumProd")),
        exclusive_(request.attributes.flag("exclusive")),
        backwards_(request.attributes.flag("reverse")) {}

 private:
  static constexpr size_t kWidestStrip = 1024;

  Work prepare(const Operands& /*operands*/) override { return {.tiles = 0}; }

  std::optional<Work> nextPhase(const Operands& operands) override {
    if (phase() > 1) return std::nullopt;
    series_ = Series(operands.in(), operands.in(1).intAt(0), kWidestStrip);
    return Work{.tiles = series_.tiles(),
                .tileCost = series_.tileSize(),
                .scratchBytes = kWidestStrip * sizeof(double)};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const DType dtype = operands.in().dtype();
    for (size_t tile = first; tile < last; ++tile) {
      if (walkByRows(operands, series_.strip(tile), scratch)) continue;
      const auto walk = [&]<class T>(T) { this->walk<T>(operands, series_.strip(tile), scratch); };
      // Signed integers add and multiply as the unsigned ones of their width do.
      if (isFloat(dtype)) {
        dispatch<float, double>(dtype, walk);
      } else {
        dispatchWidth(dtype, walk);
      }
    }
  }

  size_t step() const { return backwards_ ? -series_.stride : series_.stride; }

  /// The offset of the element that a strip is walked from.
  size_t startOf(Series::Strip strip) const {
    return series_.start(strip.first, series_.length) +
           (backwards_ ? (series_.length - 1) * series_.stride : 0);
  }

  /// Takes a step in all series of a strip at once, if they are neighbours and there is such a
  /// loop.
  bool walkByRows(const Operands& operands, Series::Strip strip, std::byte* scratch) const {
    const DType dtype = operands.in().dtype();
    if (series_.stride == 1 || strip.count < 4 || exclusive_) return false;
    const size_t width = widthOf(dtype);
    const std::byte* x = operands.in().data() + startOf(strip) * width;
    std::byte* y = operands.out().data() + startOf(strip) * width;
    if (dtype == DType::Float32) {
      // Its totals are held in float64.
      if (multiplies_) return false;
      sumDownColumns({x, strip.count, 1, series_.length, step()}, reinterpret_cast<float*>(y),
                     reinterpret_cast<double*>(scratch));
      return true;
    }
    const ElementLoop loop = findElementLoop(multiplies_ ? Opcode::Mul : Opcode::Add, dtype);
    if (loop == nullptr) return false;
    std::memcpy(y, x, strip.count * width);
    const auto rowBytes = static_cast<ptrdiff_t>(step() * width);
    for (size_t row = 1; row < series_.length; ++row, x += rowBytes, y += rowBytes) {
      loop({{y, x + rowBytes}, y + rowBytes, strip.count});
    }
    return true;
  }

  template <class T>
  void walk(const Operands& operands, Series::Strip strip, std::byte* scratch) const {
    using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    const size_t length = series_.length;
    const size_t spacing = series_.spacing(length);
    const size_t step = this->step();
    size_t start = startOf(strip);
    const T* x = operands.in().data<T>();
    T* y = operands.out().data<T>();
    const bool multiplies = multiplies_;
    const bool exclusive = exclusive_;
    // Neighbouring series share their cache lines, so they take a few steps each in turn.
    const size_t turn = spacing == 1 ? 16 : length;
    auto* totals = reinterpret_cast<Total*>(scratch);
    for (size_t done = 0; done < length; done += turn, start += turn * step) {
      for (size_t i = 0; i < strip.count; ++i) {
        Total total = done > 0 ? totals[i] : (multiplies ? 1 : 0);
        size_t offset = start + i * spacing;
        for (size_t left = std::min(turn, length - done); left > 0; --left, offset += step) {
          const Total next = multiplies ? total * x[offset] : total + x[offset];
          y[offset] = static_cast<T>(exclusive ? total : next);
          total = next;
        }
        totals[i] = total;
      }
    }
  }

  bool multiplies_;
  bool exclusive_;
  bool backwards_;
  Series series_;
};

}  // namespace

void addSeriesKernels(KernelTable& table) {
  table.add("ArgMax", create<ExtremesKernel>);
  table.add("ArgMin", create<ExtremesKernel>);
  table.add("Hardmax", create<ExtremesKernel>, takesFloat32);
  table.add("CumSum", create<RunningTotalsKernel>);
  table.add("CumProd", create<RunningTotalsKernel>);
}

}  // namespace heddle::cpu
