// JavaScript's share of a graph.
#pragma once

#include <memory>

#include "boundary.h"
#include "graph/graph.h"
#include "parcel.h"

namespace heddle::js {

struct GraphHandle {
  explicit GraphHandle(Graph built) : graph(std::make_shared<Graph>(std::move(built))) {}

  /// Changes only when a packed session consumes a graph that nobody else has seen.
  std::shared_ptr<Graph> graph;
};

/// A tensor is put in `tensors` and described by its place there; a subgraph, by its nodes.
val describeAttribute(const Attribute& attribute, Parcel& tensors);

/// An object with these five properties.
val describeNode(const std::string& name, const std::string& op, const val& inputs,
                 const val& outputs, const val& attributes);

/// An object of the attributes, each as describeAttribute gives it.
val describeAttributes(const Attributes& attributes, Parcel& tensors);

}  // namespace heddle::js
