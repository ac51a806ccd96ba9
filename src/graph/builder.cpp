#include "graph/builder.h"

#include <algorithm>

#include "base/finally.h"
#include "base/limits.h"
#include "graph/copier.h"
#include "graph/nesting.h"
#include "graph/signature.h"
#include "graph/subgraph.h"

namespace heddle {
namespace {

bool hasUnknownRank(const ValueInfo* value) {
  return value != nullptr && value->type.isTensor() && !value->type.shape;
}

/// Throws Deferral if the node has to wait for what its rule or expansion would read.
void expectInferable(const OpDef& op, const OpCall& call) {
  for (size_t i = 0; i < call.inputCount(); ++i) {
    if (!call.has(i)) continue;
    if (hasUnknownRank(&call.info(i)) && !op.has(kAnyRank)) throw Deferral();
    if (op.parsed().input(i).parameter && !call.info(i).isConstant()) call.ints(i);
  }
}

}  // namespace

const ValueInfo& Value::info() const { return builder().graph().value(id()); }

const Dims& Value::shape() const {
  const std::optional<Dims>& shape = type().shape;
  if (!shape) throw Deferral();
  return *shape;
}

const Node* Value::producer() const { return builder().graph().producer(id()); }

const Node* Value::producer(std::string_view op) const {
  const Node* node = producer();
  return node != nullptr && node->is(op) ? node : nullptr;
}

Value Value::operand(size_t index) const {
  const ValueId input = producer()->input(index);
  return input != kNoValue ? Value(builder(), input) : Value();
}

Dim Builder::dimension(std::string_view name) {
  const auto known = dimensions_.find(name);
  if (known != dimensions_.end()) return known->second;
  return dimensions_.emplace(name, Dim::symbol(std::string(name))).first->second;
}

Value Builder::input(std::string_view name, ValueType type) {
  if (!type.isTensor()) type.shape.reset();
  if (type.shape && type.shape->size() > kMaxRank) {
    fail(ErrorCode::LimitExceeded, "the input \"", name, "\" has rank ", type.shape->size(),
         ", above the limit of ", kMaxRank);
  }
  const auto isSize = [](const Dim& dim) {
    return dim.asSymbol() || (dim.isConstant() && dim.value() >= 0);
  };
  if (type.dtype == DType::Undefined || (type.shape && !std::ranges::all_of(*type.shape, isSize))) {
    fail(ErrorCode::InvalidArgument, "the input \"", name, "\" cannot be ", type);
  }
  if (find(name)) fail(ErrorCode::InvalidArgument, "there is already a value named \"", name, "\"");
  const Value value = placeholder(std::move(type));
  try {
    graph_.inputs_.push_back(value.id());
    setName(value, name);
  } catch (...) {
    std::erase(graph_.inputs_, value.id());
    graph_.values_.pop_back();
    throw;
  }
  return value;
}

Value Builder::constant(Tensor tensor) {
  ValueInfo info{.type = ValueType::of(tensor)};
  if (hasContents(tensor.dtype()) && tensor.size() <= kMaxContents) {
    info.contents = toDims(tensor.toInts());
  }
  info.constant = tensor.storage() ? std::move(tensor) : tensor.clone();
  return addValue(std::move(info));
}

Value Builder::ints(ListOf<int64_t> values) {
  return constant(
      Tensor::fromInts(DType::Int64, {static_cast<int64_t>(values.size())}, values.toVector()));
}

Value Builder::integer(int64_t value) {
  return constant(Tensor::fromInts(DType::Int64, {}, {value}));
}

Value Builder::variable(VariableRef variable) {
  return addValue({.type = ValueType::of(variable->value()), .variable = std::move(variable)});
}

void Builder::assign(const VariableRef& variable, Value value) {
  if (bodyDepth_ > 0 || expansionDepth_ > 0) {
    fail(ErrorCode::Unsupported,
         "assign cannot stand in a body or an expansion: assign its result");
  }
  const ValueType wanted = ValueType::of(variable->value());
  const ValueType& given = value.type();
  const auto mayBeEqual = [](const Dim& a, const Dim& b) { return !a.isConstant() || a == b; };
  const bool typed = given.isTensor() && given.dtype == wanted.dtype;
  if (!typed ||
      (given.shape && !std::ranges::equal(*given.shape, wanted.shape.value(), mayBeEqual))) {
    fail(typed ? ErrorCode::ShapeMismatch : ErrorCode::InvalidArgument, "assign: a variable of ",
         wanted, " cannot take ", given);
  }
  std::erase_if(graph_.assignments_, [&](const Assignment& a) { return a.variable == variable; });
  graph_.assignments_.push_back({variable, value.id()});
}

Value Builder::op(std::string_view name, ListOf<Value> inputs, const Attributes& attributes) {
  return multiOp(name, inputs, attributes, 1)[0];
}

Values Builder::multiOp(std::string_view name, ListOf<Value> inputs, const Attributes& attributes,
                        size_t outputCount) {
  const OpRef definition = registry().find(name);
  if (!definition) fail(ErrorCode::Unsupported, "there is no operator named ", name);
  return add(definition, inputs, attributes, outputCount);
}

Values Builder::add(const OpRef& op, ListOf<Value> inputs, const Attributes& attributes,
                    size_t outputCount) {
  if (outputCount == kDefaultOutputCount) outputCount = op->parsed().defaultOutputCount();
  return addNode({.op = op, .name = nodeName_, .attributes = attributes}, inputs.toVector(),
                 outputCount, deferShapeErrors_ && expansionDepth_ == 0);
}

Values Builder::addCopy(const Node& node, ListOf<Value> inputs) {
  return addNode({.op = node.op, .name = node.name, .attributes = node.attributes},
                 inputs.toVector(), node.outputs.size(),
                 deferShapeErrors_ || node.resolution == Resolution::Deferred);
}

Values Builder::addUnchanged(const Graph& source, const Node& node, const Values& inputs) {
  std::vector<ValueInfo> results;
  for (const ValueId output : node.outputs) {
    results.push_back(
        {.type = source.value(output).type, .contents = source.value(output).contents});
  }
  return append(node, inputs, std::move(results));
}

Values Builder::addNode(Node node, Values inputs, size_t outputCount, bool deferErrors) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  if (std::ranges::any_of(inputs, [&](Value v) { return v && &v.builder() != this; })) {
    fail(ErrorCode::InvalidArgument, node.op->name, ": an operand belongs to another builder");
  }
  std::vector<ValueInfo> results;
  try {
    node.attributes = node.op->parsed().complete(node.attributes);
    results = infer(node, inputs, outputCount, deferErrors);
  } catch (const Error& error) {
    // Inside an expansion, the operator to name is the one that the author wrote.
    if (expansionDepth_ > 0) throw;
    fail(error.code(), node.name.empty() ? node.op->name : text(node), ": ", error.what(),
         describeOperands(*node.op, infosOf(inputs)));
  }
  return append(std::move(node), inputs, std::move(results));
}

