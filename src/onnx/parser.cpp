#include "onnx/parser.h"

#include <bit>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "onnx/opsets.h"
#include "onnx/order.h"
#include "onnx/parse_tensors.h"
#include "onnx/parse_types.h"
#include "ops/nn/only_in_training.h"

namespace heddle::onnx {
namespace {

std::string parseDomain(const Fields& field) {
  std::string domain = field.string();
  return domain == "ai.onnx" ? "" : domain;
}

std::string qualifiedName(const std::string& domain, const std::string& name) {
  return domain.empty() ? name : text(domain, ".", name);
}

/// Sets `opset` if this import is of the `wanted` domain.
void parseOpset(Fields fields, std::string_view wanted, int64_t& opset) {
  std::string domain;
  int64_t version = 0;
  while (fields.next()) {
    if (fields.tag() == opset_field::kDomain) domain = parseDomain(fields);
    if (fields.tag() == opset_field::kVersion) version = fields.integer();
  }
  if (domain == wanted) opset = version;
}

/// What is done to a graph when all of its fields have been read.
void closeGraph(GraphProto& graph) {
  std::set<std::string> supplied;
  for (const Initializer& initializer : graph.initializers) supplied.insert(initializer.name);
  std::erase_if(graph.inputs,
                [&](const ValueProto& input) { return supplied.contains(input.name); });
  orderNodes(graph);
}

class Parser final : public Job<Model> {
 public:
  explicit Parser(const ByteSource& source)
      : source_(source), modelFields_(source_, {0, source.size()}) {}

  bool advance() override {
    if (graphFields_ && graphFields_->next()) {
      addToGraph(*graphFields_, model_.graph);
      return true;
    }
    if (!modelFields_.next()) return false;
    switch (modelFields_.tag()) {
      case model_field::kGraph:
        model_.graph = {};
        graphFields_.emplace(modelFields_.message());
        break;
      case model_field::kOpset:
        parseOpset(modelFields_.message(), "", model_.opset);
        parseOpset(modelFields_.message(), kMlDomain, model_.mlOpset);
        break;
      case model_field::kDocString: model_.metadata.docString = modelFields_.string(); break;
      case model_field::kMetadata:
        addEntry(modelFields_.message(), model_.metadata.properties);
        break;
      case model_field::kFunction: addFunction(modelFields_.message()); break;
      default: break;
    }
    return true;
  }

  Model finish() override {
    if (!graphFields_) fail(ErrorCode::InvalidModel, "not a valid ONNX model: it holds no graph");
    closeGraph(model_.graph);
    files_.erase("");
    model_.externalFiles.assign(files_.begin(), files_.end());
    return std::move(model_);
  }

 private:
  void addFunction(Fields fields) {
    FunctionProto function;
    std::string name;
    std::string domain;
    std::string overload;
    while (fields.next()) {
      switch (fields.tag()) {
        case function_field::kName: name = fields.string(); break;
        case function_field::kDomain: domain = parseDomain(fields); break;
        case function_field::kOverload: overload = fields.string(); break;
        case function_field::kInput: function.body.inputs.push_back({fields.string()}); break;
        case function_field::kOutput: function.body.outputs.push_back({fields.string()}); break;
        case function_field::kNode: function.body.nodes.push_back(node(fields.message())); break;
        case function_field::kDefault:
          function.defaults.push_back(attribute(fields.message()));
          break;
        case function_field::kOpset: parseOpset(fields.message(), "", function.opset); break;
        default: break;
      }
    }
    orderNodes(function.body);
    model_.functions[{qualifiedName(domain, name), overload}] = std::move(function);
  }

  void addToGraph(const Fields& field, GraphProto& graph) {
    const auto addInitializer = [&](TensorProto tensor) {
      graph.initializers.push_back({tensor.name, addTensor(std::move(tensor))});
    };
    switch (field.tag()) {
      case graph_field::kNode: graph.nodes.push_back(node(field.message())); break;
      case graph_field::kInitializer: addInitializer(parseTensor(field)); break;
      case graph_field::kSparseInitializer: addInitializer(parseSparseTensor(field)); break;
      case graph_field::kInput: graph.inputs.push_back(parseValue(field.message())); break;
      case graph_field::kOutput: graph.outputs.push_back(parseValue(field.message())); break;
      default: break;
    }
  }

