// In attributes, each instruction is its opcode, the number of its arguments, and then the kind and
// the index of each.
#include "passes/fuse/elementwise_program.h"

namespace heddle {

ElementwiseProgram ElementwiseProgram::from(const Attributes& attributes) {
  ElementwiseProgram program;
  for (const double constant : attributes.reals("constants")) {
    program.constants.push_back(static_cast<float>(constant));
  }
  const Ints& code = attributes.ints("program");
  for (auto next = code.begin(); next != code.end();) {
    Instruction instruction{static_cast<Opcode>(*next++)};
    for (int64_t left = *next++; left > 0; --left, next += 2) {
      instruction.arguments.push_back(
          {static_cast<Argument::Kind>(next[0]), static_cast<uint32_t>(next[1])});
    }
    program.instructions.push_back(std::move(instruction));
  }
  return program;
}

void ElementwiseProgram::addTo(Attributes& attributes) const {
  Ints code;
  for (const auto& [opcode, arguments] : instructions) {
    code.push_back(static_cast<int64_t>(opcode));
    code.push_back(static_cast<int64_t>(arguments.size()));
    for (const auto& [kind, index] : arguments) {
      code.push_back(static_cast<int64_t>(kind));
      code.push_back(index);
    }
  }
  attributes.set("program", std::move(code));
  attributes.set("constants", std::vector<double>(constants.begin(), constants.end()));
}

}  // namespace heddle
