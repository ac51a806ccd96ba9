#include "onnx/writer.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "graph/signature.h"
#include "onnx/message.h"
#include "onnx/opsets.h"
#include "onnx/standardize.h"
#include "ops/control/control_flow.h"
#include "ops/nn/only_in_training.h"

namespace heddle::onnx {
namespace {

using Names = std::vector<std::string>;

/// How many of a node's last operands are outer values that its subgraphs use.
size_t captureCount(const Node& node) {
  if (node.is("If")) return node.inputs.size() - 1;
  return node.attributes.has("captures") ? static_cast<size_t>(node.attributes.integer("captures"))
                                         : 0;
}

/// A Loop that never runs passes an optional on, but ONNX types its results by the body's alone.
ValueType outputType(const Graph& graph, const GraphOutput& output) {
  ValueType type = graph.describedType(output);
  const Node* loop = graph.producer(output.value);
  if (type.optional && loop != nullptr && loop->is("Loop")) {
    const Graph& body = *loop->attributes.graph("body");
    const auto index = std::ranges::find(loop->outputs, output.value) - loop->outputs.begin();
    type.optional = body.value(body.outputs()[static_cast<size_t>(index) + 1].value).type.optional;
  }
  return type;
}

/// A subgraph with shapes that hold whenever it runs, which those that it was built with need not.
Graph fitted(const Graph& subgraph, const Graph& outer, const Node& owner) {
  std::vector<ValueInfo> operands;
  for (const ValueId id : owner.inputs)
    operands.push_back(id != kNoValue ? outer.value(id) : ValueInfo());
  return specialize(subgraph, ops::bodyArguments(owner, std::move(operands)));
}

/// ONNX Runtime wants the shapes of a Scan's results, and has nothing else to go by for what a Loop
/// stacks when there is no iteration.
bool needsShape(const Node& owner, size_t output) {
  return owner.is("Scan") || (owner.is("Loop") && output > ops::carriedCount(owner.attributes));
}

/// A graph has every result up to the last that a model asked for, including those that the model
/// skipped. Runtimes do not compute some of those, such as SkipLayerNormalization's mean.
bool isSkipped(const Graph& graph, const Uses& uses, const Node& node, size_t result) {
  const auto isWanted = [&](ValueId id) {
    return !graph.value(id).name.empty() || uses.isOutput(id) || !uses.readers(id).empty();
  };
  const std::vector<OperandSpec>& specs = node.op->parsed().outputs();
  return !domainOf(*node.op).empty() && result < specs.size() && specs[result].optional &&
         !isWanted(node.outputs[result]) && isWanted(node.outputs.back());
}

Message entryMessage(std::string_view key, std::string_view value) {
  return Message().string(entry_field::kKey, key).string(entry_field::kValue, value);
}

Message tensorMessage(const Tensor& tensor) {
  Message message;
  for (const int64_t size : tensor.shape()) message.integer(tensor_field::kDims, size);
  message.integer(tensor_field::kDType, static_cast<int64_t>(tensor.dtype()));
  if (tensor.dtype() != DType::String) return message.elements(tensor_field::kRaw, tensor);
  for (size_t i = 0; i < tensor.size(); ++i)
    message.string(tensor_field::kStrings, tensor.stringAt(i));
  return message;
}

Message typeMessage(const ValueType& type) {
  Message tensor;
  tensor.integer(type_field::kElement, static_cast<int64_t>(type.dtype));
  if (type.shape) {
    Message shape;
    for (const Dim& dim : *type.shape) {
      Message dimension;
      if (dim.isConstant()) dimension.integer(shape_field::kSize, dim.value());
      if (!dim.name().empty()) dimension.string(shape_field::kName, dim.name());
      shape.message(shape_field::kDimension, dimension);
    }
    tensor.message(type_field::kShape, shape);
  }
  Message message = Message().message(type_field::kTensor, tensor);
  const auto wrap = [&](Tag container) {
    message = Message().message(container, Message().message(type_field::kElement, message));
  };
  if (type.isMap()) {
    message = Message().message(type_field::kMap,
                                Message()
                                    .integer(map_field::kKey, static_cast<int64_t>(type.key))
                                    .message(map_field::kValue, message));
  }
  if (type.sequence) wrap(type_field::kSequence);
  if (type.optional) wrap(type_field::kOptional);
  return message;
}

Message valueMessage(const std::string& name, const ValueType& type) {
  return Message().string(value_field::kName, name).message(value_field::kType, typeMessage(type));
}

Message attributeMessage(std::string_view name, AttributeType type) {
  return Message()
      .string(attribute_field::kName, name)
      .integer(attribute_field::kType, static_cast<int64_t>(type));
}

/// For every kind but a graph.
Message attributeMessage(std::string_view name, const Attribute& attribute) {
  using namespace attribute_field;
  using enum AttributeType;
  // In the order of AttributeKind.
  constexpr std::array kTypes{Int, Float, String, Ints, Floats, Strings, Tensor};
  Message message = attributeMessage(name, kTypes.at(static_cast<size_t>(attribute.kind())));
  if (const auto* value = attribute.as<int64_t>()) message.integer(kInt, *value);
  if (const auto* value = attribute.as<double>()) message.real(kFloat, static_cast<float>(*value));
  if (const auto* value = attribute.as<std::string>()) message.string(kString, *value);
  if (const auto* value = attribute.as<heddle::Tensor>())
    message.message(kTensor, tensorMessage(*value));
  if (const auto* values = attribute.as<heddle::Ints>()) {
    for (const int64_t value : *values) message.integer(kInts, value);
  }
  if (const auto* values = attribute.as<std::vector<double>>()) {
    for (const double value : *values) message.real(kFloats, static_cast<float>(value));
  }
  if (const auto* values = attribute.as<Names>()) {
    for (const std::string& value : *values) message.string(kStrings, value);
  }
  return message;
}

/// Hands out names, each once.
class NamePool {
 public:
  bool take(const std::string& name) { return taken_.insert(name).second; }

