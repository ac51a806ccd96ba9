// If and Loop, the two primitives of control flow.
#include "ops/control/control_flow.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

constexpr const char* kCarriedEnds = "a carried value and its replacement";

Carried carriedByLoop(size_t count) {
  return {.firstParameter = kFirstCarried, .firstResult = 1, .count = count};
}

const ValueType& inputType(const Graph& graph, size_t index) {
  return graph.value(graph.inputs()[index]).type;
}

const ValueType& outputType(const Graph& graph, size_t index) {
  return graph.value(graph.outputs()[index].value).type;
}

/// Translates a body's types into the outer graph's symbols.
class OuterTypes {
 public:
  void equate(const Dim& inner, const Dim& outer) {
    if (const std::optional<SymbolId> symbol = inner.asSymbol()) outer_.emplace(*symbol, outer);
  }

  void equate(const ValueType& inner, const ValueType& outer) {
    if (!inner.shape || !outer.shape || inner.shape->size() != outer.shape->size()) return;
    for (size_t axis = 0; axis < inner.shape->size(); ++axis)
      equate((*inner.shape)[axis], (*outer.shape)[axis]);
  }

  ValueType operator()(ValueType type) const {
    if (!type.shape) return type;
    for (Dim& dim : *type.shape) dim = translate(dim);
    return type;
  }

 private:
  Dim translate(const Dim& dim) const {
    bool known = true;
    dim.forEachSymbol([&](SymbolId symbol) { known = known && outer_.contains(symbol); });
    try {
      if (known) {
        Dim outer =
            dim.substitute([&](const Dim& symbol) { return outer_.at(symbol.asSymbol().value()); });
        if (outer.upperBound() >= 0) return outer;
      }
    } catch (const Error&) {
      // The body cannot run on these sizes, which matters only if it is reached.
      return ShapeCall::dataDependent();
    }
    return ShapeCall::dataDependent();
  }

  std::unordered_map<SymbolId, Dim> outer_;
};

/// The narrowest type that covers both. `what` names the two in an error message.
ValueType coveringType(ValueType a, const ValueType& b, const char* what) {
  if (a.dtype != b.dtype || a.sequence != b.sequence || a.key != b.key) {
    fail(ErrorCode::InvalidArgument, what, " differ in type: ", a, " and ", b);
  }
  a.optional = a.optional || b.optional;
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) {
    a.shape.reset();
    return a;
  }
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*a.shape)[axis] = ShapeCall::dataDependent();
  }
  return a;
}

/// Widens the type of one carried value, starting from the type of its initial value.
class Widening {
 public:
  /// A body was given the value as `before` and returned it as `result`. Each size that differs
  /// becomes a new symbol in `type`, at most once. Returns whether `type` changed.
  bool apply(ValueType& type, const ValueType& before, const ValueType& result) {
    const ValueType after = coveringType(before, result, kCarriedEnds);
    if (!after.shape || !before.shape || !type.shape) return std::exchange(type, after) != after;
    bool changed = false;
    for (size_t axis = 0; axis < after.shape->size(); ++axis) {
      if (freed_[axis] || (*after.shape)[axis] == (*before.shape)[axis]) continue;
      (*type.shape)[axis] = Dim::symbol();
      freed_[axis] = true;
      changed = true;
    }
    return changed;
  }

 private:
  std::array<bool, kMaxRank> freed_{};
};

const ValueType& inputType(const Region& body, size_t index) {
  return body.parameters[index].type();
}
const ValueType& outputType(const Region& body, size_t index) { return body.results[index].type(); }

/// Builds a body again and again, widening the types of its carried parameters, until those types
/// hold in every iteration. `parameterType(i)` refers to the type that the next build gives its
/// parameter `i`. `build(isFinal)` returns a Graph or a Region, and may set `isFinal` to accept it.
template <class ParameterType, class Build>
auto buildUntilTypesHold(Carried carried, ParameterType parameterType, Build build) {
  std::vector<Widening> widenings(carried.count);
  while (true) {
    bool isFinal = false;
    auto body = build(isFinal);
    bool changed = false;
    for (size_t i = 0; i < carried.count && !isFinal; ++i) {
      const size_t parameter = carried.firstParameter + i;
      changed |= widenings[i].apply(parameterType(parameter), inputType(body, parameter),
                                    outputType(body, carried.firstResult + i));
    }
    if (!changed) return body;
  }
}

