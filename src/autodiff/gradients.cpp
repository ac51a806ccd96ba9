#include "autodiff/gradients.h"

#include <map>

#include "autodiff/shapes.h"
#include "autodiff/sweep.h"
#include "graph/copier.h"
#include "graph/expressions.h"
#include "graph/subgraph.h"

namespace heddle {
namespace {

using namespace autodiff;

void expectFloats(Value value, const char* role) {
  if (isDifferentiable(value.type())) return;
  fail(ErrorCode::InvalidArgument, role, " must be a tensor of floats, but \"", value.info().name,
       "\" is ", value.type());
}

Value seedFor(Value y, Value seed) {
  if (!seed) return filledLike(y, 1);
  if (!seed.type().isTensor() || seed.dtype() != y.dtype()) {
    fail(ErrorCode::InvalidArgument, "the seed is ", seed.type(), ", but y is ", y.type());
  }
  if (seed.type().shape && y.type().shape) {
    if (seed.shape() == y.shape()) return seed;
    OpCall({}, {}, 0).expectBroadcastsTo(seed.shape(), y.shape());
  }
  return reshapeLike(expand(seed, {sizesOf(y)}), y);
}

Values sweepFrom(Value y, const Values& wrt, Value seed) {
  Builder& builder = y.builder();
  // A graph that is inlined reads its variables through values of its own.
  std::multimap<VariableRef, Value> reads;
  for (ValueId id = 0; id < builder.graph().values().size(); ++id) {
    const Value value(builder, id);
    if (value.info().variable) reads.emplace(value.info().variable, value);
  }
  const auto readsOf = [&](Value value) {
    if (!value.info().variable) return Values{value};
    Values all;
    for (auto [read, end] = reads.equal_range(value.info().variable); read != end; ++read) {
      all.push_back(read->second);
    }
    return all;
  };

  Values sources;
  for (const Value value : wrt) {
    for (const Value read : readsOf(value)) sources.push_back(read);
  }
  Sweep sweep(builder, sources);
  sweep.run({y}, {seedFor(y, seed)});
  Values results;
  for (const Value value : wrt) {
    Value sum;
    for (const Value read : readsOf(value)) sum = plus(sum, sweep.gradientOf(read));
    results.push_back(sum);
  }
  return results;
}

}  // namespace

Values reachedGradients(Value y, const Values& wrt, Value seed) try {
  expectFloats(y, "y");
  for (const Value value : wrt) expectFloats(value, "each of wrt");

  // Rules add nodes that may go unused, and a sweep may fail half-way. So the sweep works in a
  // region that belongs to no graph, and only the nodes that the results need are copied out.
  Builder& builder = y.builder();
  const Graph& graph = builder.graph();
  const size_t forwardNodes = graph.nodes().size();
  Values results;
  const Region region(builder, {}, [&](const Values&) {
    results = sweepFrom(y, wrt, seed);
    return Values();
  });
  GraphCopier copier(graph, builder);
  const auto isForward = [&](Value v) {
    return v.id() < region.first || v.info().producer < forwardNodes;
  };
  for (const Value value : frontierOf(results, isForward)) copier.bind(value.id(), value);
  for (Value& result : results) {
    if (result) result = copier.copy(result.id());
  }
  builder.relyOnShapes();
  return results;
} catch (const Error& error) {
  fail(error.code(), "gradients: ", error.what());
}

Values gradients(Value y, const Values& wrt, Value seed) {
  Values results = reachedGradients(y, wrt, seed);
  for (size_t i = 0; i < wrt.size(); ++i) {
    if (!results[i]) results[i] = filledLike(wrt[i], 0);
  }
  return results;
}

}  // namespace heddle