  /// `wish` if it is free, else the same with a number.
  std::string takeLike(const std::string& wish) {
    std::string name = wish;
    while (!take(name)) name = text(wish, "_", ++counter_);
    return name;
  }

 private:
  std::set<std::string> taken_;
  size_t counter_ = 0;
};

/// ONNX wants each name defined once in a whole model, subgraphs included. All constants become
/// initializers of the outermost graph, so that those which subgraphs share are written once.
class Writer {
 public:
  explicit Writer(const WriteOptions& options) : standardizer_(options.standard) {}

  const Written& written() const { return written_; }

  Message model(const Graph& graph) {
    Message body = graphMessage(graph, nullptr, {});
    for (const auto& [name, tensor] : initializers_) {
      // A subgraph's standard form may have put other weights in the place of those it captures.
      if (captured_.contains(name) && !read_.contains(name)) continue;
      body.message(graph_field::kInitializer,
                   tensorMessage(tensor).string(tensor_field::kName, name));
      written_.weightBytes += tensor.bytes();
    }
    Message model;
    model.integer(model_field::kIrVersion, irVersionFor(opsets_[""]))
        .string(model_field::kProducer, "heddle");
    for (const auto& [domain, version] : opsets_) {
      model.message(
          model_field::kOpset,
          Message().string(opset_field::kDomain, domain).integer(opset_field::kVersion, version));
    }
    const auto& [docString, properties] = graph.metadata();
    if (!docString.empty()) model.string(model_field::kDocString, docString);
    for (const auto& [key, value] : properties)
      model.message(model_field::kMetadata, entryMessage(key, value));
    return model.message(model_field::kGraph, body);
  }

 private:
  /// A subgraph has an owner, and `captures` holds the outer names of its last inputs. Its shapes
  /// are mostly left out, since they may change from one iteration to the next.
  Message graphMessage(const Graph& given, const Node* owner, const Names& captures) {
    const bool isMain = owner == nullptr;
    const Graph graph = standardizer_.restate(given);
    const Uses uses(graph);

    Message message;
    message.string(graph_field::kName, isMain ? "main" : "body");
    Names names(graph.values().size());
    const size_t declared = graph.inputs().size() - captures.size();
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const ValueId id = graph.inputs()[i];
      names[id] = i < declared ? nameFor(graph.value(id), "input") : captures[i - declared];
      if (i >= declared) continue;
      ValueType type = graph.value(id).type;
      const bool isLoopControl = !isMain && owner->is("Loop") && i < 2;
      if (!isMain && !isLoopControl) type.shape.reset();
      message.message(graph_field::kInput, valueMessage(names[id], type));
    }

    // An output takes over the name of a node's result, unless an earlier output has.
    Names outputNames;
    for (const GraphOutput& output : graph.outputs()) {
      const ValueInfo& value = graph.value(output.value);
      std::string name = output.name.empty() ? nameFor(value, "output") : output.name;
      if (!output.name.empty() && !values_.take(name) && names[output.value] != name) {
        fail(ErrorCode::InvalidArgument,
             "an ONNX model cannot have an input and another output "
             "both named \"",
             name, "\"");
      }
      if (value.producer != kNoNode && names[output.value].empty()) names[output.value] = name;
      outputNames.push_back(std::move(name));
    }
    nameValues(graph, names);

    const auto addNode = [&](const Message& node) {
      message.message(graph_field::kNode, node);
      if (isMain) ++written_.nodes;
    };
    for (const Node& node : graph.nodes()) {
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (isSkipped(graph, uses, node, i)) names[node.outputs[i]].clear();
      }
      addNode(nodeMessage(graph, node, names));
    }
    for (size_t i = 0; i < outputNames.size(); ++i) {
      const std::string& source = names[graph.outputs()[i].value];
      read_.insert(source);
      if (source != outputNames[i]) {
        addNode(Message()
                    .string(node_field::kInput, source)
                    .string(node_field::kOutput, outputNames[i])
                    .string(node_field::kOp, "Identity"));
      }
      ValueType type = outputType(given, given.outputs()[i]);
      if (!isMain && !needsShape(*owner, i)) type.shape.reset();
      message.message(graph_field::kOutput, valueMessage(outputNames[i], type));
    }
    return message;
  }

