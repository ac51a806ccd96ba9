#include "api/cache_layout.h"

#include <algorithm>

#include "base/text.h"
#include "graph/expressions.h"

namespace heddle {
namespace {

/// Transposes a matrix whose elements are rows of the tensor's last axis, into memory that has
/// `spareBytes` more.
Tensor transposeRows(Tensor tensor, size_t firstColumnAxis, Shape shape, size_t spareBytes = 0) {
  if (!tensor.fetch()) failToWait();
  auto storage = std::make_shared<Storage>(tensor.bytes() + spareBytes);
  if (spareBytes > 0) storage->setFilled(tensor.bytes());
  Tensor result(tensor.dtype(), std::move(shape), std::move(storage));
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

const Port* presentOf(const Port& past, const std::vector<Port>& outputs) {
  const std::string_view name = past.name;
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    if (!name.starts_with(prefix)) continue;
    if (const Port* present = findPort(outputs, text("present", name.substr(prefix.size()))))
      return present;
  }
  return nullptr;
}

std::map<std::string, std::string> cacheLinks(const Graph& graph) {
  const std::vector<Port> outputs = outputPorts(graph);
  std::map<std::string, std::string> links;
  for (const Port& past : inputPorts(graph)) {
    const Port* present = presentOf(past, outputs);
    if (present != nullptr && past.type.isTensor() && present->type.isTensor() &&
        past.type.dtype == present->type.dtype) {
      links[past.name] = present->name;
    }
  }
  return links;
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
  // With room to grow, the run that is fed this copy need not make another.
  return transposeRows(cache, 2, {cache.dim(2), cache.dim(0), cache.dim(1), cache.dim(3)},
                       cache.bytes() / 8);
}

Tensor fromLengthMajor(const Tensor& cache) {
  return transposeRows(cache, 1, {cache.dim(1), cache.dim(2), cache.dim(0), cache.dim(3)});
}

}  // namespace heddle
