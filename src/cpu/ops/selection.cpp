// TopK, NonZero and Unique. Elements of every dtype are ordered through integer keys, so there is
// one sort, and no NaN can break it.
#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <cstring>
#include <limits>
#include <map>
#include <utility>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

using Key = uint64_t;

constexpr Key kSignBit = Key{1} << 63;

Key keyOf(double value) {
  if (std::isnan(value)) return std::numeric_limits<Key>::max();
  const Key bits = std::bit_cast<Key>(value + 0.0);  // The sum turns -0 into 0.
  // Inverts a negative number's bits without a branch, which mixed signs would mispredict.
  return bits ^ ((0 - (bits >> 63)) | kSignBit);
}

/// A key that orders as the numeric element does.
inline Key keyAt(const Tensor& x, size_t index) {
  if (x.dtype() == DType::Float32) return keyOf(x.data<float>()[index]);
  if (isFloat(x.dtype())) return keyOf(x.doubleAt(index));
  const auto bits = static_cast<Key>(x.intAt(index));
  return isSignedInteger(x.dtype()) ? bits ^ kSignBit : bits;
}

/// A tile is one line along the axis. The results are sorted whether or not that is asked for, and
/// of equal elements the first comes first.
class TopKKernel final : public TiledKernel {
 public:
  explicit TopKKernel(const Attributes& attributes)
      : axis_(attributes.integer("axis")), flip_(attributes.flag("largest") ? ~Key{0} : 0) {}

 private:
  /// The lesser candidate is the better.
  using Candidate = std::pair<Key, size_t>;

  Work prepare(const Operands& operands) override {
    const Tensor& x = operands.in();
    const size_t axis = normalizeAxis(axis_, x.rank());
    length_ = static_cast<size_t>(x.shape()[axis]);
    k_ = static_cast<size_t>(operands.out().shape()[axis]);
    inner_ = x.sizeBetween(axis + 1, x.rank());
    return {
        .tiles = x.size() / length_,
        .tileCost = uint64_t{length_} * std::bit_width(k_),
        .scratchBytes = checkedSize(checkedMultiply(static_cast<int64_t>(k_), sizeof(Candidate)))};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& x = operands.in();
    const size_t width = widthOf(x.dtype());
    const std::span best(reinterpret_cast<Candidate*>(scratch), k_);
    for (size_t line = first; line < last; ++line) {
      const size_t source = line / inner_ * length_ * inner_ + line % inner_;
      select(x, source, best);
      size_t target = line / inner_ * k_ * inner_ + line % inner_;
      for (const auto& [key, position] : best) {
        std::memcpy(operands.out().data() + target * width,
                    x.data() + (source + position * inner_) * width, width);
        if (operands.outputCount() > 1) {
          operands.out(1).data<int64_t>()[target] = static_cast<int64_t>(position);
        }
        target += inner_;
      }
    }
  }

  /// Keeps the best so far in a heap with their worst on top, which turns most others away at once.
  void select(const Tensor& x, size_t source, std::span<Candidate> best) const {
    for (size_t i = 0; i < k_; ++i) best[i] = {keyAt(x, source + i * inner_) ^ flip_, i};
    std::ranges::make_heap(best);
    for (size_t i = k_; i < length_; ++i) {
      const Key key = keyAt(x, source + i * inner_) ^ flip_;
      if (key >= best.front().first) continue;
      std::ranges::pop_heap(best);
      best.back() = {key, i};
      std::ranges::push_heap(best);
    }
    std::ranges::sort_heap(best);
  }

  int64_t axis_;
  Key flip_;
  size_t length_ = 0;
  size_t k_ = 0;
  size_t inner_ = 0;
};

/// `elements` is x.data(), which is too slow to ask for at each element.
inline bool isNonZero(const Tensor& x, const void* elements, size_t index) {
  switch (x.dtype()) {
    case DType::Bool: return static_cast<const uint8_t*>(elements)[index] != 0;
    case DType::Float32: return static_cast<const float*>(elements)[index] != 0;
    case DType::String: return !x.stringAt(index).empty();
    default: return x.doubleAt(index) != 0;
  }
}

