#include "api/call.h"

#include <algorithm>

#include "api/port.h"
#include "base/error.h"
#include "base/finally.h"
#include "graph/copier.h"
#include "graph/expressions.h"
#include "graph/print.h"

namespace heddle {
namespace {

void expectFits(const Port& input, const ValueType& given) {
  const ValueType& wanted = input.type;
  const auto mayBeEqual = [](const Dim& a, const Dim& b) {
    return !a.isConstant() || !b.isConstant() || a == b;
  };
  const bool typed = given.dtype == wanted.dtype && given.sequence == wanted.sequence &&
                     given.key == wanted.key && (wanted.optional || !given.optional);
  const bool shaped =
      !given.shape || !wanted.shape || std::ranges::equal(*given.shape, *wanted.shape, mayBeEqual);
  if (typed && shaped) return;
  fail(typed ? ErrorCode::ShapeMismatch : ErrorCode::InvalidArgument, "call: the input ", input,
       " must be ", wanted, ", not ", given);
}

/// A graph's nodes may rely on the sizes that its inputs fix or share. An argument that is not
/// known to have one is reshaped to it, which either costs nothing or fails the run.
class DeclaredSizes {
 public:
  /// Learns from an argument that fits what the input's free sizes are.
  void learn(const Port& input, Value argument) {
    if (!argument.type().shape) return;
    const auto certainty = [](const Dim& dim) {
      return dim.isConstant() ? 2 : dim.name().empty() ? 0 : 1;
    };
    int64_t axis = 0;
    for (const Dim& dim : input.type.dims()) {
      auto& source = sources_.try_emplace(dim, argument, axis).first->second;
      if (certainty(argument.dim(axis)) > certainty(source.first.dim(source.second)))
        source = {argument, axis};
      ++axis;
    }
  }

  Value impose(const Port& input, Value argument) {
    if (!input.type.shape) return argument;
    Builder& builder = argument.builder();
    std::string name = builder.nodeName();
    const Finally restore([&] { builder.setNodeName(std::move(name)); });
    builder.setNodeName(text("call/", input.name));
    const Dims& declared = *input.type.shape;
    if (!argument.type().shape) {
      argument =
          reshape(argument, {gather(shapeOf(argument), builder.ints(allAxes(declared.size())), 0)});
    }
    // One axis at a time, since a reshape compares only the numbers of elements.
    for (int64_t axis = 0; axis < std::ssize(declared); ++axis) {
      const Dim& dim = declared[static_cast<size_t>(axis)];
      const auto [source, sourceAxis] = sources_.try_emplace(dim, argument, axis).first->second;
      if (argument.dim(axis) == (dim.isConstant() ? dim : source.dim(sourceAxis))) continue;
      const Extent size = dim.isConstant() ? Extent(dim.value()) : dimOf(source, sourceAxis);
      argument = reshape(argument, {shapeOf(argument, 0, axis), size,
                                    shapeOf(argument, axis + 1, std::ssize(declared))});
    }
    return argument;
  }

 private:
  /// For each declared size, the argument that tells most about it, and the axis.
  std::map<Dim, std::pair<Value, int64_t>, Dim::Order> sources_;
};

}  // namespace

std::vector<ValueId> weightsOf(const Graph& graph) {
  const Uses uses(graph);
  std::vector<ValueId> weights;
  for (ValueId id = 0; id < graph.values().size(); ++id) {
    const ValueInfo& value = graph.value(id);
    if (!value.isConstant() || uses.readers(id).empty()) continue;
    const DType dtype = value.type.dtype;
    const bool isLiteral = value.constant.rank() == 0 &&
                           (value.name.empty() || value.name.front() == kGeneratedNamePrefix);
    if (isFloat(dtype) && bitsOf(dtype) >= 16 && !isLiteral) weights.push_back(id);
  }
  return weights;
}

Values call(Builder& builder, const Graph& graph, const std::map<std::string, Value>& arguments,
            const std::map<ValueId, VariableRef>& variables) {
  GraphCopier copier(graph, builder);
  const std::vector<Port> inputs = inputPorts(graph);
  std::vector<ValueId> given;
  DeclaredSizes sizes;
  for (const auto& [name, argument] : arguments) {
    const Port* input = findPort(inputs, name);
    if (input == nullptr) {
      fail(ErrorCode::InvalidArgument, "call: there is no input \"", name, "\"; the inputs are ",
           inputs);
    }
    expectFits(*input, argument.type());
    sizes.learn(*input, argument);
    given.push_back(input->value);
  }
  for (const ValueId input : graph.inputsNeededFor(graph.outputs())) {
    if (std::ranges::count(given, input) == 0) failForMissingInput(graph.value(input));
  }
  for (const auto& [name, argument] : arguments) {
    const Port& input = *findPort(inputs, name);
    copier.bind(input.value, sizes.impose(input, argument));
  }
  builder.relyOnShapes();
  for (const auto& [weight, variable] : variables) {
    try {
      variable->expectFits(graph.value(weight).constant);
    } catch (const Error& error) {
      fail(error.code(), "call: the weight \"", graph.value(weight).name, "\": ", error.what());
    }
    copier.bind(weight, builder.variable(variable));
  }
  return copier.copyAll();
}

}  // namespace heddle
