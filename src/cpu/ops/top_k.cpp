// TopK. The results are sorted whether or not that is asked for, and of equal elements the first
// comes first.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/copy.h"
#include "cpu/micro/ops/ordering.h"
#include "cpu/micro/reduce.h"
#include "cpu/ops/keys.h"
#include "cpu/ops/series.h"

namespace heddle::cpu {
namespace {

class TopKKernel final : public TiledKernel {
 public:
  explicit TopKKernel(const Attributes& attributes)
      : axis_(attributes.integer("axis")), largest_(attributes.flag("largest")) {}

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  /// Shorter rows are searched side by side.
  static constexpr size_t kLongRow = 48;

  Work prepare(const Operands& operands) override {
    const Tensor& x = operands.in();
    series_ = Series(x, axis_, kMostLines);
    k_ = static_cast<size_t>(operands.out().dim(axis_));
    room_ = k_ > series_.length / 4 ? series_.length + 1 : roundUp(2 * k_, 16);
    return {.tiles = series_.tiles(),
            .tileCost = uint64_t{series_.tileSize()} * std::bit_width(k_),
            .scratchBytes = checkedProduct({2, room_, sizeof(Keyed)})};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& x = operands.in();
    const size_t length = series_.length;
    const size_t spacing = series_.spacing(length);
    const size_t width = widthOf(x.dtype());
    const bool sideBySide =
        x.dtype() == DType::Float32 && k_ <= kMostBest && (series_.stride > 1 || length < kLongRow);
    auto* best = reinterpret_cast<Keyed*>(scratch);
    int64_t* indices = operands.outputCount() > 1 ? operands.out(1).data<int64_t>() : nullptr;
    uint32_t positions[kMostBest][kMostLines] = {};
    for (size_t tile = first; tile < last; ++tile) {
      const Series::Strip strip = series_.strip(tile);
      size_t source = series_.start(strip.first, length);
      size_t target = series_.start(strip.first, k_);
      if (sideBySide) {
        findBestOfLines({x.data<float>() + source, strip.count, spacing, length, series_.stride},
                        k_, largest_, largest_, positions);
      }
      for (size_t i = 0; i < strip.count; ++i, source += spacing, target += series_.spacing(k_)) {
        if (!sideBySide) select(x, source, best);
        for (size_t rank = 0; rank < k_; ++rank) {
          const size_t position = sideBySide ? positions[rank][i] : best[rank].position;
          const size_t from = source + position * series_.stride;
          const size_t to = target + rank * series_.stride;
          if (width == sizeof(uint32_t)) {
            operands.out().data<uint32_t>()[to] = x.data<uint32_t>()[from];
          } else {
            fillElements(x.data() + from * width, width, 1, operands.out().data() + to * width);
          }
          if (indices != nullptr) indices[to] = static_cast<int64_t>(position);
        }
      }
    }
  }

  /// Collects the candidates whose keys are within a limit. Whenever they fill their room, it keeps
  /// the best k, and lowers the limit to just under the last of those.
  void select(const Tensor& x, size_t source, Keyed* candidates) const {
    const Keys keys(x.dtype(), x.data(), largest_);
    const size_t length = series_.length;
    const bool isLongRow = series_.stride == 1 && 2 * room_ <= length;
    uint64_t limit = isLongRow ? firstLimit(x, source, candidates) : UINT64_MAX;
    const float* floats =
        isLongRow && x.dtype() == DType::Float32 ? x.data<float>() + source : nullptr;
    const float sign = largest_ ? 1 : -1;
    float bound = floats != nullptr ? boundOf(limit) : 0;
    size_t count = 0;
    for (size_t i = 0; i < length; ++i) {
      if (floats != nullptr && bound > -kInfinity) i = findAbove(floats, i, length, sign, bound);
      if (floats == nullptr && limit < UINT64_MAX)
        i = keys.findAtMost(limit, source, series_.stride, i, length);
      if (i == length) break;
      const uint64_t key = keys[source + i * series_.stride];
      if (key > limit) continue;
      candidates[count++] = {key, i};
      if (count < room_) continue;
      sortByKey({candidates, count}, k_, candidates + room_);
      count = k_;
      const Keyed last = candidates[k_ - 1];
      if (last.key == 0) return;
      limit = last.key - 1;
      if (floats != nullptr) bound = sign * floats[last.position];
    }
    sortByKey({candidates, count}, k_, candidates + room_);
  }

  /// Deals a row into groups. The k-th best of their extremes is an element that k are as good as,
  /// and that few are better than.
  uint64_t firstLimit(const Tensor& x, size_t source, Keyed* groups) const {
    const Reducer reduce = reducerFor(largest_ ? Reduction::Max : Reduction::Min, x.dtype());
    if (reduce == nullptr) return UINT64_MAX;
    const std::byte* row = x.data() + source * widthOf(x.dtype());
    const DType dtype = isFloat(x.dtype()) ? DType::Float64 : x.dtype();
    Keyed* spare = groups + room_;
    convert(x.dtype(), row, dtype, spare, room_);
    reduce({row, room_, 1, series_.length / room_, room_}, spare);
    const Keys extremes(dtype, spare, largest_);
    for (size_t i = 0; i < room_; ++i) groups[i].key = extremes[i];
    sortByKey({groups, room_}, k_, spare);
    return groups[k_ - 1].key;
  }

  /// For findAbove: just short of the float32 that has this key, or NaN.
  float boundOf(uint64_t key) const {
    const auto value = static_cast<float>(largest_ ? valueOfKey(~key) : -valueOfKey(key));
    return std::nextafter(value, -kInfinity);
  }

  int64_t axis_;
  bool largest_;
  Series series_;
  size_t k_ = 0;
  /// For candidates.
  size_t room_ = 0;
};

}  // namespace

void addTopKKernels(KernelTable& table) { table.add("TopK", create<TopKKernel>); }

}  // namespace heddle::cpu
