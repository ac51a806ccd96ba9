// What modules and trainers need beyond the builder: seeds, keys, parts of graphs, and caches.

#include <memory>
#include <string>

#include "api/cache_layout.h"
#include "base/error.h"
#include "boundary.h"
#include "cpu/ops/random.h"
#include "graph_handle.h"
#include "passes/prepare/key_random_ops.h"

namespace heddle::js {
namespace {

void seedRandomOps(double seed) {
  cpu::seedRandomOps(static_cast<uint64_t>(static_cast<int64_t>(seed)));
}

bool graphDraws(const GraphHandle& handle) { return drawsRandomNumbers(*handle.graph); }

std::unique_ptr<GraphHandle> graphKeyRandomOps(const GraphHandle& handle, const std::string& key) {
  return std::make_unique<GraphHandle>(keyRandomOps(*handle.graph, key));
}

/// The graph of one named value, with only the inputs that it needs.
std::unique_ptr<GraphHandle> graphWithOutput(const GraphHandle& handle, const std::string& name) {
  const Graph& graph = *handle.graph;
  const std::vector<GraphOutput> outputs{{name, graph.find(name)}};
  if (outputs[0].value == kNoValue) {
    fail(ErrorCode::InvalidArgument, "the graph has no value named \"", name, "\"");
  }
  return std::make_unique<GraphHandle>(graph.extract(graph.inputsNeededFor(outputs), outputs));
}

/// For each input, the position of the output that makes it a decoder's cache, or -1.
val graphPresents(const GraphHandle& handle) {
  const std::vector<Port> outputs = outputPorts(*handle.graph);
  return arrayOf(inputPorts(*handle.graph), [&](const Port& input) {
    const Port* present = presentOf(input, outputs);
    return present != nullptr ? static_cast<int>(present - outputs.data()) : -1;
  });
}

}  // namespace

EMSCRIPTEN_BINDINGS(training) {
  expose<seedRandomOps>("seedRandomOps");
  expose<graphPresents>("graphPresents");
  expose<graphDraws>("graphDraws");
  expose<graphKeyRandomOps>("graphKeyRandomOps");
  expose<graphWithOutput>("graphWithOutput");
}

}  // namespace heddle::js
