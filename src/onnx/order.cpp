#include "onnx/order.h"

#include <set>
#include <string_view>
#include <unordered_map>

#include "base/error.h"

namespace heddle::onnx {
namespace {

/// For each node, the nodes whose results it reads.
using Dependencies = std::vector<std::vector<size_t>>;

Dependencies resolveNames(GraphProto& graph) {
  constexpr size_t kGiven = SIZE_MAX;
  std::unordered_map<std::string_view, size_t> producers;
  for (const ValueProto& input : graph.inputs) producers[input.name] = kGiven;
  for (const Initializer& initializer : graph.initializers) producers[initializer.name] = kGiven;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) {
        fail(ErrorCode::InvalidModel, graph.nodes[i], " defines \"", name, "\" a second time");
      }
    }
  }

  std::set<std::string> outerNames;
  const auto read = [&](const std::string& name, std::vector<size_t>& needs) {
    if (name.empty()) return;
    const auto found = producers.find(name);
    if (found == producers.end()) {
      outerNames.insert(name);
    } else if (found->second != kGiven) {
      needs.push_back(found->second);
    }
  };
  Dependencies dependencies;
  for (const NodeProto& node : graph.nodes) {
    std::vector<size_t>& needs = dependencies.emplace_back();
    for (const std::string& name : node.inputs) read(name, needs);
    for (const AttributeProto& attribute : node.attributes) {
      if (!attribute.graph) continue;
      for (const std::string& name : attribute.graph->outerNames) read(name, needs);
    }
  }
  for (const ValueProto& output : graph.outputs) {
    if (!producers.contains(output.name)) outerNames.insert(output.name);
  }
  graph.outerNames.assign(outerNames.begin(), outerNames.end());
  return dependencies;
}

}  // namespace

void orderNodes(GraphProto& graph) {
  Dependencies pending = resolveNames(graph);

  // Depth first, with the path on the heap: a chain may be as long as the graph.
  enum class State : uint8_t { Unseen, OnPath, Placed };
  std::vector<State> states(graph.nodes.size(), State::Unseen);
  std::vector<size_t> path;
  const auto enter = [&](size_t node) {
    if (states[node] == State::OnPath) {
      fail(ErrorCode::InvalidModel, "the graph has a cycle through ", graph.nodes[node]);
    }
    if (states[node] == State::Placed) return;
    states[node] = State::OnPath;
    path.push_back(node);
  };

  std::vector<NodeProto> ordered;
  ordered.reserve(graph.nodes.size());
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      const size_t node = path.back();
      if (pending[node].empty()) {
        states[node] = State::Placed;
        ordered.push_back(std::move(graph.nodes[node]));
        path.pop_back();
      } else {
        enter(pending[node].back());
        pending[node].pop_back();
      }
    }
  }
  graph.nodes = std::move(ordered);
}

}  // namespace heddle::onnx
