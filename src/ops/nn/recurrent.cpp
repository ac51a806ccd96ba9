// RNN, GRU and LSTM. Each direction is one product of all steps' inputs with W, and then a Scan
// over time whose body is the cell. DynamicQuantizeLSTM differs only in how it multiplies.
#include "ops/nn/recurrent.h"

#include <string_view>

#include "graph/expressions.h"
#include "ops/control/control_flow.h"
#include "ops/families.h"
#include "ops/nn/recurrent_activations.h"

namespace heddle::ops {
namespace {

/// DynamicQuantizeLSTM's further operands: a scale and a zero point for W, and then for R.
constexpr size_t kQuantization = kPeepholes + 1;

Values splitEvenly(Value x, size_t parts) {
  return x.builder().multiOp("Split", {x}, {{"axis", -1}, {"num_outputs", parts}}, parts);
}

/// One direction of a node.
struct Direction {
  /// This direction's part of an operand that has one of shape `shape` for each direction. The
  /// Reshape refuses a misfit that symbolic sizes hid from the rule.
  Value part(Value whole, const Extents& shape) const {
    const Value parts = reshape(whole, {count, shapeFrom(call.builder, shape)});
    return gather(parts, call.builder.integer(index), 0);
  }

  /// The gates' weights in W or R, as the right side of a product with rows of `width` elements.
  Value weights(RecurrentOperand operand, Value width) const {
    return transpose(part(call[operand], {hidden * gates, width}), {1, 0});
  }

  /// Multiplies such rows by those weights. Quantised ones are stored transposed.
  std::function<Value(Value)> multiplier(RecurrentOperand operand, Value width) const {
    if (!call.has(kQuantization)) {
      return [right = weights(operand, width)](Value rows) { return matmul(rows, right); };
    }
    const size_t first = kQuantization + (operand == kW ? 0 : 2);
    const Value right = part(call[operand], {width, hidden * gates});
    const Value scale = gather(call[first], call.builder.integer(index), 0);
    const Value zeroPoint = gather(call[first + 1], call.builder.integer(index), 0);
    return [=](Value rows) {
      return emit("com.microsoft.DynamicQuantizeMatMul", {rows, right, scale, zeroPoint});
    };
  }

  /// The biases of the input and of the state; both omitted if there are none.
  Values biases() const {
    return call.has(kBias) ? splitEvenly(part(call[kBias], {hidden * (2 * gates)}), 2) : Values(2);
  }

  /// The cell's activation number `which`, of a gate's input.
  Value gate(size_t which, Value x) const {
    if (!call.attributes.has("clip")) return activations[which](x);
    const double limit = call.attributes.real("clip");
    return activations[which](minimum(maximum(x, -limit), limit));
  }

