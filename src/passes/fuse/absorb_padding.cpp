#include "passes/fuse/absorb_padding.h"

#include <algorithm>

#include "passes/core/rewriter.h"

namespace heddle {

Value absorbPadding(Value x, size_t firstSpatialAxis, Attributes& attributes) {
  // Far below what a Conv accepts, so that the sums are accepted too.
  constexpr int64_t kLargestAmount = int64_t{1} << 16;
  const Graph& graph = x.builder().graph();
  const Node* pad = producerOf(x, "Pad");
  if (pad == nullptr || pad->attributes.string("mode") != "constant") return x;
  const auto isComputed = [&](ValueId id) {
    return id != kNoValue && !graph.value(id).isConstant();
  };
  if (std::ranges::any_of(std::span(pad->inputs).subspan(1), isComputed)) return x;
  const auto operand = [&](size_t input) -> const Tensor& {
    return graph.value(pad->input(input)).constant;
  };
  if (pad->input(2) != kNoValue && operand(2).doubleAt(0) != 0) return x;
  const std::string& automatic = attributes.string("auto_pad");
  if (automatic.starts_with("SAME")) return x;

  const size_t spatial = x.rank() - 2;
  Ints pads = automatic == "VALID" ? Ints() : attributes.intsOr("pads", {});
  pads.resize(2 * spatial);
  const Ints amounts = operand(1).toInts();
  const size_t count = amounts.size() / 2;
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] == 0) continue;
    const size_t axis = pad->input(3) != kNoValue
                            ? normalizeAxis(operand(3).intAt(i % count), x.rank())
                            : i % count;
    if (axis < firstSpatialAxis || axis >= firstSpatialAxis + spatial) return x;
    int64_t& total = pads[i / count * spatial + axis - firstSpatialAxis];
    if (amounts[i] < 0 || amounts[i] > kLargestAmount - total) return x;
    total += amounts[i];
  }
  attributes.set("pads", std::move(pads)).set("auto_pad", "NOTSET");
  return x.operand();
}

}  // namespace heddle