  void needOpset(std::string_view domain, int64_t version) {
    int64_t& needed = opsets_[std::string(domain)];
    needed = std::max(needed, version);
  }

  std::string nameFor(const ValueInfo& value, const std::string& fallback) {
    return values_.takeLike(value.name.empty() ? fallback : value.name);
  }

  /// Values that have a name go first, so that no made-up name takes theirs.
  void nameValues(const Graph& graph, Names& names) {
    for (const bool named : {true, false}) {
      for (ValueId id = 0; id < names.size(); ++id) {
        const ValueInfo& value = graph.value(id);
        needOpset("", opsetFor(value.type.dtype));
        if (!names[id].empty() || value.name.empty() == named) continue;
        const bool isStored = value.isConstant() || value.variable;
        names[id] = isStored ? initializerFor(value) : nameFor(value, "value");
      }
    }
  }

  std::string initializerFor(const ValueInfo& value) {
    const Tensor& tensor = value.variable ? value.variable->value() : value.constant;
    std::string& name = constants_[{tensor.data(), tensor.dtype(), tensor.shape()}];
    if (name.empty()) {
      name = nameFor(value, value.variable ? "variable" : "constant");
      initializers_.emplace_back(name, tensor);
    }
    return name;
  }

  Message nodeMessage(const Graph& graph, const Node& node, const Names& names) {
    Names operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? "" : names[id]);
    const Names captures(operands.end() - static_cast<ptrdiff_t>(captureCount(node)),
                         operands.end());
    operands.resize(std::max<size_t>(operands.size() - captures.size(), node.is("Loop") ? 2 : 0));
    captured_.insert(captures.begin(), captures.end());
    read_.insert(operands.begin(), operands.end());

    Message message;
    for (const std::string& name : operands) message.string(node_field::kInput, name);
    for (const ValueId id : node.outputs)
      message.string(node_field::kOutput, id == kNoValue ? "" : names[id]);
    if (!node.name.empty()) message.string(node_field::kName, nodes_.takeLike(node.name));

    if (node.is(ops::kOnlyInTraining)) {
      return message.string(node_field::kOp, "Identity")
          .message(node_field::kMetadata, entryMessage(ops::kOnlyInTraining, "1"));
    }
    const std::string_view domain = domainOf(*node.op);
    needOpset(domain, opsetFor(graph, node));
    const size_t prefix = domain.empty() ? 0 : domain.size() + 1;
    message.string(node_field::kOp, node.op->name.substr(prefix));
    if (!domain.empty()) message.string(node_field::kDomain, domain);

    if (node.is("Optional")) {
      ValueType held = graph.value(node.output()).type;
      held.optional = false;
      return message.message(node_field::kAttribute,
                             attributeMessage("type", AttributeType::ValueType)
                                 .message(attribute_field::kValueType, typeMessage(held)));
    }
    for (const Attributes::Entry& attribute : node.attributes) {
      if (const auto* subgraph = attribute.value.as<GraphRef>()) {
        message.message(
            node_field::kAttribute,
            attributeMessage(attribute.name, AttributeType::Graph)
                .message(attribute_field::kGraph,
                         graphMessage(fitted(**subgraph, graph, node), &node, captures)));
      } else if (attribute.name != "captures" && !isDefault(*node.op, attribute)) {
        message.message(node_field::kAttribute, attributeMessage(attribute.name, attribute.value));
      }
    }
    return message;
  }

  Standardizer standardizer_;
  /// The version of each domain that is used.
  std::map<std::string, int64_t> opsets_{{"", kExportOpset}};
  Written written_;
  NamePool values_;
  NamePool nodes_;
  /// The values that subgraphs are offered, and those that a node or an output reads.
  std::set<std::string> captured_;
  std::set<std::string> read_;
  std::vector<std::pair<std::string, Tensor>> initializers_;
  std::map<std::tuple<const std::byte*, DType, Shape>, std::string> constants_;
};

}  // namespace

Written writeModel(const Graph& graph, ByteSink& sink, const WriteOptions& options) {
  if (!graph.assignments().empty()) {
    fail(ErrorCode::Unsupported,
         "an ONNX model cannot assign to variables: freeze the graph first");
  }
  Writer writer(options);
  const Message model = writer.model(graph);
  if (model.size() > INT32_MAX) {
    fail(ErrorCode::LimitExceeded, "the model takes ", model.size(),
         " bytes, and an ONNX file holds less than 2 GiB");
  }
  model.writeTo(sink);
  return writer.written();
}

}  // namespace heddle::onnx
