// Elementwise operators reduced to plain functions of up to three numbers, with no attributes. This
// is what a backend implements, whether a node runs alone or as part of a fused program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/dtype.h"

namespace heddle {

class Graph;
struct Node;

enum class OpcodeKind : uint8_t {
  /// Takes and gives numbers. The exception is the first argument of Where, which is a bool.
  Arithmetic,
  /// Exists only for float32. For another dtype, its operator is expanded.
  Activation,
  /// Takes numbers and gives a bool.
  Comparison,
  /// Takes and gives bools.
  Connective,
  /// Takes and gives numbers, but always runs as a step of its own.
  Unfused,
};

/// The one list of opcodes. A row holds the opcode, its kind, and the one or two operators that it
/// computes. The arguments are the operator's operands, followed by its attributes `alpha` and
/// `beta` if it has them. A row without an operator is a special case that operationOf recognises.
///
/// The build fails if an opcode has no loop in cpu/micro/element_loops.cpp, or if a fusible one
/// has no function in webgpu/shaders/library.
// clang-format off
#define HEDDLE_OPCODES(X)                                     \
  X(Abs, Arithmetic, "Abs")                                   \
  X(Neg, Arithmetic, "Neg")                                   \
  X(Sign, Arithmetic, "Sign")                                 \
  X(Floor, Arithmetic, "Floor")                               \
  X(Ceil, Arithmetic, "Ceil")                                 \
  X(Round, Arithmetic, "Round")                               \
  X(Reciprocal, Arithmetic, "Reciprocal")                     \
  X(Sqrt, Arithmetic, "Sqrt")                                 \
  X(Exp, Arithmetic, "Exp")                                   \
  X(Log, Arithmetic, "Log")                                   \
  X(Erf, Arithmetic, "Erf")                                   \
  X(Sin, Arithmetic, "Sin")                                   \
  X(Cos, Arithmetic, "Cos")                                   \
  X(Tanh, Arithmetic, "Tanh")                                 \
  X(Square, Arithmetic, "") /* Pow with the exponent 2 */     \
  X(Cube, Arithmetic, "") /* Pow with the exponent 3 */       \
  X(PowHalf, Arithmetic, "") /* Pow with the exponent 0.5 */  \
  X(Add, Arithmetic, "Add")                                   \
  X(Sub, Arithmetic, "Sub")                                   \
  X(Mul, Arithmetic, "Mul")                                   \
  X(Div, Arithmetic, "Div")                                   \
  X(Min, Arithmetic, "Min")                                   \
  X(Max, Arithmetic, "Max")                                   \
  X(Where, Arithmetic, "Where")                               \
  X(Relu, Activation, "Relu")                                 \
  X(Sigmoid, Activation, "Sigmoid")                           \
  X(Silu, Activation, "") /* Swish with an alpha of 1 */      \
  X(Gelu, Activation, "Gelu")                                 \
  X(GeluTanh, Activation, "") /* Gelu approximated by tanh */ \
  X(HardSwish, Activation, "HardSwish")                       \
  X(PRelu, Activation, "PRelu", "LeakyRelu")                  \
  X(Swish, Activation, "Swish")                               \
  X(Clip, Activation, "Clip")                                 \
  X(HardSigmoid, Activation, "HardSigmoid")                   \
  X(IsNaN, Comparison, "IsNaN")                               \
  X(Equal, Comparison, "Equal")                               \
  X(Less, Comparison, "Less", "Greater")                      \
  X(LessOrEqual, Comparison, "LessOrEqual", "GreaterOrEqual") \
  X(Not, Connective, "Not")                                   \
  X(And, Connective, "And")                                   \
  X(Or, Connective, "Or")                                     \
  X(Xor, Connective, "Xor")                                   \
  X(Tan, Unfused, "Tan")                                      \
  X(Asin, Unfused, "Asin")                                    \
  X(Acos, Unfused, "Acos")                                    \
  X(Atan, Unfused, "Atan")                                    \
  X(Sinh, Unfused, "Sinh")                                    \
  X(Cosh, Unfused, "Cosh")                                    \
  X(Asinh, Unfused, "Asinh")                                  \
  X(Acosh, Unfused, "Acosh")                                  \
  X(Atanh, Unfused, "Atanh")                                  \
  X(Mod, Unfused, "Mod")                                      \
  X(Fmod, Unfused, "") /* Mod with fmod set */                \
  X(Pow, Unfused, "Pow")                                      \
  X(BitwiseNot, Unfused, "BitwiseNot")                        \
  X(BitwiseAnd, Unfused, "BitwiseAnd")                        \
  X(BitwiseOr, Unfused, "BitwiseOr")                          \
  X(BitwiseXor, Unfused, "BitwiseXor")                        \
  X(ShiftLeft, Unfused, "BitShift")                           \
  X(ShiftRight, Unfused, "") /* BitShift to the right */
// clang-format on

enum class Opcode : uint8_t {
#define HEDDLE_OPCODE(name, ...) name,
  HEDDLE_OPCODES(HEDDLE_OPCODE)
#undef HEDDLE_OPCODE
};

/// Indexed by Opcode.
inline constexpr OpcodeKind kOpcodeKinds[] = {
#define HEDDLE_OPCODE(name, kind, ...) OpcodeKind::kind,
    HEDDLE_OPCODES(HEDDLE_OPCODE)
#undef HEDDLE_OPCODE
};

constexpr OpcodeKind kindOf(Opcode code) { return kOpcodeKinds[static_cast<size_t>(code)]; }
constexpr bool isFusible(Opcode code) { return kindOf(code) != OpcodeKind::Unfused; }
constexpr bool isConnective(Opcode code) { return kindOf(code) == OpcodeKind::Connective; }
/// Whether the result is a bool.
constexpr bool isPredicate(Opcode code) {
  return kindOf(code) == OpcodeKind::Comparison || isConnective(code);
}

/// The dtype in which a fused program computes an opcode.
constexpr DType fusedDType(Opcode code) {
  return isConnective(code) ? DType::Bool : DType::Float32;
}

std::string_view opcodeName(Opcode code);

inline constexpr size_t kMaxArguments = 3;

struct Operation {
  /// The literal if there is one, and otherwise the node's operand at the position `input`.
  struct Argument {
    size_t input = 0;
    std::optional<double> literal;
  };

  Opcode opcode;
  std::vector<Argument> arguments;
};

/// The opcode and arguments that compute a node, or nothing if no single opcode does.
std::optional<Operation> operationOf(const Graph& graph, const Node& node);

/// The operators that HEDDLE_OPCODES names.
std::vector<std::string_view> operatorsWithOpcodes();

}  // namespace heddle
