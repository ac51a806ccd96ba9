#include "passes/fuse/opcode.h"

#include <algorithm>
#include <limits>

#include "graph/op_def.h"

namespace heddle {
namespace {

using enum Opcode;

struct OpcodeNames {
  const char* opcode;
  const char* op;
  const char* otherOp = "";
};

/// Indexed by Opcode.
constexpr OpcodeNames kOpcodeNames[] = {
#define HEDDLE_OPCODE(name, kind, ...) {#name, __VA_ARGS__},
    HEDDLE_OPCODES(HEDDLE_OPCODE)
#undef HEDDLE_OPCODE
};

/// An operator's opcode, before a node's attributes and constants select a special case.
std::optional<Opcode> listedOpcode(std::string_view op) {
  for (const OpcodeNames& names : kOpcodeNames) {
    if (op == names.op || op == names.otherOp) return static_cast<Opcode>(&names - kOpcodeNames);
  }
  return std::nullopt;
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

std::string_view opcodeName(Opcode code) { return kOpcodeNames[static_cast<size_t>(code)].opcode; }

std::optional<Operation> operationOf(const Graph& graph, const Node& node) {
  if (!node.op->has(kElementwise) || node.op->has(kCustom)) return std::nullopt;
  const std::optional<Opcode> listed = listedOpcode(node.op->name);
  if (!listed) return std::nullopt;
  // A GPU may store a value as float16, but it still computes in float32.
  const DType dtype = graph.value(node.inputs[0]).type.dtype;
  const bool isFloat32 =
      dtype == DType::Float32 || (dtype == DType::Float16 && node.op->has(kOnDevice));
  if (kindOf(*listed) == OpcodeKind::Activation && !isFloat32) return std::nullopt;

  Operation operation{*listed};
  auto& [opcode, arguments] = operation;
  const Attributes& attributes = node.attributes;
  for (size_t i = 0; i < node.inputs.size(); ++i) arguments.push_back({i});
  for (const char* name : {"alpha", "beta"}) {
    if (attributes.has(name)) arguments.push_back({.literal = attributes.real(name)});
  }
  if (node.op->name.starts_with("Greater")) std::swap(arguments[0], arguments[1]);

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
  for (const OpcodeNames& row : kOpcodeNames) {
    for (const std::string_view name : {row.op, row.otherOp}) {
      if (!name.empty()) names.push_back(name);
    }
  }
  return names;
}

}  // namespace heddle
