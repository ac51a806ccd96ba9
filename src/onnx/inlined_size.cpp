#include "onnx/inlined_size.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace heddle::onnx {
namespace {

/// About what a graph spends on one name or attribute, besides its text.
constexpr uint64_t kEntryBytes = 64;

/// An upper bound on what a part of a model comes to.
struct InlinedSize {
  /// Adds so many copies of another part. Each sum is checked, so no product overflows.
  void add(const InlinedSize& part, uint64_t copies = 1) {
    nodes += part.nodes * copies;
    bytes += part.bytes * copies;
    references += part.references * copies;
    depth = std::max(depth, part.depth);
    if (nodes > kMaxNodes || bytes > kMaxInlinedBytes) {
      fail(ErrorCode::LimitExceeded, "with its functions inlined, the model has more than ",
           kMaxNodes, " nodes or ", kMaxInlinedBytes, " bytes of names and attributes");
    }
  }

  void addName(const std::string& name) { add({.bytes = kEntryBytes + name.size()}); }

  void addValue(const Attribute& value) {
    if (const auto* ints = value.as<Ints>()) add({.bytes = sizeof(int64_t)}, ints->size());
    if (const auto* reals = value.as<std::vector<double>>())
      add({.bytes = sizeof(double)}, reals->size());
    if (const auto* string = value.as<std::string>()) addName(*string);
    if (const auto* strings = value.as<std::vector<std::string>>()) {
      for (const std::string& string : *strings) addName(string);
    }
  }

  uint64_t nodes = 0;
  uint64_t bytes = 0;
  /// The places where an attribute of the enclosing function's caller goes.
  uint64_t references = 0;
  /// Of calls and subgraphs.
  int depth = 0;
};

void expectDepth(int depth) {
  if (depth > kMaxCallDepth) {
    fail(ErrorCode::LimitExceeded, "functions and subgraphs nest more than ", kMaxCallDepth,
         " deep, or a function calls itself");
  }
}

/// `level` counts the calls and subgraphs around a part, which bounds the recursion.
class InlinedSizes {
 public:
  InlinedSizes(const Model& model, const OpRegistry& customOps)
      : model_(model), customOps_(customOps) {}

  InlinedSize ofGraph(const GraphProto& graph, int level) {
    expectDepth(level);
    InlinedSize size;
    for (const ValueProto& input : graph.inputs) size.addName(input.name);
    for (const ValueProto& output : graph.outputs) size.addName(output.name);
    for (const Initializer& initializer : graph.initializers) size.addName(initializer.name);
    for (const NodeProto& node : graph.nodes) size.add(ofNode(node, level));
    expectDepth(size.depth++);
    return size;
  }

 private:
  struct Function {
    InlinedSize body;
    InlinedSize defaults;
  };

  InlinedSize ofNode(const NodeProto& node, int level) {
    InlinedSize size{.nodes = 1};
    for (const std::string& name : node.inputs) size.addName(name);
    for (const std::string& name : node.outputs) size.addName(name);
    const size_t nameLength = nameOf(node).size();
    size.add({.bytes = nameLength + node.op.size() + node.overload.size()});
    InlinedSize attributes = ofAttributes(node.attributes, level);
    size.add(attributes);
    const FunctionProto* proto = model_.functionFor(node, customOps_);
    if (proto == nullptr) return size;

    const auto& [body, defaults] = ofFunction(*proto, level);
    size.add({.bytes = defaults.bytes});
    // Each inlined node's name begins with this one's.
    size.add({.bytes = nameLength + 1}, body.nodes);
    size.add({.nodes = body.nodes, .bytes = body.bytes, .depth = body.depth});
    // Any reference may stand for any of the attributes.
    attributes.add(defaults);
    attributes.depth += body.depth;
    size.add(attributes, body.references);
    return size;
  }

  const Function& ofFunction(const FunctionProto& proto, int level) {
    if (const auto known = functions_.find(&proto); known != functions_.end()) return known->second;
    const Function function{ofGraph(proto.body, level + 1), ofAttributes(proto.defaults, level)};
    if (function.defaults.references > 0) {
      fail(ErrorCode::InvalidModel, "the default of a function's attribute refers to another");
    }
    return functions_[&proto] = function;
  }

  InlinedSize ofAttributes(const std::vector<AttributeProto>& attributes, int level) {
    InlinedSize size;
    for (const AttributeProto& attribute : attributes) {
      size.addName(attribute.name);
      if (!attribute.reference.empty())
        size.add({.bytes = attribute.reference.size(), .references = 1});
      if (attribute.plain) size.addValue(*attribute.plain);
      if (attribute.graph) size.add(ofGraph(*attribute.graph, level + 1));
    }
    return size;
  }

  const Model& model_;
  const OpRegistry& customOps_;
  std::map<const FunctionProto*, Function> functions_;
};

}  // namespace

void expectInlinable(const Model& model, const OpRegistry& customOps) {
  InlinedSizes(model, customOps).ofGraph(model.graph, 0);
}

}  // namespace heddle::onnx
