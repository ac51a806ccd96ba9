#include "passes/layout/rearrangement.h"

#include <algorithm>

#include "graph/expressions.h"
#include "passes/layout/permutation.h"

namespace heddle {
namespace {

/// Looking no further back keeps a pass linear. Exporters' chains are shorter.
constexpr size_t kLongestChain = 8;

/// A constant target that reshapes `from` to `to` for all values of their symbols.
std::optional<Ints> constantTarget(const Dims& from, const Dims& to) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool copied = axis < from.size() && from[axis] == to[axis];
    if (to[axis] == 0 && !copied) return std::nullopt;
    target.push_back(to[axis].isConstant() ? to[axis].value() : copied ? 0 : -1);
  }
  // Beside a copied dimension, which may be 0, ONNX leaves "the rest" undefined.
  const auto rests = std::ranges::count(target, -1);
  if (rests > 1 || (rests == 1 && std::ranges::count(target, 0) > 0)) return std::nullopt;
  return target;
}

/// The axes at which ones have to be put into `shorter` to make it `longer`, if that does it.
std::optional<Ints> insertedAxes(const Dims& shorter, const Dims& longer) {
  Ints axes;
  for (size_t axis = 0; axis < longer.size(); ++axis) {
    const size_t next = axis - axes.size();
    if (next < shorter.size() && shorter[next] == longer[axis]) continue;
    if (longer[axis] != 1) return std::nullopt;
    axes.push_back(static_cast<int64_t>(axis));
  }
  return shorter.size() + axes.size() == longer.size() ? std::optional(axes) : std::nullopt;
}

/// One link of a chain: a transposition if it has a permutation, else a view.
struct Link {
  Value operand;
  Dims shape;
  Ints permutation;
};

/// The links that lead to `x` and have nothing left to check, in the order in which they apply.
std::vector<Link> chainTo(Value x) {
  std::vector<Link> chain;
  while (chain.size() < kLongestChain) {
    const Node* node = x.producer();
    if (node == nullptr || node->resolution != Resolution::Static ||
        !(node->op->has(kView) || node->is("Transpose"))) {
      break;
    }
    const Value operand = x.operand();
    chain.insert(chain.begin(), {operand, x.shape(),
                                 node->op->has(kView) ? Ints() : permutationOf(*node, x.rank())});
    x = operand;
  }
  return chain;
}

/// For each axis of a link's result, the axes of the chain's source that are merged in it. Axes of
/// length 1 are in no group.
using Groups = std::vector<Ints>;

Ints joined(const Groups& groups) {
  Ints axes;
  for (const Ints& group : groups) axes.insert(axes.end(), group.begin(), group.end());
  return axes;
}

/// Shares out the source's axes, in this order, among those of `shape`. Fails if one is split.
std::optional<Groups> grouped(const Ints& order, const Dims& source, const Dims& shape) {
  Groups groups(shape.size());
  size_t next = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (Dim size = 1; size != shape[axis]; size = size * source[order[next++]]) {
      if (next == order.size()) return std::nullopt;
      groups[axis].push_back(order[next]);
    }
  }
  return next == order.size() ? std::optional(groups) : std::nullopt;
}

/// The permutation of the first operand that is the whole chain but for a last view, if any is.
std::optional<Ints> permutationBehind(std::span<const Link> chain) {
  const Dims& source = chain.front().operand.shape();
  Groups groups(source.size());
  Ints ones;
  for (size_t axis = 0; axis < source.size(); ++axis) {
    (source[axis] == 1 ? ones : groups[axis]).push_back(static_cast<int64_t>(axis));
  }
  for (const Link& link : chain) {
    std::optional<Groups> next = Groups();
    if (link.permutation.empty()) next = grouped(joined(groups), source, link.shape);
    if (!next) return std::nullopt;
    for (const int64_t axis : link.permutation) next->push_back(groups[axis]);
    groups = std::move(*next);
  }
  if (std::ranges::is_sorted(joined(groups))) {
    return allAxes(source.size());
  }
  // The source's ones go where the result has ones, which may save the view.
  for (Ints& group : groups) {
    if (!group.empty() || ones.empty()) continue;
    group.push_back(ones.front());
    ones.erase(ones.begin());
  }
  groups.push_back(ones);
  return joined(groups);
}

Value shortest(std::span<const Link> chain) {
  if (chain.size() < 2) return {};
  const Dims& shape = chain.back().shape;
  // Views alone are one view, whatever axes they split.
  const auto isView = [](const Link& link) { return link.permutation.empty(); };
  for (; chain.size() >= 2; chain = chain.subspan(1)) {
    const Value source = chain.front().operand;
    const std::optional<Ints> permutation =
        std::ranges::all_of(chain, isView) ? allAxes(source.rank()) : permutationBehind(chain);
    if (!permutation) continue;
    const Value transposed = transpose(source, *permutation);
    if (chain.size() == 2 && transposed.id() != source.id() && transposed.shape() != shape) break;
    if (const Value result = viewAs(transposed, shape)) return result;
  }
  return {};
}

}  // namespace

Value viewAs(Value source, const Dims& shape) {
  if (source.shape() == shape) return source;
  if (const std::optional<Ints> target = constantTarget(source.shape(), shape)) {
    return emit("Reshape", {source, source.builder().ints(*target)});
  }
  if (const std::optional<Ints> axes = insertedAxes(source.shape(), shape)) {
    return unsqueeze(source, *axes);
  }
  const std::optional<Ints> axes = insertedAxes(shape, source.shape());
  return axes ? squeeze(source, *axes) : Value();
}

Value shortenChain(Value x) { return shortest(chainTo(x)); }

Value rearrangeDirectly(Value x, const Dims& shape) {
  std::vector<Link> chain = chainTo(x);
  chain.push_back({x, shape, {}});
  return shortest(chain);
}

}  // namespace heddle