  GraphProto subgraph(Fields fields) {
    GraphProto graph;
    while (fields.next()) addToGraph(fields, graph);
    closeGraph(graph);
    return graph;
  }

  NodeProto node(Fields fields) {
    if (++nodeCount_ > kMaxNodes) {
      fail(ErrorCode::LimitExceeded, "the model has more than ", kMaxNodes, " nodes");
    }
    NodeProto node;
    std::map<std::string, std::string> metadata;
    while (fields.next()) {
      switch (fields.tag()) {
        case node_field::kName: node.name = fields.string(); break;
        case node_field::kOp: node.op = fields.string(); break;
        case node_field::kDomain: node.domain = parseDomain(fields); break;
        case node_field::kOverload: node.overload = fields.string(); break;
        case node_field::kInput: node.inputs.push_back(fields.string()); break;
        case node_field::kOutput: node.outputs.push_back(fields.string()); break;
        case node_field::kAttribute: node.attributes.push_back(attribute(fields.message())); break;
        case node_field::kMetadata: addEntry(fields.message(), metadata); break;
        default: break;
      }
    }
    if (node.op.empty())
      fail(ErrorCode::InvalidModel, "the node \"", node.name, "\" has no operator");
    node.op = qualifiedName(node.domain, node.op);
    node.isOnlyInTraining = metadata.contains(std::string(ops::kOnlyInTraining));
    // In messages, a Constant's tensor goes by the name that the graph knows.
    for (const AttributeProto& each : node.attributes) {
      if (each.tensor && !node.outputs.empty()) model_.tensors[*each.tensor].name = node.outputs[0];
    }
    return node;
  }

  AttributeProto attribute(Fields fields) {
    using namespace attribute_field;
    AttributeProto result;
    Ints ints;
    std::vector<double> floats;
    std::vector<std::string> strings;
    int64_t type = 0;
    while (fields.next()) {
      switch (fields.tag()) {
        case kName: result.name = fields.string(); break;
        case kReference: result.reference = fields.string(); break;
        case kType: type = fields.integer(); break;
        case kInt: result.plain = fields.integer(); break;
        case kFloat: result.plain = static_cast<double>(fields.real()); break;
        case kString: result.plain = fields.string(); break;
        case kInts: fields.appendIntegers(ints); break;
        case kStrings: strings.push_back(fields.string()); break;
        case kFloats:
          fields.forEachNumber(WireType::fixed32, [&](uint64_t bits) {
            floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
          });
          break;
        case kTensor: result.tensor = addTensor(parseTensor(fields)); break;
        case kSparseTensor: result.tensor = addTensor(parseSparseTensor(fields)); break;
        case kGraph: result.graph = std::make_unique<GraphProto>(subgraph(fields.message())); break;
        case kValueType:
          result.type = std::make_unique<ValueType>(parseType(fields.message()));
          break;
        default: break;
      }
    }
    // The oldest files state no type. Newer ones may leave out a value that is zero or empty.
    const auto is = [&](AttributeType kind) { return type == static_cast<int64_t>(kind); };
    if (is(AttributeType::Ints) || !ints.empty()) result.plain = std::move(ints);
    if (is(AttributeType::Floats) || !floats.empty()) result.plain = std::move(floats);
    if (is(AttributeType::Strings) || !strings.empty()) result.plain = std::move(strings);
    if (is(AttributeType::Int) && !result.plain) result.plain = 0;
    if (is(AttributeType::Float) && !result.plain) result.plain = 0.0;
    if (is(AttributeType::String) && !result.plain) result.plain = "";
    return result;
  }

  TensorId addTensor(TensorProto tensor) {
    files_.insert(tensor.file);
    if (tensor.indices) files_.insert(tensor.indices->file);
    model_.tensors.push_back(std::move(tensor));
    return model_.tensors.size() - 1;
  }

  BufferedSource source_;
  Fields modelFields_;
  /// Those of the main graph, once it has been met.
  std::optional<Fields> graphFields_;
  Model model_;
  std::set<std::string> files_;
  size_t nodeCount_ = 0;
};

}  // namespace

JobPtr<Model> startParsing(const ByteSource& source) { return std::make_unique<Parser>(source); }

}  // namespace heddle::onnx
