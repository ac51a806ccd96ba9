#include "api/cache_layout.h"

#include <algorithm>

#include "graph/expressions.h"
#include "passes/cache_appends.h"

namespace heddle {
namespace {

ValueId beforeCopies(const Graph& graph, ValueId id) {
  for (const Node* node = nullptr; id != kNoValue && (node = graph.producer(id)) != nullptr;) {
    if (!node->is("Identity") && !(node->is("Concat") && node->inputs.size() == 1)) break;
    id = node->input(0);
  }
  return id;
}

/// The operand that a result extends along axis 2, or kNoValue.
ValueId extendedBy(const Graph& graph, const Node& node, ValueId result) {
  if (const std::optional<CacheAppend> append = matchCacheAppend(graph, node)) return append->past;
  if (node.is("Concat")) {
    const int64_t axis = node.attributes.integer("axis");
    return node.inputs.size() == 2 && (axis == 2 || axis == -2) ? node.input(0) : kNoValue;
  }
  const size_t pastKey = node.is("Attention")                           ? 4
                         : node.is("com.microsoft.GroupQueryAttention") ? 3
                         : node.is("com.microsoft.MultiHeadAttention")  ? 6
                                                                        : 0;
  if (pastKey == 0 || (result != node.output(1) && result != node.output(2))) return kNoValue;
  return node.input(result == node.output(1) ? pastKey : pastKey + 1);
}

/// Transposes a matrix whose elements are rows of the tensor's last axis.
Tensor transposeRows(Tensor tensor, size_t firstColumnAxis, Shape shape) {
  if (!tensor.fetch()) failToWait();
  Tensor result = Tensor::allocate(tensor.dtype(), std::move(shape));
  if (result.size() == 0) return result;
  const size_t rows = tensor.sizeBetween(0, firstColumnAxis);
  const size_t columns = tensor.sizeBetween(firstColumnAxis, 3);
  const size_t size = tensor.bytes() / (rows * columns);
  for (size_t i = 0; i < rows * columns; ++i) {
    std::copy_n(tensor.data() + i * size, size,
                result.data() + (i % columns * rows + i / columns) * size);
  }
  return result;
}

}  // namespace

bool appendsToCache(const Graph& graph, ValueId input, ValueId output) {
  const ValueType& type = graph.value(input).type;
  if (!type.shape || type.shape->size() != 4 || (*type.shape)[2].isConstant()) return false;
  const ValueId result = beforeCopies(graph, output);
  const Node* node = graph.producer(result);
  return node != nullptr && node->resolution != Resolution::Deferred &&
         beforeCopies(graph, extendedBy(graph, *node, result)) == input;
}

Graph withLengthMajorPorts(Graph graph, const std::vector<bool>& inputs,
                           const std::vector<bool>& outputs) {
  if (std::ranges::count(inputs, true) == 0) return graph;
  Builder builder(*graph.registry());
  Values arguments;
  for (const ValueId id : graph.inputs()) {
    const bool marked = inputs[arguments.size()];
    ValueType type = graph.value(id).type;
    if (marked && type.shape)
      std::rotate(type.shape->begin(), type.shape->begin() + 2, type.shape->begin() + 3);
    const Value input = builder.input(graph.value(id).name, std::move(type));
    arguments.push_back(marked ? transpose(input, {1, 2, 0, 3}) : input);
  }
  const Values results = builder.inlineGraph(graph, arguments);
  std::vector<GraphOutput> named = graph.outputs();
  for (size_t i = 0; i < named.size(); ++i) {
    named[i].value = (outputs[i] ? transpose(results[i], {2, 0, 1, 3}) : results[i]).id();
  }
  return builder.build(std::move(named));
}

Tensor toLengthMajor(const Tensor& cache) {
  return transposeRows(cache, 2, {cache.dim(2), cache.dim(0), cache.dim(1), cache.dim(3)});
}

Tensor fromLengthMajor(const Tensor& cache) {
  return transposeRows(cache, 1, {cache.dim(1), cache.dim(2), cache.dim(0), cache.dim(3)});
}

}  // namespace heddle
