#include "passes/opcode.h"

#include <algorithm>
#include <limits>

#include "graph/op_def.h"

namespace heddle {
namespace {

using enum Opcode;

struct Spelling {
  std::string_view name;
  /// Before the node's attributes and constants have refined it.
  Opcode opcode;
};

// clang-format off
constexpr Spelling kSpellings[] = {
    {"Abs", Abs}, {"Neg", Neg}, {"Sign", Sign}, {"Floor", Floor}, {"Ceil", Ceil}, {"Round", Round},
    {"Reciprocal", Reciprocal}, {"Sqrt", Sqrt}, {"Exp", Exp}, {"Log", Log}, {"Erf", Erf},
    {"Sin", Sin}, {"Cos", Cos}, {"Tan", Tan}, {"Asin", Asin}, {"Acos", Acos}, {"Atan", Atan},
    {"Sinh", Sinh}, {"Cosh", Cosh}, {"Tanh", Tanh},
    {"Asinh", Asinh}, {"Acosh", Acosh}, {"Atanh", Atanh},
    {"Add", Add}, {"Sub", Sub}, {"Mul", Mul}, {"Div", Div}, {"Mod", Mod}, {"Pow", Pow},
    {"Min", Min}, {"Max", Max},
    {"BitwiseNot", BitwiseNot}, {"BitwiseAnd", BitwiseAnd}, {"BitwiseOr", BitwiseOr},
    {"BitwiseXor", BitwiseXor}, {"BitShift", ShiftLeft},
    {"Not", Not}, {"And", And}, {"Or", Or}, {"Xor", Xor}, {"Where", Where},
    {"IsNaN", IsNaN}, {"Equal", Equal}, {"Less", Less}, {"LessOrEqual", LessOrEqual},
    {"Greater", Less}, {"GreaterOrEqual", LessOrEqual},
    {"Relu", Relu}, {"Sigmoid", Sigmoid}, {"Gelu", Gelu}, {"HardSwish", HardSwish},
    {"PRelu", PRelu}, {"LeakyRelu", PRelu}, {"Swish", Swish}, {"Clip", Clip},
    {"HardSigmoid", HardSigmoid}};
// clang-format on

bool isActivation(Opcode opcode) {
  return (opcode >= Relu && opcode <= HardSwish) || (opcode >= PRelu && opcode <= HardSigmoid);
}

Operation ofFirstOperand(Opcode opcode) { return {opcode, {{.input = 0}}}; }

/// The powers that are common enough to have opcodes of their own.
std::optional<Opcode> simplePower(const Tensor& exponent) {
  if (!exponent || exponent.size() != 1) return std::nullopt;
  if (exponent.doubleAt(0) == 2) return Square;
  if (exponent.doubleAt(0) == 3) return Cube;
  if (exponent.doubleAt(0) == 0.5) return PowHalf;
  return std::nullopt;
}

}  // namespace

std::optional<Operation> operationOf(const Graph& graph, const Node& node) {
  if (!node.op->has(kElementwise) || node.op->has(kCustom)) return std::nullopt;
  const Spelling* spelling = std::ranges::find(kSpellings, node.op->name, &Spelling::name);
  if (spelling == std::end(kSpellings)) return std::nullopt;
  // A device computes in float32 with what it stores as float16.
  const DType dtype = graph.value(node.inputs[0]).type.dtype;
  const bool isFloat32 =
      dtype == DType::Float32 || (dtype == DType::Float16 && node.op->has(kOnDevice));
  if (isActivation(spelling->opcode) && !isFloat32) return std::nullopt;

  Operation operation{spelling->opcode};
  auto& [opcode, arguments] = operation;
  const Attributes& attributes = node.attributes;
  for (size_t i = 0; i < node.inputs.size(); ++i) arguments.push_back({i});
  for (const char* name : {"alpha", "beta"}) {
    if (attributes.has(name)) arguments.push_back({.literal = attributes.real(name)});
  }
  if (spelling->name.starts_with("Greater")) std::swap(arguments[0], arguments[1]);

  if ((opcode == Min || opcode == Max) && arguments.size() != 2) return std::nullopt;
  if (opcode == Mod && attributes.flag("fmod")) opcode = Fmod;
  if (opcode == ShiftLeft && attributes.string("direction") == "RIGHT") opcode = ShiftRight;
  if (opcode == Gelu && attributes.string("approximate") == "tanh") opcode = GeluTanh;
  if (opcode == Swish && attributes.real("alpha") == 1) return ofFirstOperand(Silu);
  if (opcode == Pow && isFloat32) {
    if (const auto power = simplePower(graph.value(node.inputs[1]).constant)) {
      return ofFirstOperand(*power);
    }
  }
  if (opcode == Clip) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    arguments.resize(3);
    if (node.input(1) == kNoValue) arguments[1].literal = -kInfinity;
    if (node.input(2) == kNoValue) arguments[2].literal = kInfinity;
  }
  return operation;
}

std::vector<std::string_view> operatorsWithOpcodes() {
  std::vector<std::string_view> names;
  for (const Spelling& spelling : kSpellings) names.push_back(spelling.name);
  return names;
}

}  // namespace heddle
