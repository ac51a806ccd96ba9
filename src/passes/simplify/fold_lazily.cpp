#include "passes/simplify/fold_lazily.h"

#include <algorithm>
#include <utility>

#include "base/lazy.h"
#include "base/limits.h"
#include "passes/layout/permutation.h"

namespace heddle {
namespace {

using Tensors = std::vector<Tensor>;

/// Computes one node on parts of its operands. It outlives the graph that the node came from.
class NodeFunction {
 public:
  NodeFunction(Node node, const OpRegistry& registry, Evaluator compute)
      : node_(std::move(node)), registry_(registry), compute_(std::move(compute)) {}

  Tensor operator()(const Tensors& parts) const {
    Builder builder(registry_);
    Values operands;
    for (const Tensor& part : parts) operands.push_back(part ? builder.constant(part) : Value());
    return compute_(builder.build(builder.addCopy(node_, operands))).at(0).tensor;
  }

 private:
  Node node_;
  const OpRegistry& registry_;
  Evaluator compute_;
};

/// The part of an operand that a box of the result is broadcast from.
Box broadcastSource(const Shape& operand, const Box& box) {
  Box source = Box::whole(operand);
  const size_t missing = box.shape.size() - operand.size();
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) continue;
    source.start[axis] = box.start[missing + axis];
    source.shape[axis] = box.shape[missing + axis];
  }
  return source;
}

Recipe mapRecipe(const NodeFunction& function, const Tensors& operands, const Shape& shape) {
  Recipe recipe{shape, [function, operands](const Box& box) {
                  Tensors parts = operands;
                  for (Tensor& part : parts) {
                    if (part) part = readBox(part, broadcastSource(part.shape(), box));
                  }
                  return function(parts);
                }};
  for (const Tensor& operand : operands) recipe.cost += costOf(operand);
  return recipe;
}

Tensor castLazily(const NodeFunction& function, const Tensor& operand, DType dtype) {
  if (dtype == operand.dtype()) return operand;
  if (Tensor halves = halvesOf(operand); halves && dtype == DType::Float16) return halves;
  Recipe recipe = mapRecipe(function, {operand}, operand.shape());
  if (operand.dtype() == DType::Float16 && dtype == DType::Float32) recipe.halves = operand;
  if (const Tensor transposed = transposedOf(operand)) {
    recipe.transposed = castLazily(function, transposed, dtype);
  }
  return lazyTensor(dtype, std::move(recipe));
}

Tensor transposeLazily(const NodeFunction& function, const Tensor& operand, const Ints& permutation,
                       const Shape& shape) {
  // A piece of the result is spread over the whole operand, which may be read again for each.
  constexpr size_t kPasses = 4;
  Recipe recipe{shape,
                [function, operand, permutation](const Box& box) {
                  Box source = box;
                  for (size_t axis = 0; axis < permutation.size(); ++axis) {
                    source.start[static_cast<size_t>(permutation[axis])] = box.start[axis];
                    source.shape[static_cast<size_t>(permutation[axis])] = box.shape[axis];
                  }
                  return function({readBox(operand, source)});
                },
                kPasses * costOf(operand)};
  if (const Tensor halves = halvesOf(operand)) {
    recipe.halves = transposeLazily(function, halves, permutation, shape);
  }
  if (permutation == Ints{1, 0}) recipe.transposed = operand;
  return lazyTensor(operand.dtype(), std::move(recipe));
}

Tensor concatLazily(const Tensors& operands, size_t axis, const Shape& shape) {
  std::vector<Placed> parts;
  Ints start(shape.size());
  for (const Tensor& operand : operands) {
    parts.push_back({operand, start});
    start[axis] += operand.shape()[axis];
  }
  return collage(operands[0].dtype(), shape, std::move(parts));
}

Tensors splitLazily(const Tensor& operand, size_t axis, const std::vector<Shape>& shapes) {
  Tensors parts;
  int64_t first = 0;
  for (const Shape& shape : shapes) {
    parts.push_back(lazySlice(operand, axis, first, shape[axis]));
    first += shape[axis];
  }
  return parts;
}

/// Whether an operand is omitted, or has this number, with its sign, in each element.
bool isOmittedOr(const Tensors& operands, size_t input, double number) {
  if (input >= operands.size() || !operands[input]) return true;
  const Tensor& operand = operands[input];
  return operand ==
         Tensor::fromDoubles(operand.dtype(), operand.shape(), std::vector(operand.size(), number));
}

