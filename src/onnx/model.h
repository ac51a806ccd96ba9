// An ONNX model as its file states it, less the weights: a tensor is only a place in a file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/attributes.h"
#include "graph/op_def.h"
#include "graph/value_type.h"
#include "onnx/wire.h"

namespace heddle::onnx {

struct TensorProto {
  std::string name;
  int64_t dtype = 0;
  Shape shape;
  /// The whole message, from which typed fields are read when the elements are wanted.
  Range message;
  /// The external file that holds the elements; empty for the model's own.
  std::string file;
  /// Where the elements' bytes start, unless they are in a typed field, and their length if stated.
  std::optional<uint64_t> offset;
  std::optional<uint64_t> length;

  /// A sparse tensor's shape is that of its values. These are their positions, and in what.
  std::unique_ptr<TensorProto> indices;
  Shape denseShape;
};

/// A position in Model::tensors.
using TensorId = size_t;

/// A graph's input or output.
struct ValueProto {
  std::string name;
  /// Its dtype is undefined if the type is missing, or is one that Heddle lacks. A dimension that
  /// is no constant is a symbol with its name, if it has one.
  ValueType type;
};

struct GraphProto;

/// It is a reference or has one kind of value; none for a kind that no operator takes.
struct AttributeProto {
  std::string name;
  /// In a function, the name of the caller's attribute that this one stands for.
  std::string reference;
  std::optional<Attribute> plain;
  std::optional<TensorId> tensor;
  std::unique_ptr<GraphProto> graph;
  std::unique_ptr<ValueType> type;
};

struct NodeProto {
  std::string name;
  /// Empty for the default domain.
  std::string domain;
  /// "Conv", or with its domain, "com.microsoft.Attention".
  std::string op;
  std::string overload;
  /// An empty name is an omitted operand or result.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<AttributeProto> attributes;
  /// Whether its metadata has the key ops::kOnlyInTraining, whose node is written as an Identity.
  bool isOnlyInTraining = false;
};

/// Its own name, or else that of its first result or of its operator.
const std::string& nameOf(const NodeProto& node);

/// Prints `Conv node "stem"`.
void appendText(std::string& out, const NodeProto& node);

struct Initializer {
  std::string name;
  TensorId tensor;
};

struct GraphProto {
  /// Each comes after those whose results it, or a subgraph of it, reads.
  std::vector<NodeProto> nodes;
  std::vector<Initializer> initializers;
  /// Without those that an initializer supplies.
  std::vector<ValueProto> inputs;
  std::vector<ValueProto> outputs;
  /// The names that the graph reads and does not define.
  std::vector<std::string> outerNames;
};

struct FunctionProto {
  GraphProto body;
  std::vector<AttributeProto> defaults;
  /// The version of the default domain, or 0 if the function imports none.
  int64_t opset = 0;
};

struct Model {
  /// The function that a node calls, or null. A custom operator of its name wins over it.
  const FunctionProto* functionFor(const NodeProto& node, const OpRegistry& customOps) const;

  GraphProto graph;
  Metadata metadata;
  /// The version of the default domain, or 0 if the model imports none.
  int64_t opset = 0;
  /// The version of ai.onnx.ml, or 0 if the model states none.
  int64_t mlOpset = 0;
  /// By operator and overload.
  std::map<std::pair<std::string, std::string>, FunctionProto> functions;
  /// The initializers and the tensors in attributes, of all graphs and functions.
  std::vector<TensorProto> tensors;
  /// The files that hold external data, once each. They are relative to the model's folder and
  /// never leave it, with "/" between their parts and no leading "./".
  std::vector<std::string> externalFiles;
};

}  // namespace heddle::onnx
