// An opcode is printed as a call of the library function that is named after it and its dtype,
// such as Add_float32.
#include "webgpu/programs.h"

#include <bit>

#include "base/text.h"
#include "passes/fuse/elementwise_program.h"
#include "webgpu/device/uniforms.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

std::string functionFor(Opcode opcode, DType dtype) { return text(opcodeName(opcode), "_", dtype); }

/// Constants are uniforms while there is room, so that layers which differ in one share a pipeline.
std::string addConstant(PrintedProgram& printed, double value) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  const size_t index = printed.constants.size();
  // Any further constant is written as its bits, since WGSL has no literal for infinity.
  if (index == kViews - kConstants) return text("fromBits(", bits, "u),");
  printed.constants.push_back(bits);
  return text("u.constants[", index / 4, "][", index % 4, "],");
}

std::string addTerm(PrintedProgram& printed, size_t input) {
  printed.terms.push_back(input);
  return text("term", printed.terms.size() - 1);
}

PrintedProgram printFused(const Node& node) {
  const size_t epiloguePosition = firstTerm(node);
  using Kind = ElementwiseProgram::Argument::Kind;
  const ElementwiseProgram program = ElementwiseProgram::from(node.attributes);
  PrintedProgram printed;
  size_t operand = 0;
  if (epiloguePosition > 0) printed.code = text("let a", operand++, "=x;");
  for (size_t input = epiloguePosition; input < node.inputs.size(); ++input) {
    printed.code += text("let a", operand++, "=", addTerm(printed, input), ";");
  }
  size_t result = 0;
  for (auto [opcode, arguments] : program.instructions) {
    // Residual layers add in either order, and should still share a pipeline.
    if (opcode == Opcode::Add && arguments[0].index > arguments[1].index)
      std::swap(arguments[0], arguments[1]);
    printed.code += text("let r", result++, "=", functionFor(opcode, fusedDType(opcode)), "(");
    for (const auto& [kind, index] : arguments) {
      printed.code += kind == Kind::Constant ? addConstant(printed, program.constants[index])
                                             : text(kind == Kind::Operand ? "a" : "r", index, ",");
    }
    printed.code += ");";
  }
  printed.code += text("return r", result - 1, ";");
  return printed;
}

}  // namespace

std::optional<PrintedProgram> printProgram(const Graph& graph, const Node& node,
                                           const ShaderLibrary& library) {
  if (ElementwiseProgram::isIn(node.attributes)) return printFused(node);
  const auto dtypeOf = [&](size_t input) { return computedDtype(graph, node, node.inputs[input]); };
  PrintedProgram printed;
  std::string function;
  std::string arguments;
  if (node.is("Cast")) {
    function = text("Cast_", dtypeOf(0), "_", node.attributes.dtype("to"));
    arguments = addTerm(printed, 0);
  } else if (const std::optional<Operation> operation = operationOf(graph, node)) {
    const size_t first = operation->opcode == Opcode::Where ? 1 : 0;
    const DType dtype = dtypeOf(first);
    function = functionFor(operation->opcode, dtype);
    for (const auto& [input, literal] : operation->arguments) {
      if (literal) {
        arguments += addConstant(printed, *literal);
      } else if (input < first || dtypeOf(input) == dtype) {
        arguments += addTerm(printed, input) + ",";
      } else {
        return std::nullopt;
      }
    }
  }
  if (function.empty() || !library.has(function)) return std::nullopt;
  printed.code = text("return ", function, "(", arguments, ");");
  return printed;
}

}  // namespace heddle::webgpu