void expectOneElement(const ValueType& type, DType dtype, const char* what) {
  const auto exceedsOne = [](const Dim& dim) { return dim.isConstant() && dim != 1; };
  if (!type.isTensor() || type.dtype != dtype || std::ranges::any_of(type.dims(), exceedsOne)) {
    fail(ErrorCode::InvalidArgument, what, " must be one ", dtype, ", not ", type);
  }
}

void expectArity(const Graph& body, size_t inputs, size_t outputs) {
  if (body.inputs().size() != inputs || body.outputs().size() != outputs) {
    fail(ErrorCode::InvalidArgument, "a body must give ", outputs, " values from ", inputs,
         ", not ", body.outputs().size(), " from ", body.inputs().size());
  }
}

std::vector<ValueInfo> operandsOf(const ShapeCall& call) {
  std::vector<ValueInfo> operands(call.inputCount());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (call.has(i)) operands[i] = call.info(i);
  }
  return operands;
}

void ifShape(ShapeCall& call) {
  expectOneElement(call.info(0).type, DType::Bool, "the condition");
  const std::vector<ValueInfo> operands = operandsOf(call);
  std::vector<ValueType> results;
  for (const char* name : {"then_branch", "else_branch"}) {
    const Graph& stored = *call.attributes.graph(name);
    expectArity(stored, call.inputCount() - 1, call.outputCount());
    const Graph branch = specialize(stored, std::span(operands).subspan(1));
    OuterTypes outer;
    for (size_t i = 1; i < call.inputCount(); ++i)
      outer.equate(inputType(branch, i - 1), call.info(i).type);
    for (size_t i = 0; i < call.outputCount(); ++i) {
      const ValueType type = outer(outputType(branch, i));
      if (i == results.size()) {
        results.push_back(type);
      } else {
        results[i] = coveringType(results[i], type, "the branches' results");
      }
    }
  }
  for (size_t i = 0; i < results.size(); ++i) call.setType(results[i], i);
}

bool isTrue(const ValueInfo& condition) { return condition.contents == Dims{1}; }

/// The number of iterations. It is known only if no condition can end the loop early.
Dim iterationCount(ShapeCall& call, const Graph& body) {
  ValueId next = body.outputs()[0].value;
  while (body.producer(next) != nullptr && body.producer(next)->is("Identity")) {
    next = body.producer(next)->inputs[0];
  }
  const bool counted = call.has(0) && call.contents(0) && (!call.has(1) || isTrue(call.info(1))) &&
                       (next == body.inputs()[1] || isTrue(body.value(next)));
  return counted ? maximum(call.dims(0)[0], 0) : ShapeCall::dataDependent();
}

void loopShape(ShapeCall& call) {
  expectArity(*call.attributes.graph("body"), std::max(call.inputCount(), kFirstCarried),
              call.outputCount() + 1);
  if (call.has(0)) expectOneElement(call.info(0).type, DType::Int64, "the trip count");
  if (call.has(1)) expectOneElement(call.info(1).type, DType::Bool, "the condition");
  const size_t carried = carriedCount(call.attributes);
  const Graph body = fitLoopBody(call.attributes, operandsOf(call));
  expectOneElement(outputType(body, 0), DType::Bool, "the body's condition");

  // A size can be expressed in the outer graph's symbols only if no iteration changes it.
  OuterTypes outer;
  for (size_t i = kFirstCarried; i < call.inputCount(); ++i) {
    const ValueType& inner = inputType(body, i);
    outer.equate(i < kFirstCarried + carried
                     ? coveringType(inner, outputType(body, i - 1), kCarriedEnds)
                     : inner,
                 call.info(i).type);
  }
  const Dim iterations = iterationCount(call, body);
  for (size_t i = 0; i < call.outputCount(); ++i) {
    ValueType type = outer(outputType(body, i + 1));
    if (i < carried) {
      type = coveringType(type, call.info(kFirstCarried + i).type, kCarriedEnds);
    } else if (!type.isTensor()) {
      fail(ErrorCode::InvalidArgument, "only tensors can be stacked, not ", type);
    }
    call.setType(type, i);
    if (i >= carried && type.shape) {
      type.shape->insert(type.shape->begin(), iterations);
      call.setShape(*type.shape, i);
    }
  }
}

}  // namespace

