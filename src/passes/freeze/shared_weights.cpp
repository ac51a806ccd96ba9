#include "passes/freeze/shared_weights.h"

#include <algorithm>
#include <vector>

namespace heddle {
namespace {

/// A copy of up to this many bytes is not worth a node.
constexpr double kSlightCopyBytes = 4096;

/// For each value, whether it follows from constants alone.
std::vector<bool> knownValues(const Graph& graph) {
  std::vector<bool> known(graph.values().size());
  for (ValueId id = 0; id < known.size(); ++id) {
    const ValueInfo& value = graph.value(id);
    const Node* node = graph.producer(id);
    known[id] = value.isConstant() || value.contents ||
                (node != nullptr && std::ranges::all_of(node->inputs, [&](ValueId input) {
                   return input == kNoValue || known[input];
                 }));
  }
  return known;
}

}  // namespace

NodeNames constantNodes(const Graph& graph) {
  const std::vector<bool> known = knownValues(graph);
  NodeNames names;
  for (const Node& node : graph.nodes()) {
    if (known[node.output()]) names.insert(node.name);
  }
  return names;
}

NodeNames nodesThatCopyWeights(const Graph& graph) {
  const std::vector<bool> known = knownValues(graph);
  const Uses uses(graph);
  NodeNames names;
  for (ValueId id = 0; id < known.size(); ++id) {
    const double bytes = graph.value(id).type.leastBytes();
    if (!known[id] || bytes <= kSlightCopyBytes) continue;

    bool stays = uses.isOutput(id);
    double copiedBytes = 0;
    NodeNames copiers;
    for (const NodeId reader : uses.readers(id)) {
      const Node& node = graph.node(reader);
      double results = 0;
      for (const ValueId output : node.outputs) results += graph.value(output).type.leastBytes();
      if (node.is("Cast") && results > bytes && isHalfFloat(graph.value(id).type.dtype))
        names.insert(node.name);
      if (!known[node.output()]) {
        stays = true;
      } else if (results > kSlightCopyBytes && copiers.insert(node.name).second) {
        copiedBytes += results;
      }
    }
    // Readers that each take a part of the weight, as Slices may, replace it at no cost.
    if (stays || (copiers.size() > 1 && copiedBytes > bytes)) names.merge(copiers);
  }
  return names;
}

}  // namespace heddle
