// Adding control-flow nodes from functions that build their bodies. A body may use any earlier
// value of the builder, and runs only when control reaches it.
//
// A node's operands end with the values that its bodies capture: for If, all after the condition;
// for the others, as many as the attribute `captures` says. Those are its bodies' last inputs too.
// The shapes inside a stored body are those that it was built with. Rules and kernels infer them
// again from the node's operands, which may since have become more or less definite.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/subgraph.h"

namespace heddle::ops {

/// The position of a Loop's first carried value. The node's operands start with the trip count and
/// the condition, and the body's with the iteration number and the condition.
inline constexpr size_t kFirstCarried = 2;

Values makeIf(Value condition, const std::function<Values()>& thenBranch,
              const std::function<Values()>& elseBranch);

/// ONNX's Loop. `tripCount` and `condition` may be omitted. The body takes the iteration number,
/// the condition and the carried values, and gives the condition, the carried values and any values
/// to stack. The results are the last carried values and the stacks.
///
/// The carried parameters have the types of `initial`. Where the body changes a shape, its nodes
/// are inferred again, so it should read sizes with dimOf rather than copy them from types.
Values makeLoop(Builder& builder, Value tripCount, Value condition, const Values& initial,
                const BodyFunction& body);

/// ONNX's Scan. The body takes the carried values and an item of each sequence, and gives the
/// carried values and any values to stack. `attributes` may hold Scan's axes and directions.
Values makeScan(const Values& initial, const Values& sequences, const BodyFunction& body,
                Attributes attributes = {});

/// ONNX's SequenceMap. The body takes an item of each operand that is a sequence, and the others
/// whole.
Values makeSequenceMap(const Values& operands, const BodyFunction& body);

/// Where the carried values stand among a body's parameters, and among its results.
struct Carried {
  size_t firstParameter = 0;
  size_t firstResult = 0;
  size_t count = 0;
};

/// Builds the body of a Loop or a Scan. That takes one call, unless the body relies on shapes (see
/// Builder::relyOnShapes) and changes a carried one. It is then called until its types hold for
/// every iteration.
Region loopRegion(Builder& builder, std::vector<ValueType> parameters, Carried carried,
                  const BodyFunction& body);

/// What the bodies of any of these nodes are given in every run of them, as specialize() takes it.
std::vector<ValueInfo> bodyArguments(const Node& node, std::vector<ValueInfo> operands);

/// The number of values that a Loop carries.
size_t carriedCount(const Attributes& attributes);

/// A body for these arguments of its first iteration, with carried types that hold in every one.
Graph fitBody(const Graph& stored, std::vector<ValueInfo> arguments, Carried carried);
/// The same for a Loop, from the operands of the node.
Graph fitLoopBody(const Attributes& attributes, std::span<const ValueInfo> operands);

}  // namespace heddle::ops