void nonZero(const Operands& operands, const Attributes& /*attributes*/) {
  const Tensor& x = operands.in();
  const void* elements = x.data();
  size_t count = 0;
  for (size_t i = 0; i < x.size(); ++i) count += isNonZero(x, elements, i) ? 1 : 0;
  Tensor result =
      Tensor::allocate(DType::Int64, {static_cast<int64_t>(x.rank()), static_cast<int64_t>(count)});
  auto* coordinates = result.data<int64_t>();
  for (size_t i = 0, found = 0; found < count; ++i) {
    if (!isNonZero(x, elements, i)) continue;
    for (size_t axis = x.rank(), rest = i; axis-- > 0;) {
      const auto size = static_cast<size_t>(x.shape()[axis]);
      coordinates[axis * count + found] = static_cast<int64_t>(rest % size);
      rest /= size;
    }
    ++found;
  }
  operands.setOutput(0, std::move(result));
}

/// A tensor as a list of the slices across one axis.
struct Slices {
  /// The flat index of an element of a slice.
  size_t at(size_t slice, size_t element) const {
    return (element / inner * count + slice) * inner + element % inner;
  }

  /// Compares two slices as words are compared, element by element.
  bool operator()(size_t a, size_t b) const {
    for (size_t element = 0; element < size; ++element) {
      const size_t i = at(a, element);
      const size_t j = at(b, element);
      const std::strong_ordering order = x->dtype() == DType::String
                                             ? x->stringAt(i) <=> x->stringAt(j)
                                             : keyAt(*x, i) <=> keyAt(*x, j);
      if (std::is_neq(order)) return std::is_lt(order);
    }
    return false;
  }

  const Tensor* x;
  size_t count;
  /// The elements in one slice, and how many of them lie together.
  size_t size;
  size_t inner;
};

Slices slicesOf(const Tensor& x, size_t axis) {
  const size_t count = x.sizeBetween(axis, axis + 1);
  return {&x, count, count > 0 ? x.size() / count : 0, x.sizeBetween(axis + 1, x.rank())};
}

/// Fills `inverse` with the number of each slice's group, and gives each group's first slice.
Ints groupEqualSlices(const Slices& slices, bool sorted, std::span<int64_t> inverse) {
  std::map<size_t, size_t, Slices> groups(slices);
  for (size_t i = 0; i < slices.count; ++i) {
    inverse[i] = static_cast<int64_t>(groups.try_emplace(i, groups.size()).first->second);
  }
  Ints firsts(groups.size());
  Ints renumbered(groups.size());
  size_t rank = 0;
  for (const auto& [first, arrival] : groups) {
    const size_t number = sorted ? rank++ : arrival;
    firsts[number] = static_cast<int64_t>(first);
    renumbered[arrival] = static_cast<int64_t>(number);
  }
  for (int64_t& group : inverse) group = renumbered[static_cast<size_t>(group)];
  return firsts;
}

void unique(const Operands& operands, const Attributes& attributes) {
  const bool whole = !attributes.has("axis");
  const Tensor x =
      whole ? operands.in().reshaped({static_cast<int64_t>(operands.in().size())}) : operands.in();
  const size_t axis = whole ? 0 : normalizeAxis(attributes.integer("axis"), x.rank());
  const Slices source = slicesOf(x, axis);
  const Tensor inverse = Tensor::allocate(DType::Int64, {x.shape()[axis]});
  const Ints firsts =
      groupEqualSlices(source, attributes.flag("sorted"), inverse.elements<int64_t>());
  Ints counts(firsts.size());
  for (const int64_t group : inverse.elements<int64_t>()) ++counts[static_cast<size_t>(group)];

  Shape shape = x.shape();
  shape[axis] = std::ssize(firsts);
  Tensor values = Tensor::allocate(x.dtype(), shape);
  const Slices target = slicesOf(values, axis);
  for (size_t slice = 0; slice < target.count; ++slice) {
    for (size_t element = 0; element < target.size; ++element) {
      const size_t from = source.at(static_cast<size_t>(firsts[slice]), element);
      const size_t to = target.at(slice, element);
      if (x.dtype() == DType::String) {
        values.setString(to, x.stringAt(from));
      } else {
        storeBits(x.dtype(), values.data(), to, loadBits(x.dtype(), x.data(), from));
      }
    }
  }
  operands.setOutput(0, values);
  operands.setOutput(1, Tensor::fromInts(DType::Int64, {shape[axis]}, firsts));
  operands.setOutput(2, inverse);
  operands.setOutput(3, Tensor::fromInts(DType::Int64, {shape[axis]}, counts));
}

}  // namespace

void addSelectionKernels(KernelTable& table) {
  table.add("TopK", create<TopKKernel>);
  table.add("NonZero", allocatingKernel(nonZero));
  table.add("Unique", allocatingKernel(unique));
}

}  // namespace heddle::cpu