std::vector<ValueInfo> Builder::infer(Node& node, const Values& inputs, size_t outputCount,
                                      bool deferErrors) {
  const InferenceGuard guard(node);
  const OpDef& op = *node.op;
  const std::vector<const ValueInfo*> operands = infosOf(inputs);
  std::vector<ValueInfo> results;
  for (ValueType& type : op.parsed().resultTypes(operands, node.attributes, outputCount)) {
    results.push_back({.type = std::move(type)});
  }

  try {
    ShapeCall call(operands, node.attributes, results);
    expectInferable(op, call);
    if (op.shape) {
      op.shape(call);
      node.conditions = call.conditions();
    } else {
      inferFromExpansion(node, inputs, results);
    }
    if (std::ranges::any_of(operands, hasUnknownRank)) call.recheck();
    node.resolution = call.resolution();
    return results;
  } catch (const Deferral&) {
    node.resolution = Resolution::Deferred;
  } catch (const Error& error) {
    const bool typed = results.back().type.dtype != DType::Undefined;
    if (!deferErrors || !typed || !isAboutOperands(error)) throw;
    node.resolution = Resolution::Deferred;
  }

  for (ValueInfo& result : results) {
    if (result.type.dtype == DType::Undefined) {
      fail(ErrorCode::Unsupported, "it needs operands of known rank and constant parameters");
    }
    result.type.shape.reset();
    result.contents.reset();
  }
  return results;
}

