// Kernels for sequences and optionals. A sequence never changes while anything can read it: an edit
// makes a new list of the same tensors.
#include <algorithm>

#include "base/join.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

using Items = std::vector<Tensor>;

const Items& itemsOf(const Operands& operands) { return *operands.datum(0).sequence; }

/// The position in an operand, or else the last one. With `insertion`, the end is a position too.
ptrdiff_t positionIn(const Operands& operands, size_t input, bool insertion) {
  const auto length = static_cast<int64_t>(itemsOf(operands).size());
  const int64_t last = insertion ? length : length - 1;
  if (operands.has(input) && operands.in(input).size() != 1) {
    fail(ErrorCode::ShapeMismatch, "the position must be a scalar");
  }
  const int64_t position = operands.has(input) ? operands.in(input).intAt(0) : last;
  if (position < -length || position > last) {
    fail(ErrorCode::InvalidArgument, "position ", position, " is outside a sequence of ", length);
  }
  return static_cast<ptrdiff_t>(position < 0 ? position + length : position);
}

/// The list to edit: the operand's own if nothing else will read that, and otherwise a copy.
Items itemsToEdit(const Operands& operands) {
  const bool isSpent = operands.spent(0) != nullptr && operands.datum(0).sequence.use_count() == 1;
  if (isSpent) return std::move(const_cast<Items&>(itemsOf(operands)));
  return itemsOf(operands);
}

void construct(const Operands& operands, const Attributes& /*attributes*/) {
  Items items;
  for (size_t i = 0; i < operands.inputCount(); ++i) items.push_back(operands.in(i).owned());
  operands.setOutput(0, Datum::sequenceOf(std::move(items)));
}

void insert(const Operands& operands, const Attributes& /*attributes*/) {
  const ptrdiff_t position = positionIn(operands, 2, true);
  Items items = itemsToEdit(operands);
  items.insert(items.begin() + position, operands.in(1).owned());
  operands.setOutput(0, Datum::sequenceOf(std::move(items)));
}

void erase(const Operands& operands, const Attributes& /*attributes*/) {
  const ptrdiff_t position = positionIn(operands, 1, false);
  Items items = itemsToEdit(operands);
  items.erase(items.begin() + position);
  operands.setOutput(0, Datum::sequenceOf(std::move(items)));
}

void at(const Operands& operands, const Attributes& /*attributes*/) {
  operands.setOutput(0, itemsOf(operands)[positionIn(operands, 1, false)]);
}

void length(const Operands& operands, const Attributes& /*attributes*/) {
  *operands.out().data<int64_t>() = static_cast<int64_t>(itemsOf(operands).size());
}

Ints splitSizes(const Operands& operands, int64_t total) {
  const bool listed = operands.has(1) && operands.in(1).rank() > 0;
  Ints sizes = operands.has(1) ? operands.in(1).toInts() : Ints{1};
  int64_t sum = 0;
  for (const int64_t size : sizes) sum = checkedAdd(sum, size);
  if (listed ? sum != total || std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })
             : sum < 1) {
    fail(ErrorCode::ShapeMismatch, "cannot split an axis of ", total, " by ", sizes);
  }
  if (listed) return sizes;
  sizes.assign(checkedSize(total / sum), sum);
  if (total % sum != 0) sizes.push_back(total % sum);
  return sizes;
}

void split(const Operands& operands, const Attributes& attributes) {
  const Tensor& whole = operands.in();
  const size_t axis = normalizeAxis(attributes.integer("axis"), whole.rank());
  Shape squeezed = whole.shape();
  squeezed.erase(squeezed.begin() + static_cast<ptrdiff_t>(axis));
  // The specification has `split` override `keepdims`, but PyTorch exports unbind with a split
  // of 1.
  const bool unbinds =
      !attributes.flag("keepdims") &&
      (!operands.has(1) || (operands.in(1).rank() == 0 && operands.in(1).intAt(0) == 1));
  Items items;
  int64_t start = 0;
  for (const int64_t size : splitSizes(operands, whole.shape()[axis])) {
    const Tensor part = cut(whole, axis, start, size);
    items.push_back(unbinds ? part.reshaped(squeezed) : part);
    start += size;
  }
  operands.setOutput(0, Datum::sequenceOf(std::move(items)));
}

void concatenate(const Operands& operands, const Attributes& attributes) {
  if (itemsOf(operands).empty()) fail(ErrorCode::InvalidArgument, "the sequence is empty");
  operands.setOutput(
      0, join(itemsOf(operands), attributes.integer("axis"), attributes.flag("new_axis")));
}

void wrap(const Operands& operands, const Attributes& /*attributes*/) {
  operands.setOutput(0, operands.has(0) ? operands.datum(0).owned() : Datum());
}

void hasElement(const Operands& operands, const Attributes& /*attributes*/) {
  *operands.out().data<bool>() = operands.has(0) && !operands.datum(0).isNone();
}

void unwrap(const Operands& operands, const Attributes& attributes) {
  if (operands.datum(0).isNone()) fail(ErrorCode::InvalidArgument, "the optional is empty");
  wrap(operands, attributes);
}

}  // namespace

void addSequenceKernels(KernelTable& table) {
  table.add("SequenceEmpty", allocatingKernel(construct));
  table.add("SequenceConstruct", allocatingKernel(construct));
  table.add("SequenceInsert", allocatingKernel(insert));
  table.add("SequenceErase", allocatingKernel(erase));
  table.add("SequenceAt", allocatingKernel(at));
  table.add("SequenceLength", plainKernel(length));
  table.add("SplitToSequence", allocatingKernel(split));
  table.add("ConcatFromSequence", allocatingKernel(concatenate));
  table.add("Optional", allocatingKernel(wrap));
  table.add("OptionalHasElement", plainKernel(hasElement));
  table.add("OptionalGetElement", allocatingKernel(unwrap));
}

}  // namespace heddle::cpu