  const Expansion& call;
  int64_t index;
  size_t count;
  int64_t gates;
  /// The size of a state, as dimOf gives it.
  Value hidden;
  std::span<const GateActivation> activations;
};

/// What a cell makes of one direction's weights, outside the loop.
struct Recurrence {
  /// To add to the projected inputs; omitted if there is none.
  Value bias;
  /// The next states, the hidden one first, from a step's projected input and the last states.
  std::function<Values(Value input, const Values& states)> step;
};

Value summedBiases(const Direction& direction) {
  const Values biases = direction.biases();
  return biases[0] ? biases[0] + biases[1] : Value();
}

Recurrence simpleRecurrence(const Direction& direction) {
  const Value weights = direction.weights(kR, direction.hidden);
  return {summedBiases(direction), [=](Value input, const Values& states) -> Values {
            return {direction.gate(0, matmul(states[0], weights) + input)};
          }};
}

Value blend(Value update, Value last, Value candidate) {
  return (1 - update) * candidate + update * last;
}

/// The GRU that resets the state after its product with R, so that one product serves all gates.
Recurrence resetAfterProduct(const Direction& direction) {
  const Value weights = direction.weights(kR, direction.hidden);
  const Values biases = direction.biases();
  return {biases[0], [=](Value input, const Values& states) -> Values {
            const Value product = matmul(states[0], weights);
            const Values h = splitEvenly(biases[1] ? product + biases[1] : product, 3);
            const Values x = splitEvenly(input, 3);
            const Value update = direction.gate(0, x[0] + h[0]);
            const Value reset = direction.gate(0, x[1] + h[1]);
            return {blend(update, states[0], direction.gate(1, x[2] + reset * h[2]))};
          }};
}

Recurrence gatedRecurrence(const Direction& direction) {
  if (direction.call.attributes.flag("linear_before_reset")) return resetAfterProduct(direction);
  const Values weights = splitEvenly(direction.weights(kR, direction.hidden), 3);
  return {summedBiases(direction), [=](Value input, const Values& states) -> Values {
            const Values x = splitEvenly(input, 3);
            const Value update = direction.gate(0, matmul(states[0], weights[0]) + x[0]);
            const Value reset = direction.gate(0, matmul(states[0], weights[1]) + x[1]);
            const Value candidate = direction.gate(1, matmul(reset * states[0], weights[2]) + x[2]);
            return {blend(update, states[0], candidate)};
          }};
}

Recurrence memoryRecurrence(const Direction& direction) {
  // The order of the gates in the weights, and of the first three in the peepholes.
  enum Gate : uint8_t { kInput, kOutput, kForget, kCandidate };
  const auto multiply = direction.multiplier(kR, direction.hidden);
  const Value given = direction.call[kPeepholes];
  const Values peepholes =
      given ? splitEvenly(direction.part(given, {direction.hidden * 3}), 3) : Values();
  const bool coupled = direction.call.attributes.flag("input_forget");
  return {summedBiases(direction), [=](Value input, const Values& states) -> Values {
            const Values sums = splitEvenly(multiply(states[0]) + input, 4);
            const auto open = [&](Gate gate, Value memory) {
              return direction.gate(
                  0, peepholes.empty() ? sums[gate] : sums[gate] + peepholes[gate] * memory);
            };
            const Value admit = open(kInput, states[1]);
            const Value retain = coupled ? 1 - admit : open(kForget, states[1]);
            const Value memory = retain * states[1] + admit * direction.gate(1, sums[kCandidate]);
            // As in ONNX Runtime, `clip` bounds the gates' inputs and not the memory.
            return {open(kOutput, memory) * direction.activations[2](memory), memory};
          }};
}

struct Cell {
  int64_t gates;
  size_t states;
  std::span<const std::string_view> activations;
  Recurrence (*recurrence)(const Direction&);
};

constexpr std::string_view kDefaultActivations[] = {"Sigmoid", "Tanh", "Tanh"};
constexpr Cell kSimpleCell{1, 1, std::span(kDefaultActivations).last(1), simpleRecurrence};
constexpr Cell kGatedCell{3, 1, std::span(kDefaultActivations).first(2), gatedRecurrence};
constexpr Cell kMemoryCell{4, 2, kDefaultActivations, memoryRecurrence};

size_t directionCount(const Attributes& attributes) {
  return attributes.string("direction") == "bidirectional" ? 2 : 1;
}

bool isBatchFirst(const Attributes& attributes) { return attributes.integerOr("layout", 0) != 0; }

/// Checks an operand's shape, if the operand is there.
void expectShape(OpCall& call, size_t input, const Dims& shape, const char* what) {
  if (call.has(input)) call.expectSameShape(call.shape(input), shape, what);
}

void recurrentRule(ShapeCall& call, const Cell& cell) {
  const Attributes& attributes = call.attributes;
  const size_t directions = directionCount(attributes);
  gateActivations(attributes, cell.activations, directions);
  if (attributes.has("clip") && !(attributes.real("clip") > 0)) {
    fail(ErrorCode::InvalidArgument, "clip must be positive, not ", attributes.real("clip"));
  }
  call.expectRank(kX, 3);
  call.expectRank(kR, 3);
  const bool batchFirst = isBatchFirst(attributes);
  const bool quantized = call.has(kQuantization);
  const Dim& steps = call.dim(kX, batchFirst ? 1 : 0);
  const Dim& batch = call.dim(kX, batchFirst ? 0 : 1);
  Dim hidden = call.dim(kR, quantized ? 1 : 2);
  if (attributes.has("hidden_size")) {
    hidden = call.expectEqual(hidden, attributes.integer("hidden_size"),
                              "the hidden size of R and hidden_size");
  }

  const Dim gates = hidden * cell.gates;
  const Dims state = batchFirst ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  const auto weights = [&](const Dim& width) {
    return quantized ? Dims{directions, width, gates} : Dims{directions, gates, width};
  };
  expectShape(call, kW, weights(call.dim(kX, 2)), "the given and needed sizes of W");
  expectShape(call, kR, weights(hidden), "the given and needed sizes of R");
  for (size_t i = kQuantization; i < call.inputCount(); ++i) {
    expectShape(call, i, call.rank(i) == 1 ? Dims{directions} : Dims{directions, gates},
                "the given and needed sizes of a scale or zero point");
  }
  expectShape(call, kBias, {directions, gates * 2}, "the given and needed sizes of B");
  expectLengthsAndStates(call, kLengths, batch, state);
  expectShape(call, kPeepholes, {directions, hidden * 3}, "the given and needed sizes of P");
  call.setShape(batchFirst ? Dims{batch, steps, directions, hidden}
                           : Dims{steps, directions, batch, hidden});
  for (size_t i = 0; i < cell.states; ++i) call.setShape(state, 1 + i);
}

/// Whether each sequence has begun and not ended at each step, as [steps, batch, 1].
Value runningSteps(Value x, Value given) {
  const Value lengths = reshape(cast(given, DType::Int64), {dimOf(x, 1)});
  const Value times = unsqueeze(iota(x.builder(), dimOf(x, 0)), {1});
  const Value running = unsqueeze(less(times, lengths), {2});
  // Reversing the steps that run changes nothing, but it refuses a length that is out of range.
  return emit("ReverseSequence", {running, lengths});
}

/// The hidden state at every step as [steps, 1, batch, hidden], and then the last states as
/// [1, batch, hidden]. Time is the first axis of `x`. `running` may be omitted.
Values runDirection(const Direction& direction, const Cell& cell, Value x, Value running) {
  const Expansion& call = direction.call;
  const Recurrence recurrence = cell.recurrence(direction);
  const Value projected = direction.multiplier(kW, dimOf(x, 2))(x);
  Values sequences{recurrence.bias ? projected + recurrence.bias : projected};
  if (running) sequences.push_back(running);

  const Value stateShape = concat({dimOf(x, 1), direction.hidden}, 0);
  Values initial;
  for (size_t i = 0; i < cell.states; ++i) {
    Value given = call[kInitialStates + i];
    if (given && isBatchFirst(call.attributes)) given = transpose(given, {1, 0, 2});
    initial.push_back(given ? direction.part(given, {stateShape})
                            : full(call.builder, {stateShape}, x.dtype(), 0));
  }

  // A step that does not run gives zeros and keeps the states, which serves both directions.
  const auto body = [&](const Values& parameters) {
    Values results = recurrence.step(parameters[cell.states], parameters);
    results.push_back(running ? where(parameters.back(), results[0], 0) : results[0]);
    for (size_t i = 0; running && i < cell.states; ++i) {
      results[i] = where(parameters.back(), results[i], parameters[i]);
    }
    return results;
  };
  const int64_t backwards =
      direction.index == 1 || call.attributes.string("direction") == "reverse";
  const Values scanned = makeScan(initial, sequences, body,
                                  {{"scan_input_directions", Ints(sequences.size(), backwards)},
                                   {"scan_output_directions", Ints{backwards}}});

  Values results{reshape(scanned.back(), {dimOf(x, 0), 1, stateShape})};
  for (size_t i = 0; i < cell.states; ++i) {
    const Value last = reshape(scanned[i], {1, stateShape});
    // As in ONNX Runtime, a sequence of length 0 ends in zeros rather than in its initial state.
    results.push_back(running ? where(unsqueeze(greater(call[kLengths], 0), {1}), last, 0) : last);
  }
  return results;
}

Values expandRecurrent(Expansion& call, const Cell& cell) {
  const bool batchFirst = isBatchFirst(call.attributes);
  const Value x = batchFirst ? transpose(call[kX], {1, 0, 2}) : call[kX];
  const Value running = call.has(kLengths) ? runningSteps(x, call[kLengths]) : Value();
  const size_t directions = directionCount(call.attributes);
  const auto activations = gateActivations(call.attributes, cell.activations, directions);

  const Value hidden = call.attributes.has("hidden_size")
                           ? call.builder.ints({call.attributes.integer("hidden_size")})
                           : dimOf(call[kR], call.has(kQuantization) ? 1 : 2);

  Values results;
  for (size_t i = 0; i < directions; ++i) {
    const auto own = std::span(activations).subspan(i * cell.activations.size());
    const Direction direction{call, static_cast<int64_t>(i), directions, cell.gates, hidden, own};
    const Values next = runDirection(direction, cell, x, running);
    if (i == 0) results = next;
    for (size_t j = 0; i > 0 && j < next.size(); ++j)
      results[j] = concat({results[j], next[j]}, -3);
  }
  for (size_t j = 0; batchFirst && j < results.size(); ++j) {
    results[j] = transpose(results[j], j == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2});
  }
  return results;
}

OpDef recurrentOp(const char* name, const Cell& cell, std::string_view signature,
                  std::string_view attributes) {
  return {.name = name,
          .signature = signature,
          .attributes = attributes,
          .shape = [&cell](ShapeCall& call) { recurrentRule(call, cell); },
          .expand = [&cell](Expansion& call) { return expandRecurrent(call, cell); }};
}

}  // namespace