void Builder::inferFromExpansion(Node& node, const Values& inputs, std::span<ValueInfo> results) {
  const size_t nodes = graph_.nodes_.size();
  const Finally discard([this, nodes, values = graph_.values_.size(), relied = shapeReliances_] {
    shapeReliances_ = relied;
    graph_.nodes_.resize(nodes);
    graph_.values_.resize(values);
    while (!bodies_.empty() && bodies_.back().first >= values) bodies_.pop_back();
  });
  const Values expanded = addParts(node, inputs, results.size(), &node.conditions);
  for (size_t part = nodes; part < graph_.nodes_.size(); ++part) {
    for (const Condition& condition : graph_.nodes_[part].conditions)
      node.conditions.push_back(condition);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = {.type = expanded[i].type(), .contents = expanded[i].info().contents};
  }
}

void Builder::raiseDeferredError(const Node& node, const Values& inputs) {
  if (node.resolution != Resolution::Deferred) return;
  Node trial = node;
  infer(trial, inputs, node.outputs.size(), false);
}

Values Builder::addExpansion(const Node& node, const Values& inputs) {
  raiseDeferredError(node, inputs);
  return addParts(node, inputs, node.outputs.size());
}

Values Builder::addParts(const Node& node, const Values& inputs, size_t outputCount,
                         Conditions* assumed) {
  if (expansionDepth_ == kMaxExpansionDepth) {
    fail(ErrorCode::LimitExceeded, "expansions nest more than ", kMaxExpansionDepth, " deep");
  }
  ++expansionDepth_;
  const Finally leave([this] { --expansionDepth_; });
  const std::vector<const ValueInfo*> operands = infosOf(inputs);
  Expansion expansion(*this, inputs, operands, node.attributes, outputCount);
  expectInferable(*node.op, expansion);
  Values results = node.op->expand(expansion);
  results.resize(outputCount);
  if (const auto missing = std::ranges::find(results, Value()); missing != results.end()) {
    fail(ErrorCode::InvalidArgument, "these operands give no result ", missing - results.begin());
  }
  if (assumed != nullptr) *assumed = expansion.conditions();
  return results;
}

Values Builder::append(Node node, const Values& inputs, std::vector<ValueInfo> results) {
  expectNodeCount(graph_.nodes_.size() + 1);
  const auto id = static_cast<NodeId>(graph_.nodes_.size());
  if (node.name.empty()) node.name = text(node.op->name, "_", id);
  node.inputs.clear();
  node.outputs.clear();
  for (const Value input : inputs) node.inputs.push_back(input.id());
  Values outputs;
  const size_t valuesBefore = graph_.values_.size();
  try {
    for (ValueInfo& result : results) {
      result.producer = id;
      outputs.push_back(addValue(std::move(result)));
      node.outputs.push_back(outputs.back().id());
    }
    graph_.nodes_.push_back(std::move(node));
  } catch (...) {
    graph_.values_.resize(valuesBefore);
    throw;
  }
  return outputs;
}

Values Builder::inlineGraph(const Graph& graph, const Values& arguments) {
  if (arguments.size() != graph.inputs().size()) {
    fail(ErrorCode::InvalidArgument, "the graph takes ", graph.inputs().size(), " inputs, not ",
         arguments.size());
  }
  GraphCopier copier(graph, *this);
  for (size_t i = 0; i < arguments.size(); ++i) copier.bind(graph.inputs()[i], arguments[i]);
  return copier.copyAll();
}

