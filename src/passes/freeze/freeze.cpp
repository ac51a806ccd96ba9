#include "passes/freeze/freeze.h"

#include <algorithm>
#include <set>

#include "graph/op_def.h"
#include "passes/freeze/shared_weights.h"

namespace heddle {
namespace {

/// Rounds end when one changes nothing, which takes two or three. This only bounds the worst case.
constexpr int kMostRounds = 16;

size_t countNodes(const Graph& graph) {
  size_t count = 0;
  forEachGraph(graph, [&](const Graph& part) { count += part.nodes().size(); });
  return count;
}

/// Differs between two graphs whose operators or wiring differ, in all likelihood.
size_t fingerprint(const Graph& graph) {
  size_t hash = 0;
  const auto mix = [&](size_t word) { hash = hash * 1000003 + word; };
  forEachGraph(graph, [&](const Graph& part) {
    mix(part.values().size());
    mix(part.outputs().size());
    for (const Node& node : part.nodes()) {
      mix(std::hash<OpRef>()(node.op));
      for (const ValueId input : node.inputs)
        mix(input != kNoValue ? part.value(input).producer : 0);
    }
  });
  return hash;
}

void keepFirstOutputs(Graph& graph, size_t count) {
  std::vector<GraphOutput> outputs = graph.outputs();
  outputs.resize(count);
  graph.setOutputs(std::move(outputs));
}

/// A pass drops what no output needs. To keep such values, this makes them further outputs, after
/// the declared ones, until freezing ends.
void holdUnneededValues(Graph& graph, size_t declaredOutputs) {
  keepFirstOutputs(graph, declaredOutputs);
  const Uses uses(graph);
  std::vector<GraphOutput> outputs = graph.outputs();
  for (ValueId id = 0; id < graph.values().size(); ++id) {
    const Node* producer = graph.producer(id);
    const auto isUnread = [&](ValueId value) {
      return uses.readers(value).empty() && !uses.isOutput(value);
    };
    if (producer != nullptr
            ? id == producer->output() && std::ranges::all_of(producer->outputs, isUnread)
            : isUnread(id)) {
      outputs.push_back({"", id});
    }
  }
  graph.setOutputs(std::move(outputs));
}

Graph foldWithoutCopies(Graph graph, const Evaluator& evaluate) {
  const NodeNames copiers = nodesThatCopyWeights(graph);
  return foldConstants(std::move(graph), evaluate,
                       [&](const Node& node) { return !copiers.contains(node.name); });
}

Graph fuse(Graph graph, const FreezeOptions& options, const Evaluator& evaluate) {
  const NodeNames written = constantNodes(graph);
  graph = recognizeFusedOps(simplify(mergeAdapters(std::move(graph))),
                            {.attention = true, .activations = options.dispatchBound});
  graph = formGemms(foldAffineIntoWeights(joinAffineChains(std::move(graph))));
  // Fusing adds arithmetic on weights, which is folded here. The constant arithmetic that the
  // author wrote is folded only by the option foldConstants.
  return foldConstants(std::move(graph), evaluate, [&](const Node& node) {
    return !written.contains(node.name) && !hasSubgraph(node);
  });
}

}  // namespace

Graph describedLike(const Graph& source, Graph graph) {
  for (const GraphOutput& output : source.outputs()) {
    if (const std::optional<Dims> shape = source.describedType(output).shape)
      graph.declareShape(output.name, *shape);
  }
  graph.setMetadata(source.metadata());
  return graph;
}

Frozen freeze(const Graph& graph, const FreezeOptions& options, const Evaluator& evaluate) {
  Frozen frozen{graph, {.nodesBefore = graph.nodes().size(), .bytesBefore = weightBytesOf(graph)}};
  Graph& result = frozen.graph;
  FreezeStats& stats = frozen.stats;
  const auto apply = [&](size_t& saved, Pass pass) {
    const size_t before = countNodes(result);
    result = applyEverywhere(std::move(result), pass);
    saved += before - std::min(before, countNodes(result));
  };
  const auto prune = [&](size_t& saved) {
    const size_t before = countNodes(result);
    result = result.extract(result.inputs(), result.outputs());
    saved += before - countNodes(result);
  };

  if (options.removeDeadCode) {
    prune(stats.deadNodesRemoved);
  } else {
    holdUnneededValues(result, graph.outputs().size());
  }
  if (options.removeTrainingOps) {
    stats.trainingOpsRemoved += result.assignments().size();
    result.dropAssignments();
    prune(stats.trainingOpsRemoved);
    result = applyEverywhere(std::move(result), [&](Graph part) {
      return removeTrainingOps(std::move(part), stats.trainingOpsRemoved);
    });
  }
  for (int round = 0; round < kMostRounds; ++round) {
    const size_t before = fingerprint(result);
    if (options.foldConstants) {
      apply(stats.constantsFolded,
            [&](Graph part) { return foldWithoutCopies(std::move(part), evaluate); });
    }
    if (options.removeDeadCode) {
      apply(stats.deadNodesRemoved,
            [](Graph part) { return mergeDuplicates(dropUnreadResults(std::move(part))); });
    }
    if (options.fuse) {
      apply(stats.opsFused, [&](Graph part) { return fuse(std::move(part), options, evaluate); });
    }
    // A held node may have given way to its operand, which as an output would hinder fusions.
    if (!options.removeDeadCode) holdUnneededValues(result, graph.outputs().size());
    if (fingerprint(result) == before) break;
  }

  keepFirstOutputs(result, graph.outputs().size());
  result = describedLike(graph, std::move(result));
  stats.nodesAfter = result.nodes().size();
  stats.bytesAfter = weightBytesOf(result);
  return frozen;
}

void forEachGraph(const Graph& graph, FunctionRef<void(const Graph&)> visit) {
  visit(graph);
  for (const Node& node : graph.nodes()) {
    for (const Graph* body : subgraphsOf(node)) forEachGraph(*body, visit);
  }
}

size_t weightBytesOf(const Graph& graph) {
  std::set<const void*> counted;
  size_t bytes = 0;
  forEachGraph(graph, [&](const Graph& part) {
    for (const ValueInfo& value : part.values()) {
      const Tensor& tensor = value.variable ? value.variable->value() : value.constant;
      if (counted.insert(tensor.data()).second) bytes += tensor.bytes();
    }
  });
  return bytes;
}

}  // namespace heddle
