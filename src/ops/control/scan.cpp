// Scan and SequenceMap: loops over the slices of tensors, and over the items of sequences.
#include <algorithm>
#include <limits>

#include "graph/expressions.h"
#include "ops/control/control_flow.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

/// An attribute with one entry for each of `count` sequences, all 0 by default.
Ints perSequence(const Attributes& attributes, std::string_view name, size_t count) {
  Ints values = attributes.intsOr(name, Ints(count));
  if (values.size() != count) {
    fail(ErrorCode::InvalidArgument, name, " must have ", count, " entries, not ", values.size());
  }
  return values;
}

/// How many of the node's operands are its own, rather than captured.
size_t ownOperandCount(const Expansion& call) {
  const int64_t captures = call.attributes.integer("captures");
  if (captures < 0 || captures >= static_cast<int64_t>(call.inputCount())) {
    fail(ErrorCode::InvalidArgument, "there is nothing to iterate over");
  }
  return call.inputCount() - static_cast<size_t>(captures);
}

/// The length that several operands share. Were one shorter, reading past its end would be an
/// error.
Value commonLength(const Values& lengths) {
  return lengths.size() == 1 ? lengths[0] : emit("Max", lengths);
}

/// Puts a stack, whose iterations lie along the first axis, in the order and place that Scan asks
/// for.
Value arrangeStack(Value stack, int64_t axis, bool reversed) {
  if (reversed) stack = slice(stack, 0, -1, std::numeric_limits<int64_t>::min(), -1);
  if (axis == 0) return stack;
  if (!stack.type().shape) {
    return emit("ConcatFromSequence", {emit("SplitToSequence", {stack}, {{"keepdims", 0}})},
                {{"axis", axis}, {"new_axis", 1}});
  }
  Ints permutation = sequence(1, static_cast<int64_t>(stack.rank()));
  permutation.insert(
      permutation.begin() + static_cast<ptrdiff_t>(normalizeAxis(axis, stack.rank())), 0);
  return transpose(stack, permutation);
}

Values expandScan(Expansion& call) {
  const size_t own = ownOperandCount(call);
  const int64_t scanned = call.attributes.integer("num_scan_inputs");
  const size_t carried = own - static_cast<size_t>(scanned);
  if (scanned < 1 || scanned > static_cast<int64_t>(own) || carried > call.outputCount()) {
    fail(ErrorCode::InvalidArgument, "num_scan_inputs cannot be ", scanned);
  }
  const Ints axes = perSequence(call.attributes, "scan_input_axes", own - carried);
  const Ints backwards = perSequence(call.attributes, "scan_input_directions", own - carried);
  Values lengths;
  for (size_t i = 0; i < axes.size(); ++i) {
    lengths.push_back(dimOf(call[carried + i], axes[i]));
    if (lengths[0].info().contents && lengths[i].info().contents) {
      call.expectEqual(lengths[0].info().contents->at(0), lengths[i].info().contents->at(0),
                       "the sequences' lengths");
    }
  }
  const Value length = reshape(commonLength(lengths), {});

  const Values initial(call.inputs().begin(),
                       call.inputs().begin() + static_cast<ptrdiff_t>(carried));
  Values results = makeLoop(call.builder, length, {}, initial, [&](const Values& parameters) {
    Values arguments = call.inputs();
    std::ranges::copy(std::span(parameters).subspan(2), arguments.begin());
    for (size_t i = 0; i < axes.size(); ++i) {
      const Value index = backwards[i] != 0 ? -1 - parameters[0] : parameters[0];
      arguments[carried + i] = gather(arguments[carried + i], index, axes[i]);
    }
    Values outputs = call.builder.inlineGraph(*call.attributes.graph("body"), arguments);
    outputs.insert(outputs.begin(), parameters[1]);
    return outputs;
  });

  const Ints stackAxes = perSequence(call.attributes, "scan_output_axes", results.size() - carried);
  const Ints reversed = perSequence(call.attributes, "scan_output_directions", stackAxes.size());
  for (size_t i = 0; i < stackAxes.size(); ++i) {
    results[carried + i] = arrangeStack(results[carried + i], stackAxes[i], reversed[i] != 0);
  }
  return results;
}

