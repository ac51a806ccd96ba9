// What names mean while a model is imported: those of values, and of a function's attributes.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"
#include "onnx/model.h"

namespace heddle::onnx {

struct Scope;

/// An attribute's value, and the scope where it was written, whose names a graph in it may use.
struct BoundAttribute {
  const AttributeProto* proto;
  const Scope* scope;
};
using BoundAttributes = std::map<std::string_view, BoundAttribute>;

/// The model's own graph or one call of a function, with the subgraphs in it.
struct Invocation {
  int64_t opset = 0;
  /// The name of the node that calls the function; empty for the model.
  std::string caller;
  BoundAttributes arguments;
};

/// The names of one graph. Those that it lacks are looked up in the graphs around it.
struct Scope {
  /// Fails if nothing defines the name.
  Value lookUp(const std::string& name) const;
  /// Resolves the references among a node's attributes. One to an attribute that the function's
  /// caller did not give leaves nothing.
  BoundAttributes bind(const std::vector<AttributeProto>& attributes) const;

  const Invocation& invocation;
  /// Null for the model's own graph and for a function's.
  const Scope* outer = nullptr;
  bool inLoop = false;
  /// An omitted value is an argument that a function was not given.
  std::unordered_map<std::string_view, Value> values;
};

}  // namespace heddle::onnx
