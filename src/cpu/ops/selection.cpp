// NonZero and Unique.
#include <algorithm>
#include <bit>
#include <compare>
#include <map>
#include <utility>
#include <vector>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/ops/ordering.h"
#include "cpu/ops/keys.h"

namespace heddle::cpu {
namespace {

/// A byte of 0 or 1 for each element, followed by zeros up to a whole number of words.
Tensor nonZeroMask(const Tensor& x) {
  Tensor mask = Tensor::zeros(DType::Uint64, shapeOfSizes({x.size() / sizeof(uint64_t) + 1}));
  if (x.dtype() == DType::String) {
    for (size_t i = 0; i < x.size(); ++i) mask.data<bool>()[i] = !x.stringAt(i).empty();
  } else {
    const DType dtype = x.dtype() == DType::Bool ? DType::Uint8 : x.dtype();
    convert(dtype, x.data(), DType::Bool, mask.data(), x.size());
  }
  return mask;
}

void nonZero(const Operands& operands, const Attributes& /*attributes*/) {
  const Tensor& x = operands.in();
  const Tensor mask = nonZeroMask(x);
  size_t count = 0;
  for (const uint64_t word : mask.elements<uint64_t>()) count += std::popcount(word);
  Tensor result = Tensor::allocate(DType::Int64, shapeOfSizes({x.rank(), count}));
  if (result.size() > 0) {
    // The first row starts with whole offsets, and gives up one axis after the other.
    auto* offsets = result.data<int64_t>();
    const auto* flags = mask.data<uint8_t>();
    // Each offset is written, and kept only if it counts: a branch would be mispredicted.
    for (size_t i = 0, found = 0; found < count; found += flags[i++]) {
      offsets[found] = static_cast<int64_t>(i);
    }
    for (size_t axis = x.rank(); axis-- > 1;) {
      const auto size = static_cast<size_t>(x.shape()[axis]);
      for (size_t i = 0; i < count; ++i) {
        const auto offset = static_cast<size_t>(offsets[i]);
        offsets[i] = static_cast<int64_t>(offset / size);
        offsets[axis * count + i] = static_cast<int64_t>(offset % size);
      }
    }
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
      const std::strong_ordering order =
          x->dtype() == DType::String ? x->stringAt(i) <=> x->stringAt(j) : keys[i] <=> keys[j];
      if (std::is_neq(order)) return std::is_lt(order);
    }
    return false;
  }

  const Tensor* x;
  Keys keys;
  size_t count;
  /// The elements in one slice, and how many of them lie together.
  size_t size;
  size_t inner;
};

Slices slicesOf(const Tensor& x, size_t axis) {
  const size_t count = x.sizeBetween(axis, axis + 1);
  return {&x, Keys(x.dtype(), x.data()), count, count > 0 ? x.size() / count : 0,
          x.sizeBetween(axis + 1, x.rank())};
}

/// The slices in order, each with a key that only equal ones share. Those keep their own order.
std::span<Keyed> sortSlices(const Slices& slices, Keyed* room) {
  const std::span items(room, slices.count);
  if (slices.size == 1 && slices.x->dtype() != DType::String) {
    for (size_t i = 0; i < slices.count; ++i) items[i] = {slices.keys[i], i};
  } else {
    std::map<size_t, size_t, Slices> ranks(slices);
    for (size_t i = 0; i < slices.count; ++i) items[i] = {ranks.try_emplace(i).first->first, i};
    size_t rank = 0;
    // The spare room holds the rank of each group at its first slice.
    for (const auto& group : ranks) room[slices.count + group.first].key = rank++;
    for (Keyed& item : items) item.key = room[slices.count + item.key].key;
  }
  sortByKey(items, items.size(), room + items.size());
  return items;
}

/// Fills `inverse` with the number of each slice's group, and gives each group's first slice.
Ints groupEqualSlices(const Slices& slices, bool sorted, std::span<int64_t> inverse) {
  const Storage room(checkedProduct({2, slices.count, sizeof(Keyed)}));
  const std::span items = sortSlices(slices, reinterpret_cast<Keyed*>(room.data()));
  Ints firsts;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i == 0 || items[i].key != items[i - 1].key)
      firsts.push_back(static_cast<int64_t>(items[i].position));
    inverse[items[i].position] = sorted ? std::ssize(firsts) - 1 : firsts.back();
  }
  if (sorted) return firsts;
  // Each slice holds the position of its group's first, which is numbered before the others.
  firsts.clear();
  for (size_t i = 0; i < inverse.size(); ++i) {
    const auto first = static_cast<size_t>(inverse[i]);
    inverse[i] = first == i ? std::ssize(firsts) : inverse[first];
    if (first == i) firsts.push_back(static_cast<int64_t>(i));
  }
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
  table.add("NonZero", allocatingKernel(nonZero));
  table.add("Unique", allocatingKernel(unique));
}

}  // namespace heddle::cpu