Values expandSequenceMap(Expansion& call) {
  const Graph& body = *call.attributes.graph("body");
  const std::span<const Value> own = std::span(call.inputs()).first(ownOperandCount(call));
  Values lengths;
  for (const Value operand : own) {
    if (operand.type().sequence) lengths.push_back(emit("SequenceLength", {operand}));
  }
  Values empty;
  for (const GraphOutput& output : body.outputs()) {
    empty.push_back(
        call.builder.op("SequenceEmpty", {}, {{"dtype", body.value(output.value).type.dtype}}));
  }
  return makeLoop(call.builder, commonLength(lengths), {}, empty, [&](const Values& parameters) {
    Values arguments = call.inputs();
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i].type().sequence) arguments[i] = emit("SequenceAt", {own[i], parameters[0]});
    }
    Values outputs{parameters[1]};
    for (const Value item : call.builder.inlineGraph(body, arguments)) {
      outputs.push_back(emit("SequenceInsert", {parameters[outputs.size() + 1], item}));
    }
    return outputs;
  });
}

/// The type of what Scan takes from a tensor in each iteration.
ValueType sliceType(ValueType type, int64_t axis) {
  if (type.shape) {
    type.shape->erase(type.shape->begin() +
                      static_cast<ptrdiff_t>(normalizeAxis(axis, type.shape->size())));
  }
  return type;
}

}  // namespace

std::vector<ValueInfo> bodyArguments(const Node& node, std::vector<ValueInfo> operands) {
  if (node.is("If")) return {operands.begin() + 1, operands.end()};
  const size_t own = node.attributes.graph("body")->inputs().size() -
                     static_cast<size_t>(node.attributes.integer("captures"));
  const auto takeTypesOf = [&](const Graph& body) {
    operands.resize(body.inputs().size());
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i].type = body.value(body.inputs()[i]).type;
  };
  if (node.is("Loop")) {
    takeTypesOf(fitLoopBody(node.attributes, operands));
  } else if (node.is("Scan")) {
    const auto scanned = static_cast<size_t>(node.attributes.integer("num_scan_inputs"));
    const Ints axes = perSequence(node.attributes, "scan_input_axes", scanned);
    const size_t carried = own - scanned;
    for (size_t i = 0; i < scanned; ++i) {
      operands[carried + i] = {.type = sliceType(operands[carried + i].type, axes[i])};
    }
    takeTypesOf(fitBody(*node.attributes.graph("body"), operands, {.count = carried}));
  } else {
    for (size_t i = 0; i < own; ++i) operands[i].type.sequence = false;
  }
  for (size_t i = 0; i < own; ++i) operands[i].constant = {};
  return operands;
}

Values makeScan(const Values& initial, const Values& sequences, const BodyFunction& body,
                Attributes attributes) {
  if (sequences.empty()) fail(ErrorCode::InvalidArgument, "Scan: there is nothing to iterate over");
  Builder& builder = sequences[0].builder();
  const Ints axes = perSequence(attributes, "scan_input_axes", sequences.size());
  Values operands = initial;
  std::vector<ValueType> parameters;
  for (const Value value : initial) parameters.push_back(value.type());
  for (size_t i = 0; i < sequences.size(); ++i) {
    operands.push_back(sequences[i]);
    parameters.push_back(sliceType(sequences[i].type(), axes[i]));
  }
  const size_t resultCount =
      attachBody(builder, loopRegion(builder, parameters, {.count = initial.size()}, body),
                 operands, attributes);
  return builder.multiOp("Scan", operands, attributes.set("num_scan_inputs", sequences.size()),
                         resultCount);
}

Values makeSequenceMap(const Values& operands, const BodyFunction& body) {
  if (operands.empty())
    fail(ErrorCode::InvalidArgument, "SequenceMap: there is nothing to iterate over");
  Builder& builder = operands[0].builder();
  std::vector<ValueType> parameters;
  for (const Value operand : operands) {
    parameters.push_back(operand.type());
    parameters.back().sequence = false;
  }
  Values all = operands;
  Attributes attributes;
  const size_t resultCount =
      attachBody(builder, Region(builder, parameters, body), all, attributes);
  return builder.multiOp("SequenceMap", all, attributes, resultCount);
}

void addScanOps(OpRegistry& registry) {
  registry.add(
      {.name = "Scan",
       .signature = "initial_state_and_scan_inputs+:any -> final_state_and_scan_outputs+:any",
       .attributes = "body:graph, captures:int=0, num_scan_inputs:int, scan_input_axes?:ints, "
                     "scan_input_directions?:ints, scan_output_axes?:ints, "
                     "scan_output_directions?:ints",
       .traits = kExactDtypes | kAnyRank,
       .expand = expandScan});
  registry.add({.name = "SequenceMap",
                .signature = "input_sequence:seq(T), additional_inputs*:any -> out_sequence+:any",
                .attributes = "body:graph, captures:int=0",
                .traits = kExactDtypes | kAnyRank,
                .expand = expandSequenceMap});
}

}  // namespace heddle::ops
