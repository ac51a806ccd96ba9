#include "autodiff/sweep.h"

#include <algorithm>

#include "autodiff/rules.h"
#include "autodiff/shapes.h"
#include "graph/subgraph.h"

namespace heddle::autodiff {
namespace {

/// Floats follow their operands. So do quantised numbers and sequences of floats, which have no
/// gradient: that way one that reaches them is refused, rather than taken for zero.
bool follows(const Node& node, const ValueInfo& result, bool firstIsQuantized) {
  if (isFloat(result.type.dtype)) return true;
  if (node.is("Shape") || node.is("Size") || result.type.dtype == DType::Bool) return false;
  return firstIsQuantized || node.op->name.ends_with("QuantizeLinear");
}

bool failsIfReached(const Backward& call) try {
  call.builder.raiseDeferredError(call.node, call.inputs());
  return false;
} catch (const Error& error) {
  if (!isAboutOperands(error)) throw;
  return true;
}

/// Gradients that read a result of the node, and so fail with it in any run that reaches them.
Values failingGradients(const Backward& call) {
  size_t result = 0;
  while (!call.hasGradient(result)) ++result;
  Values gradients(call.inputCount());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (call.wants(i)) gradients[i] = cast(call.results()[result], call.dtype(i));
  }
  return gradients;
}

Values applyRule(Backward& call) {
  if (failsIfReached(call)) return failingGradients(call);
  const OpDef& op = *call.node.op;
  if (op.gradient) return op.gradient(call);
  if (const Rule* rule = op.has(kCustom) ? nullptr : findRule(op.name)) return (*rule)(call);
  if (op.expand) return call.throughExpansion();
  fail(ErrorCode::Unsupported, "the operator has no gradient");
}

}  // namespace

bool isDifferentiable(const ValueType& type) { return type.isTensor() && isFloat(type.dtype); }

bool isImpure(const Node& node, bool countsCustom) {
  if (node.op->has(kImpure) && (countsCustom || !node.op->has(kCustom))) return true;
  for (const Graph* body : subgraphsOf(node)) {
    for (const Node& inner : body->nodes()) {
      if (isImpure(inner, countsCustom)) return true;
    }
  }
  return false;
}

Values frontierOf(const Values& results, const std::function<bool(Value)>& stops) {
  std::unordered_set<ValueId> seen;
  Values frontier;
  for (Values pending = results; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (!value || !seen.insert(value.id()).second) continue;
    if (stops(value)) {
      frontier.push_back(value);
    } else if (const Node* node = value.producer()) {
      for (const ValueId input : node->inputs) {
        if (input != kNoValue) pending.emplace_back(value.builder(), input);
      }
    }
  }
  return frontier;
}

Sweep::Sweep(Builder& builder, const Values& sources) : builder_(builder) {
  for (const Value source : sources) active_.insert(source.id());
  discover(0);
}

void Sweep::discover(size_t first) {
  const Graph& graph = builder_.graph();
  const auto isActiveId = [&](ValueId id) { return active_.contains(id); };
  for (size_t id = first; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    if (std::ranges::none_of(node.inputs, isActiveId) || node.is("heddle.StopGradient")) continue;
    pending_.push_back(static_cast<NodeId>(id));
    const bool quantized =
        isActiveId(node.inputs[0]) && !isFloat(graph.value(node.inputs[0]).type.dtype);
    for (const ValueId output : node.outputs) {
      if (follows(node, graph.value(output), quantized)) active_.insert(output);
    }
  }
}

void Sweep::run(const Values& results, const Values& seeds) {
  for (size_t i = 0; i < results.size(); ++i) accumulate(results[i], seeds[i], false);
  while (!pending_.empty()) {
    // A copy, since a rule may supersede the node.
    const Node node = builder_.graph().node(pending_.back());
    pending_.pop_back();
    try {
      visit(node);
    } catch (const Error& error) {
      fail(error.code(), node, ": ", error.what());
    } catch (const Deferral&) {
      fail(ErrorCode::Unsupported, node,
           ": its gradient needs operands of known rank and constant parameters");
    }
  }
}

Value Sweep::gradientOf(Value value) const {
  const auto found = gradients_.find(value.id());
  return found != gradients_.end() ? found->second : Value();
}

void Sweep::visit(const Node& node) {
  Backward::Ports ports;
  bool reached = false;
  for (const ValueId output : node.outputs) {
    ports.results.emplace_back(builder_, output);
    ports.gradients.push_back(gradientOf(ports.results.back()));
    reached = reached || ports.gradients.back();
  }
  if (!reached) return;
  for (const ValueId id : node.inputs) {
    const Value input = id != kNoValue ? Value(builder_, id) : Value();
    ports.inputs.push_back(input);
    ports.infos.push_back(input ? &input.info() : nullptr);
    ports.wanted.push_back(isActive(input));
    if (isActive(input) && !isDifferentiable(input.type())) {
      fail(ErrorCode::Unsupported, "there is no gradient for its operand of ", input.type(),
           isFloat(input.dtype()) ? "" : ", which is quantised");
    }
  }

  const size_t firstAdded = builder_.graph().nodes().size();
  builder_.setNodeName(node.name + "/gradient");
  Backward call(builder_, node, ports);
  const Values gradients = applyRule(call);
  for (size_t i = 0; i < std::min(gradients.size(), ports.inputs.size()); ++i) {
    accumulate(ports.inputs[i], gradients[i], node.op->has(kElementwise) || node.op->has(kCustom));
  }
  if (call.standIns().empty()) return;
  // The nodes of the stand-ins are visited next, which takes the place of recursion.
  discover(firstAdded);
  for (size_t i = 0; i < std::min(call.standIns().size(), ports.results.size()); ++i) {
    accumulate(call.standIns()[i], ports.gradients[i], false);
  }
}

void Sweep::accumulate(Value value, Value gradient, bool broadcast) {
  if (!gradient || !isActive(value)) return;
  if (gradient.dtype() != value.dtype()) {
    fail(ErrorCode::InvalidArgument, "the gradient of ", value.type(), " cannot be ",
         gradient.type());
  }
  Value& sum = gradients_[value.id()];
  sum = plus(sum, broadcast ? sumTo(gradient, value) : reshapeLike(gradient, value));
}

}  // namespace heddle::autodiff
