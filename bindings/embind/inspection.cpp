// Looking inside graphs as they are compiled and run. Where results are data, they replace the
// feeds in the parcel.

#include <cmath>
#include <functional>
#include <map>

#include "api/evaluate.h"
#include "api/profiler.h"
#include "boundary.h"
#include "cpu/backend.h"
#include "graph/builder.h"
#include "graph_handle.h"
#include "parcel.h"

namespace heddle::js {
namespace {

void builderEvaluate(const Builder& builder, const val& ids, const val& fed, Parcel& parcel) {
  ValueFeeds feeds;
  size_t next = 0;
  for (const val& id : itemsOf(fed)) feeds[id.as<ValueId>()] = parcel.data[next++];
  std::vector<ValueId> values;
  for (const val& id : itemsOf(ids)) values.push_back(id.as<ValueId>());
  parcel.data = evaluate(builder.graph(), values, std::move(feeds));
}

/// What the nodes demand of the inputs' sizes, given a shape for each input. Each condition gives
/// three numbers: its kind, and its two sides, which are NaN where these shapes do not settle them.
val graphSizeConditions(const GraphHandle& handle, const val& shapes) {
  const Graph& graph = *handle.graph;
  std::map<SymbolId, int64_t> sizes;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    size_t axis = 0;
    for (const Dim& dim : graph.value(graph.inputs()[i]).type.dims()) {
      const auto size = static_cast<int64_t>(shapes[i][axis++].as<double>());
      if (const std::optional<SymbolId> symbol = dim.asSymbol()) sizes[*symbol] = size;
    }
  }
  const auto sideOf = [&](const Dim& dim) {
    try {
      return static_cast<double>(dim.evaluate([&](SymbolId symbol) {
        if (!sizes.contains(symbol)) fail(ErrorCode::InvalidArgument, "no input has this size");
        return sizes[symbol];
      }));
    } catch (const Error&) {
      return std::nan("");
    }
  };
  std::vector<double> numbers;
  for (const Node& node : graph.nodes()) {
    for (const auto& [kind, a, b] : node.conditions) {
      numbers.insert(numbers.end(), {static_cast<double>(kind), sideOf(a), sideOf(b)});
    }
  }
  return arrayOf(numbers, std::identity());
}

/// Gives the names of the results.
val sessionInspect(const Session& session, const val& feeds, Parcel& parcel) {
  const auto values = session.inspect(namedData(feeds, parcel));
  parcel.data.clear();
  return arrayOf(values, [&](const auto& value) {
    parcel.data.push_back(value.second);
    return value.first;
  });
}

/// The session must outlive it.
std::unique_ptr<Profiler> profilerCreate(Session& session, const val& feeds, const Parcel& parcel) {
  return std::make_unique<Profiler>(session, namedData(feeds, parcel));
}

/// Gives the steps once the run is done.
val profilerResume(Profiler& profiler) {
  if (profiler.resume() != Status::Done) return val::undefined();
  return arrayOf(profiler.steps(), [](const TimedStep& step) {
    val description = val::object();
    description.set("name", step.name);
    description.set("op", step.op);
    description.set("device", std::string(step.onGpu ? "webgpu" : "cpu"));
    description.set("ms", step.milliseconds);
    return description;
  });
}

val describeSteps(const Plan& plan) {
  return arrayOf(plan.steps, [&](const Step& step) {
    const Node& node = step.node;
    val description = val::object();
    description.set("name", node.name);
    description.set("op", node.op->name);
    description.set("results",
                    arrayOf(node.outputs, [&](ValueId id) { return text(plan.values[id].type); }));
    description.set("view", !step.kernel);
    description.set("deferred", node.resolution == Resolution::Deferred);
    val bodies = val::object();
    for (const auto& [name, body] : step.bodies)
      bodies.set(std::string(name), describeSteps(*body));
    description.set("bodies", bodies);
    return description;
  });
}

/// Compiles the graph as a session on the CPU does by default, and leaves it empty.
val graphPlan(GraphHandle& handle) {
  const auto report = std::make_shared<NearMisses>();
  val description = val::object();
  description.set("steps",
                  describeSteps(*compile(std::move(*handle.graph),
                                         {.backend = cpuBackend(), .nearMisses = report})));
  description.set("nearMisses", arrayOf(*report, [](const NearMiss& miss) {
                    return arrayOf({std::string(miss.rule), miss.reason, miss.node});
                  }));
  return description;
}

}  // namespace

EMSCRIPTEN_BINDINGS(inspection) {
  expose<builderEvaluate>("builderEvaluate");
  expose<graphSizeConditions>("graphSizeConditions");
  expose<sessionInspect>("sessionInspect");
  emscripten::class_<Profiler>("Profiler");
  expose<profilerCreate>("profilerCreate");
  expose<profilerResume>("profilerResume");
  expose<graphPlan>("graphPlan");
}

}  // namespace heddle::js