/// A Slice without steps, or a Pad with zeros. Either only shifts its operand along the axes that
/// it names, by the first numbers of its second operand.
Tensor shiftLazily(const Node& node, const Tensors& operands, const Shape& shape) {
  const Tensor& data = operands[0];
  const bool pads = node.is("Pad");
  const Ints amounts = operands[1].toInts();
  const Ints axes = operands.size() > 3 && operands[3]
                        ? normalizeAxes(operands[3].toInts(), data.rank())
                        : allAxes(pads ? data.rank() : amounts.size());
  Ints start(data.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<size_t>(axes[i]);
    const int64_t size = data.shape()[axis];
    const int64_t amount = amounts[i];
    start[axis] = pads ? std::clamp(amount, -size, shape[axis])
                       : -std::clamp<int64_t>(amount < 0 ? amount + size : amount, 0, size);
  }
  return collage(data.dtype(), shape, {{data, start}});
}

Tensors lazyResults(const Node& node, const Tensors& operands, DType dtype,
                    const std::vector<Shape>& shapes, const NodeFunction& function) {
  const Tensor& data = operands[0];
  const Shape& shape = shapes[0];
  const auto axis = [&] { return normalizeAxis(node.attributes.integer("axis"), data.rank()); };
  if ((node.op->has(kView) || node.is("Identity")) && dtype == data.dtype()) {
    return {data.reshaped(shape)};
  }
  if (node.is("Cast")) return {castLazily(function, data, dtype)};
  if (node.is("Concat")) return {concatLazily(operands, axis(), shape)};
  if (node.is("Split")) return splitLazily(data, axis(), shapes);
  if (node.is("Transpose")) {
    return {transposeLazily(function, data, permutationOf(node, data.rank()), shape)};
  }
  if ((node.is("Slice") && isOmittedOr(operands, 4, 1)) ||
      (node.is("Pad") && node.attributes.string("mode") == "constant" &&
       isOmittedOr(operands, 2, 0))) {
    return {shiftLazily(node, operands, shape)};
  }
  if (node.op->has(kElementwise)) return {lazyTensor(dtype, mapRecipe(function, operands, shape))};
  return {};
}

/// Whether a node only rearranges or widens float16 weights. It takes a large matrix to begin with,
/// since a small one stays in cache, where it is read faster in float32.
bool keepsHalfMatrix(const Node& node, const Tensors& operands) {
  constexpr size_t kLeastElements = size_t{1} << 14;
  const auto isKept = [](const Tensor& tensor) {
    if (tensor.dtype() != DType::Float16) return static_cast<bool>(halvesOf(tensor));
    return tensor.isLazy() || (tensor.rank() == 2 && tensor.size() >= kLeastElements);
  };
  if (node.is("Concat")) return std::ranges::all_of(operands, isKept);
  const bool keeps = node.is("Cast") ? node.attributes.dtype("to") == DType::Float32
                                     : !node.op->has(kElementwise) && !node.is("Pad");
  return (keeps || node.is("Identity")) && !operands.empty() && isKept(operands[0]);
}

}  // namespace

std::vector<Datum> foldLazily(const Node& node, const Values& operands, const Values& results,
                              const Laziness& laziness) {
  Tensors tensors;
  for (const Value operand : operands) {
    if (operand && !canBeLazy(operand.dtype())) return {};
    tensors.push_back(operand ? operand.info().constant : Tensor());
  }
  const bool isCovered = laziness.halfMatrices ? keepsHalfMatrix(node, tensors)
                                               : std::ranges::any_of(tensors, &Tensor::isLazy);
  if (node.op->has(kCustom) || !isCovered) return {};
  std::vector<Shape> shapes;
  for (const Value result : results) {
    const std::optional<Shape> shape = result.type().fixedShape();
    if (!shape || !canBeLazy(result.dtype())) return {};
    shapes.push_back(*shape);
  }
  const NodeFunction function(node, results[0].builder().registry(), laziness.compute);
  const Tensors lazy = lazyResults(node, tensors, results[0].dtype(), shapes, function);
  if (lazy.empty() || costOf(lazy[0]) > kMaxLazyCost) return {};
  return {lazy.begin(), lazy.end()};
}

}  // namespace heddle
