#include "graph/subgraph.h"

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_set>

#include "base/finally.h"
#include "base/limits.h"
#include "graph/copier.h"
#include "graph/nesting.h"

namespace heddle {
namespace {

/// Constants up to this size, such as axes and shapes, are copied into a body so that inference can
/// read them. Weights and variables are captured, even those that a body declares, and so
/// stay one value however many bodies use them. So are outer floats of any size, since a gradient
/// may be wanted for them.
constexpr size_t kMaxCopiedBytes = 256;

void findCaptures(const Graph& graph, const Region& region, std::set<ValueId>& captures) {
  std::unordered_set<ValueId> seen;
  std::vector<ValueId> pending;
  for (const Value result : region.results) pending.push_back(result.id());
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == kNoValue || !seen.insert(id).second) continue;
    const ValueInfo& value = graph.value(id);
    const Node* node = graph.producer(id);
    // A node that has been superseded has results that are younger than itself.
    const bool isOuter = (node != nullptr ? std::ranges::min(node->outputs) : id) < region.first;
    const bool isWeight = value.isConstant() && (value.constant.bytes() > kMaxCopiedBytes ||
                                                 (isOuter && isFloat(value.type.dtype)));
    if (value.variable || (value.isConstant() ? isWeight : isOuter)) {
      captures.insert(id);
    } else if (node != nullptr) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
  }
}

}  // namespace

Region::Region(Builder& builder, const std::vector<ValueType>& parameterTypes,
               const BodyFunction& body)
    : first(static_cast<ValueId>(builder.graph().values().size())) {
  if (builder.bodyDepth_ == kMaxBodyDepth) failForBodyDepth();
  // Leaving must not fail, so there is room for the range of every body that is open.
  const size_t ranges = builder.bodies_.size() + static_cast<size_t>(builder.bodyDepth_) + 1;
  builder.bodies_.reserve(std::bit_ceil(ranges));
  std::string name = builder.nodeName();
  ++builder.bodyDepth_;
  const Finally leave([&] {
    --builder.bodyDepth_;
    builder.bodies_.emplace_back(first, builder.graph().values().size());
    builder.setNodeName(std::move(name));
  });
  for (const ValueType& type : parameterTypes) parameters.push_back(builder.placeholder(type));
  results = body(parameters);
  for (const Value result : results) {
    if (!result || &result.builder() != &builder) {
      fail(ErrorCode::InvalidArgument, "a body must give values of the builder that it is part of");
    }
  }
}

Closure closeRegions(Builder& builder, std::span<const Region> regions) {
  std::set<ValueId> captured;
  for (const Region& region : regions) {
    if (region.results.empty()) fail(ErrorCode::InvalidArgument, "a body must give a value");
    findCaptures(builder.graph(), region, captured);
  }
  Closure closure;
  for (const ValueId id : captured) closure.captures.emplace_back(builder, id);

  for (const Region& region : regions) {
    Builder inner(builder.registry());
    inner.deferShapeErrors(true);
    GraphCopier copier(builder.graph(), inner);
    InputTypeMaker inputType;
    for (const Values* inputs : {&region.parameters, &std::as_const(closure.captures)}) {
      for (const Value input : *inputs)
        copier.bind(input.id(), inner.input("", inputType(input.type())));
    }
    Values outputs;
    for (const Value result : region.results) outputs.push_back(copier.copy(result.id()));
    closure.graphs.push_back(inner.build(outputs));
  }
  return closure;
}

size_t attachBody(Builder& builder, const Region& body, Values& operands, Attributes& attributes) {
  Closure closure = closeRegions(builder, {&body, 1});
  operands.insert(operands.end(), closure.captures.begin(), closure.captures.end());
  attributes.set("body", std::make_shared<const Graph>(std::move(closure.graphs[0])));
  attributes.set("captures", closure.captures.size());
  return body.results.size();
}

Graph specialize(const Graph& body, std::span<const ValueInfo> arguments) {
  Builder builder(*body.registry());
  builder.deferShapeErrors(true);
  InputTypeMaker inputType;
  Values inputs;
  for (const ValueInfo& argument : arguments) {
    const Value input = builder.input("", inputType(argument.type));
    inputs.push_back(argument.isConstant() ? builder.constant(argument.constant) : input);
  }
  return builder.build(builder.inlineGraph(body, inputs));
}

}  // namespace heddle