size_t carriedCount(const Attributes& attributes) {
  const Graph& body = *attributes.graph("body");
  const int64_t count =
      static_cast<int64_t>(body.inputs().size() - kFirstCarried) - attributes.integer("captures");
  if (body.inputs().size() < kFirstCarried || attributes.integer("captures") < 0 || count < 0 ||
      static_cast<size_t>(count) >= body.outputs().size()) {
    fail(ErrorCode::InvalidArgument, "the body must give a condition and every carried value");
  }
  return static_cast<size_t>(count);
}

Graph fitBody(const Graph& stored, std::vector<ValueInfo> arguments, Carried carried) {
  for (size_t i = 0; i < carried.count; ++i) arguments[carried.firstParameter + i].constant = {};
  return buildUntilTypesHold(
      carried, [&](size_t i) -> ValueType& { return arguments[i].type; },
      [&](bool& /*isFinal*/) { return specialize(stored, arguments); });
}

Graph fitLoopBody(const Attributes& attributes, std::span<const ValueInfo> operands) {
  std::vector<ValueInfo> arguments(operands.begin(), operands.end());
  arguments.resize(std::max(arguments.size(), kFirstCarried));
  arguments[0] = {.type = {DType::Int64, Dims()}};
  arguments[1] = {.type = {DType::Bool, Dims()}};
  return fitBody(*attributes.graph("body"), std::move(arguments),
                 carriedByLoop(carriedCount(attributes)));
}

Region loopRegion(Builder& builder, std::vector<ValueType> parameters, Carried carried,
                  const BodyFunction& body) {
  std::optional<ValueId> previousStart;
  const auto build = [&](bool& isFinal) {
    if (previousStart) builder.releaseNames(*previousStart);
    const size_t reliances = builder.shapeReliances();
    Region region(builder, parameters, body);
    previousStart = region.first;
    // A body with too few results is refused later, by the node's shape rule.
    const bool isWhole = region.results.size() >= carried.firstResult + carried.count;
    isFinal = !isWhole || builder.shapeReliances() == reliances;
    return region;
  };
  return buildUntilTypesHold(carried, [&](size_t i) -> ValueType& { return parameters[i]; }, build);
}

Values makeIf(Value condition, const std::function<Values()>& thenBranch,
              const std::function<Values()>& elseBranch) {
  Builder& builder = condition.builder();
  const std::vector<Region> regions{
      Region(builder, {}, [&](const Values&) { return thenBranch(); }),
      Region(builder, {}, [&](const Values&) { return elseBranch(); })};
  Closure closure = closeRegions(builder, regions);
  closure.captures.insert(closure.captures.begin(), condition);
  return builder.multiOp(
      "If", closure.captures,
      {{"then_branch", std::make_shared<const Graph>(std::move(closure.graphs[0]))},
       {"else_branch", std::make_shared<const Graph>(std::move(closure.graphs[1]))}},
      regions[0].results.size());
}

Values makeLoop(Builder& builder, Value tripCount, Value condition, const Values& initial,
                const BodyFunction& body) {
  std::vector<ValueType> parameters{{DType::Int64, Dims()}, {DType::Bool, Dims()}};
  // ONNX's checker wants the condition to have the rank of the body's parameter.
  if (condition && condition.type().shape == Dims{1}) condition = squeeze(condition, {0});
  Values operands{tripCount, condition};
  for (const Value value : initial) {
    parameters.push_back(value.type());
    operands.push_back(value);
  }
  Attributes attributes;
  const Region region = loopRegion(builder, parameters, carriedByLoop(initial.size()), body);
  const size_t resultCount = attachBody(builder, region, operands, attributes);
  return builder.multiOp("Loop", operands, attributes, resultCount - 1);
}

void addControlFlowOps(OpRegistry& registry) {
  registry.add({.name = "If",
                .signature = "cond:bool, captures*:any -> outputs+:any",
                .attributes = "then_branch:graph, else_branch:graph",
                .traits = kExactDtypes | kAnyRank,
                .shape = ifShape});
  registry.add(
      {.name = "Loop",
       .signature = "M?:int64, cond?:bool, v_initial*:any -> v_final_and_scan_outputs+:any",
       .attributes = "body:graph, captures:int=0",
       .traits = kExactDtypes | kAnyRank,
       .shape = loopShape});
}

}  // namespace heddle::ops