void expectLengthsAndStates(OpCall& call, size_t lengths, const Dim& batch, const Dims& state) {
  expectShape(call, lengths, {batch}, "the numbers of lengths and of sequences");
  for (const size_t input : {lengths + 1, lengths + 2}) {
    expectShape(call, input, state, "the given and needed sizes of an initial state");
  }
}

bool hasUsualCell(const Node& node) {
  const Attributes& attributes = node.attributes;
  const Cell& cell = node.is("LSTM") ? kMemoryCell : (node.is("GRU") ? kGatedCell : kSimpleCell);
  const auto given = gateActivations(attributes, cell.activations, directionCount(attributes));
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].name != cell.activations[i % cell.activations.size()]) return false;
  }
  return !attributes.has("clip") && node.input(kPeepholes) == kNoValue &&
         !(node.is("LSTM") && attributes.flag("input_forget"));
}

void addRecurrentOps(OpRegistry& registry) {
  constexpr std::string_view kOneState =
      "X:F, W:F, R:F, B?:F, sequence_lens?:index, initial_h?:F -> Y?:F, Y_h?:F";
  constexpr std::string_view kTwoStates =
      "X:F, W:F, R:F, B?:F, sequence_lens?:index, initial_h?:F, initial_c?:F, P?:F "
      "-> Y?:F, Y_h?:F, Y_c?:F";
  constexpr std::string_view kQuantized =
      "X:float32, W:I, R:I, B?:float32, sequence_lens?:index, initial_h?:float32, "
      "initial_c?:float32, P?:float32, W_scale:float32, W_zero_point:I, R_scale:float32, "
      "R_zero_point:I -> Y?:float32, Y_h?:float32, Y_c?:float32";
  static const std::string kShared =
      "activation_alpha?:floats, activation_beta?:floats, activations?:strings, clip?:float, "
      "direction:forward|reverse|bidirectional=forward, hidden_size?:int";
  static const std::string kSimple = kShared + ", layout:int=0";
  static const std::string kGated = kSimple + ", linear_before_reset:int=0";
  static const std::string kMemory = kSimple + ", input_forget:int=0";
  static const std::string kTimeFirst = kShared + ", input_forget:int=0";
  registry.add(
      recurrentOp("com.microsoft.DynamicQuantizeLSTM", kMemoryCell, kQuantized, kTimeFirst));
  registry.add(recurrentOp("RNN", kSimpleCell, kOneState, kSimple));
  registry.add(recurrentOp("GRU", kGatedCell, kOneState, kGated));
  registry.add(recurrentOp("LSTM", kMemoryCell, kTwoStates, kMemory));
}

}  // namespace heddle::ops
