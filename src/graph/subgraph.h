// Making the graphs that control-flow nodes hold.
//
// A body is built in the same builder as everything else, so it uses outer values as it uses its
// own. Afterwards its nodes are copied out into a self-contained Graph, whose last inputs are the
// outer values that it captured. The originals stay behind, unread.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/builder.h"

namespace heddle {

/// Whether an error says that operands do not fit an operator, which is harmless in a body that
/// never runs.
inline bool isAboutOperands(const Error& error) {
  return error.code() == ErrorCode::ShapeMismatch || error.code() == ErrorCode::InvalidArgument;
}

/// Builds a body's results from its parameters.
using BodyFunction = std::function<Values(const Values& parameters)>;

/// The values that were added to a builder for one body.
struct Region {
  /// Calls `body` with a placeholder for each type.
  Region(Builder& builder, const std::vector<ValueType>& parameterTypes, const BodyFunction& body);

  /// Values from this one on belong to the region.
  ValueId first;
  Values parameters;
  Values results;
};

struct Closure {
  /// One for each region. Each takes its parameters, and then all the captures.
  std::vector<Graph> graphs;
  Values captures;
};

Closure closeRegions(Builder& builder, std::span<const Region> regions);

/// For a node with one body: adds its captures to `operands`, and sets the attributes `body` and
/// `captures`. Returns the number of the body's results.
size_t attachBody(Builder& builder, const Region& body, Values& operands, Attributes& attributes);

/// A body for other inputs: each takes the type of its entry in `arguments`, and an entry that is a
/// constant replaces the input's uses. The inputs keep their number and order.
Graph specialize(const Graph& body, std::span<const ValueInfo> arguments);

}  // namespace heddle
