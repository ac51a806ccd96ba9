// The mutations of fields, nodes and their wiring.
#include <algorithm>
#include <iterator>
#include <utility>

#include "graph/op_def.h"
#include "mutator.h"
#include "ops/builtin.h"

namespace heddle::fuzz {
namespace {

using namespace onnx;

Message valueNamed(std::string name) {
  return Message{Kind::Value}.add(value_field::kName, std::move(name));
}

OpRef operatorOf(Message& node) {
  const auto domain = node.get<std::string>(node_field::kDomain);
  const auto name = node.get<std::string>(node_field::kOp);
  return builtinOps().find(domain.empty() ? name : domain + "." + name);
}

/// The names that the model defines, and those that it reads.
std::vector<std::string*> namesIn(Message& model, bool withUses) {
  std::vector<std::string*> names;
  const auto add = [&](Kind kind, Tag tag) {
    for (Message* message : model.find(kind))
      std::ranges::copy(message->all<std::string>(tag), std::back_inserter(names));
  };
  add(Kind::Value, value_field::kName);
  add(Kind::Tensor, tensor_field::kName);
  add(Kind::Node, node_field::kOutput);
  if (withUses) add(Kind::Node, node_field::kInput);
  return names;
}

}  // namespace

void Mutator::mutate() {
  using M = Mutator;
  if (mainGraph() == nullptr) model_.add(model_field::kGraph, Message{Kind::Graph});
  const std::vector mutations = {&M::changeInteger,
                                 &M::changeInteger,
                                 &M::changeInteger,
                                 &M::changeInteger,
                                 &M::changeInteger,
                                 &M::changeFloat,
                                 &M::changeDType,
                                 &M::changeDType,
                                 &M::changeOpset,
                                 &M::changeBytes,
                                 &M::dropField,
                                 &M::repeatField,
                                 &M::changeOperator,
                                 &M::setAttribute,
                                 &M::setAttribute,
                                 &M::rewireInput,
                                 &M::rewireInput,
                                 &M::addNode,
                                 &M::exchangeInputAndWeight,
                                 &M::exchangeInputAndWeight,
                                 oneIn(3) ? &M::wrapInFunction : &M::wrapInBranch};
  (this->*pick(mutations))();
}

void Mutator::dropField() {
  std::list<Field>& fields = pick(model_.find())->fields;
  if (!fields.empty())
    fields.erase(std::next(fields.begin(), static_cast<ptrdiff_t>(below(fields.size()))));
}

void Mutator::repeatField() {
  std::list<Field>& fields = pick(model_.find())->fields;
  if (fields.empty()) return;
  const auto chosen = std::next(fields.begin(), static_cast<ptrdiff_t>(below(fields.size())));
  fields.insert(chosen, pick<size_t>({1, 1, 1, 2, 13}), *chosen);
}

/// Keeps the attributes that the new operator has too, and adds those that it needs.
void Mutator::becomeAnyOperator(Message& node) {
  const auto& all = builtinOps().all();
  const OpDef& op = *std::next(all.begin(), static_cast<ptrdiff_t>(below(all.size())))->second;
  const size_t dot = op.name.rfind('.');
  node.set(node_field::kOp, op.name.substr(dot + 1));
  node.set(node_field::kDomain, op.name.substr(0, dot == std::string::npos ? 0 : dot));
  std::vector<Message> attributes;
  for (const AttributeSpec& spec : op.parsed().attributes()) {
    if (spec.required) attributes.push_back(anyAttribute(spec));
  }
  for (Message* old : node.all<Message>(node_field::kAttribute)) {
    if (op.parsed().attribute(old->get<std::string>(attribute_field::kName)) != nullptr)
      attributes.push_back(*old);
  }
  node.erase(node_field::kAttribute);
  for (Message& attribute : attributes) node.add(node_field::kAttribute, std::move(attribute));

  std::vector<std::string> inputs;
  const std::vector<std::string*> old = node.all<std::string>(node_field::kInput);
  for (const OperandSpec& spec : op.parsed().inputs()) {
    if (spec.optional && oneIn(2)) break;
    inputs.push_back(inputs.size() < old.size() ? *old[inputs.size()] : anyValue());
  }
  node.erase(node_field::kInput);
  for (std::string& input : inputs) node.add(node_field::kInput, std::move(input));
}

void Mutator::changeOperator() {
  if (Message* node = any(Kind::Node)) becomeAnyOperator(*node);
}

void Mutator::setAttribute() {
  Message* node = any(Kind::Node);
  const OpRef op = node != nullptr ? operatorOf(*node) : nullptr;
  if (!op || op->parsed().attributes().empty()) return;
  // Of two attributes with one name, the later counts.
  node->add(node_field::kAttribute, anyAttribute(pick(op->parsed().attributes())));
}

/// The name of a value that is there, or of a new constant.
std::string Mutator::anyValue() {
  const std::string* known = pick(namesIn(model_, false));
  if (known != nullptr && !oneIn(3)) return *known;
  Ints shape(pick<size_t>({0, 1, 1, 1, 2, 3, 4}));
  for (int64_t& size : shape) size = pick<int64_t>({0, 1, 1, 2, 2, 3, 4});
  const std::string name = newName();
  mainGraph()->add(graph_field::kInitializer,
                   anyTensor(anyDType(), shape).add(tensor_field::kName, name));
  return name;
}

void Mutator::rewireInput() {
  Message* node = any(Kind::Node);
  if (node == nullptr) return;
  std::string* input = pick(node->all<std::string>(node_field::kInput));
  if (input != nullptr && !oneIn(4)) {
    *input = oneIn(6) ? "" : anyValue();
  } else if (oneIn(2)) {
    node->add(node_field::kInput, anyValue());
  } else {
    const std::string name = newName();
    node->add(node_field::kOutput, name);
    mainGraph()->add(graph_field::kOutput, valueNamed(name));
  }
}

void Mutator::addNode() {
  Message node{Kind::Node};
  becomeAnyOperator(node);
  const std::string name = newName();
  mainGraph()->add(graph_field::kNode, node.add(node_field::kOutput, name));
  mainGraph()->add(graph_field::kOutput, valueNamed(name));
}

/// Constants are folded and packed, and a parameter that is no constant defers its node.
void Mutator::exchangeInputAndWeight() {
  Message& graph = *mainGraph();
  Message* weight = pick(graph.all<Message>(graph_field::kInitializer));
  if (weight != nullptr && oneIn(2)) {
    Message shape{Kind::Shape};
    for (const int64_t* size : weight->all<int64_t>(tensor_field::kDims)) {
      shape.add(shape_field::kDimension,
                Message{Kind::Dimension}.add(shape_field::kSize, oneIn(6) ? -1 : *size));
    }
    Message type{Kind::TensorType};
    type.add(type_field::kElement, weight->get<int64_t>(tensor_field::kDType))
        .add(type_field::kShape, shape);
    graph.add(graph_field::kInput,
              valueNamed(weight->get<std::string>(tensor_field::kName))
                  .add(value_field::kType, Message{Kind::Type}.add(type_field::kTensor, type)));
    graph.fields.remove_if(
        [&](Field& field) { return std::get_if<Message>(&field.value) == weight; });
    return;
  }
  Message* input = pick(graph.all<Message>(graph_field::kInput));
  Message* type = input != nullptr ? pick(input->find(Kind::TensorType)) : nullptr;
  if (type == nullptr) return;
  Ints shape;
  for (Message* dim : type->find(Kind::Dimension))
    shape.push_back(
        dim->all<int64_t>(shape_field::kSize).empty() ? 2 : dim->get<int64_t>(shape_field::kSize));
  graph.add(graph_field::kInitializer,
            anyTensor(type->get<int64_t>(type_field::kElement), shape)
                .add(tensor_field::kName, input->get<std::string>(value_field::kName)));
}

void Mutator::wrapInBranch() {
  Message* node = any(Kind::Node);
  if (node == nullptr) return;
  Message branch = Message{Kind::Graph}.add(graph_field::kNode, *node);
  Message wrapper = Message{Kind::Node}.add(node_field::kOp, std::string("If"));
  for (const std::string* output : node->all<std::string>(node_field::kOutput)) {
    branch.add(graph_field::kOutput, valueNamed(*output));
    wrapper.add(node_field::kOutput, *output);
  }
  for (const std::string name : {"then_branch", "else_branch"}) {
    wrapper.add(node_field::kAttribute, Message{Kind::Attribute}
                                            .add(attribute_field::kName, name)
                                            .add(attribute_field::kGraph, branch));
  }
  const std::string condition = newName();
  *node = wrapper.add(node_field::kInput, condition);
  mainGraph()->add(
      graph_field::kInitializer,
      anyTensor(static_cast<int>(DType::Bool), {}).add(tensor_field::kName, condition));
}

void Mutator::wrapInFunction() {
  Message* node = any(Kind::Node);
  if (node == nullptr) return;
  // Few names, so that functions come to call each other, and some that operators have.
  const auto name = pick<std::string>({"f", "g", "h", "Constant", "If", "Add"});
  Message function{Kind::Function};
  function.add(function_field::kName, name).add(function_field::kNode, *node);
  for (const std::string* input : node->all<std::string>(node_field::kInput))
    function.add(function_field::kInput, *input);
  for (const std::string* output : node->all<std::string>(node_field::kOutput))
    function.add(function_field::kOutput, *output);
  node->set(node_field::kOp, name).erase(node_field::kDomain);
  model_.add(model_field::kFunction, std::move(function));
}

void Mutator::splice(Message other) {
  Message* graph = pick(other.all<Message>(model_field::kGraph));
  if (graph == nullptr || mainGraph() == nullptr) return;
  const std::string prefix = newName();
  for (std::string* name : namesIn(other, true)) {
    if (!name->empty()) name->insert(0, prefix);
  }
  Message* from = pick(mainGraph()->all<Message>(graph_field::kOutput));
  Message* to = pick(graph->all<Message>(graph_field::kInput));
  if (from == nullptr || to == nullptr) return;
  const auto result = from->get<std::string>(value_field::kName);
  const auto input = to->get<std::string>(value_field::kName);
  graph->fields.remove_if([&](Field& field) { return std::get_if<Message>(&field.value) == to; });
  for (std::string* name : namesIn(other, true)) {
    if (*name == input) *name = result;
  }
  // Unless it is an output too, the result can be fused into its reader.
  if (oneIn(2)) mainGraph()->erase(graph_field::kOutput);
  mainGraph()->fields.splice(mainGraph()->fields.end(), graph->fields);
}

}  // namespace heddle::fuzz