void Builder::supersede(NodeId earlier, const Values& repeated) {
  // Unread literals, which no graph keeps. They come first, since nothing else here can fail.
  const Tensor nothing = Tensor::zeros(DType::Bool, {0});
  std::vector<ValueInfo> literals(repeated.size(),
                                  {.type = ValueType::of(nothing), .constant = nothing});
  Node newest = std::move(graph_.nodes_.back());
  graph_.nodes_.pop_back();
  Node& node = graph_.nodes_[earlier];
  for (ValueId& output : newest.outputs) {
    ValueInfo& info = graph_.values_[output];
    info.producer = earlier;
    const auto match = std::ranges::find(repeated, output, &Value::id);
    if (match == repeated.end()) continue;
    const auto position = static_cast<size_t>(match - repeated.begin());
    info = std::move(literals[position]);
    output = node.outputs[position];
  }
  newest.name = std::move(node.name);
  node = std::move(newest);
}

void Builder::setName(Value value, std::string_view name) {
  if (name.empty()) return;
  std::string copy(name);
  const auto [entry, added] = names_.try_emplace(copy, value.id());
  if (entry->second != value.id()) {
    fail(ErrorCode::InvalidArgument, "there is already a value named \"", name, "\"");
  }
  // An input is fed by its first name.
  ValueInfo& info = graph_.values_[value.id()];
  if (!info.isInput() || info.name.empty()) info.name = std::move(copy);
}

void Builder::releaseNames(ValueId first) {
  std::erase_if(names_, [&](const auto& entry) {
    const ValueId id = entry.second;
    return id >= first && !graph_.values_[id].variable &&
           std::ranges::count(graph_.inputs_, id) == 0;
  });
}

Value Builder::find(std::string_view name) {
  const auto entry = names_.find(std::string(name));
  return entry != names_.end() ? Value(*this, entry->second) : Value();
}

Graph Builder::build(std::vector<GraphOutput> outputs) const {
  return graph_.extract(graph_.inputs_, std::move(outputs));
}

Graph Builder::build(const Values& outputs) const {
  std::vector<GraphOutput> unnamed;
  for (const Value output : outputs) unnamed.push_back({"", output.id()});
  return build(std::move(unnamed));
}

Graph Builder::buildWhole(std::vector<GraphOutput> outputs) const {
  std::vector<bool> inBody(graph_.values_.size());
  for (const auto& [first, last] : bodies_)
    std::fill(inBody.begin() + first, inBody.begin() + last, true);
  // Everything else is kept by being an output for a moment.
  const size_t outputCount = outputs.size();
  for (ValueId id = 0; id < inBody.size(); ++id) {
    const ValueInfo& value = graph_.values_[id];
    if (const Node* node = graph_.producer(id)) {
      inBody[id] = inBody[std::ranges::min(node->outputs)] ||
                   std::ranges::any_of(node->inputs, [&](ValueId input) {
                     return input < id && inBody[input] && !graph_.values_[input].isConstant();
                   });
    }
    const bool isLiteral =
        value.isConstant() && value.name.empty() && value.constant.size() <= kMaxContents;
    if (!inBody[id] && !isLiteral) outputs.push_back({"", id});
  }
  Graph graph = build(std::move(outputs));
  graph.outputs_.resize(outputCount);
  return graph;
}

std::vector<const ValueInfo*> Builder::infosOf(const Values& values) const {
  std::vector<const ValueInfo*> infos;
  infos.reserve(values.size());
  for (const Value value : values) infos.push_back(value ? &graph_.value(value.id()) : nullptr);
  return infos;
}

Value Builder::addValue(ValueInfo info) {
  graph_.values_.push_back(std::move(info));
  return {*this, static_cast<ValueId>(graph_.values_.size() - 1)};
}

}  // namespace heddle
