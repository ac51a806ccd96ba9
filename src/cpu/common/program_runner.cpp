#include "cpu/common/program_runner.h"

#include <algorithm>
#include <array>
#include <limits>

#include "cpu/common/broadcast.h"
#include "cpu/matmul/blocking.h"

namespace heddle::cpu {
namespace {

using Program = ElementwiseProgram;
using Kind = Program::Argument::Kind;

/// The elements of all the strips that a program uses at once: half of a first-level cache.
constexpr size_t kWorkingSet = 4096;
constexpr size_t kCacheLineElements = 16;

constexpr size_t kResultSlot = Program::kMaxOperands;
constexpr size_t kFirstBufferSlot = kResultSlot + 1;
constexpr size_t kFirstConstantSlot = kFirstBufferSlot + Program::kMaxInstructions;
constexpr size_t kSlotCount = kFirstConstantSlot + Program::kMaxInstructions * kMaxArguments;
static_assert(kSlotCount * kCacheLineElements <= kWorkingSet);

/// For each instruction, the last that reads it.
std::vector<size_t> lastReadersIn(const Program& program) {
  std::vector<size_t> last(program.instructions.size());
  for (size_t i = 0; i < last.size(); ++i) {
    for (const auto& [kind, index] : program.instructions[i].arguments) {
      if (kind == Kind::Instruction) last[index] = i;
    }
  }
  return last;
}

}  // namespace

ProgramRunner::ProgramRunner(const Program& program, size_t position) : position_(position) {
  const std::vector<size_t> lastReaders = lastReadersIn(program);
  // The instruction after which each buffer is free. No loop writes the buffer that it reads, since
  // bools and floats differ in width.
  std::vector<size_t> busyUntil;
  for (const auto& [opcode, arguments] : program.instructions) {
    Step step{.loop = findElementLoop(opcode, fusedDType(opcode)),
              .arguments = {},
              .result = kResultSlot};
    for (size_t k = 0; k < arguments.size(); ++k) {
      const auto [kind, index] = arguments[k];
      if (kind == Kind::Operand) operandCount_ = std::max<size_t>(operandCount_, index + 1);
      step.arguments[k] = static_cast<Slot>(kind == Kind::Operand    ? index
                                            : kind == Kind::Constant ? kFirstConstantSlot + index
                                                                     : steps_[index].result);
    }
    if (steps_.size() + 1 < program.instructions.size()) {
      size_t buffer = 0;
      while (buffer < busyUntil.size() && busyUntil[buffer] >= steps_.size()) ++buffer;
      busyUntil.resize(std::max(busyUntil.size(), buffer + 1));
      busyUntil[buffer] = lastReaders[steps_.size()];
      step.result = static_cast<Slot>(kFirstBufferSlot + buffer);
    }
    steps_.push_back(step);
  }

  bufferCount_ = busyUntil.size();
  const size_t strips = operandCount_ + bufferCount_ + program.constants.size() + 1;
  stripLength_ = kWorkingSet / strips / kCacheLineElements * kCacheLineElements;
  constants_ =
      Tensor::allocate(DType::Float32, shapeOfSizes({program.constants.size(), stripLength_}));
  for (size_t i = 0; i < program.constants.size(); ++i) {
    std::fill_n(constants_.data<float>() + i * stripLength_, stripLength_, program.constants[i]);
  }
}

void ProgramRunner::run(const Operands& operands, float* elements, Block block) const {
  if (block.stride == block.columns) block = {block.first, block.rows * block.columns};
  const Tensor& result = operands.out();
  alignas(64) std::array<float, kWorkingSet> memory;
  std::array<const void*, kSlotCount> strips;
  const auto buffer = [&](size_t index) { return &memory[index * stripLength_]; };
  for (size_t i = 0; i < bufferCount_; ++i) strips[kFirstBufferSlot + i] = buffer(i);
  for (size_t i = 0, count = constants_.size() / stripLength_; i < count; ++i) {
    strips[kFirstConstantSlot + i] = constants_.data<float>() + i * stripLength_;
  }

  // An epilogue's first operand is the result itself.
  const size_t firstRead = position_ == 0 ? 0 : 1;
  const auto operand = [&](size_t k) -> const Tensor& {
    return operands.in(position_ + k - firstRead);
  };
  std::array<std::optional<Broadcast>, Program::kMaxOperands> broadcasts;
  std::array<StripReader, Program::kMaxOperands> readers;
  size_t shortestRow = std::numeric_limits<size_t>::max();
  for (size_t k = firstRead; k < operandCount_; ++k) {
    broadcasts[k].emplace(operand(k).shape(), result.shape());
    shortestRow = std::min(shortestRow, broadcasts[k]->rowLength());
  }
  const StripCut cut(shortestRow, stripLength_);

  for (size_t row = 0; row < block.rows; ++row) {
    const size_t end = block.first + row * block.stride + block.columns;
    Strip strip{};
    for (size_t position = end - block.columns; position < end; position += strip.count) {
      strip.count = cut.lengthAt(position, end);
      strips[kResultSlot] = elements + (position - block.first);
      if (firstRead == 1) strips[0] = strips[kResultSlot];
      for (size_t k = firstRead; k < operandCount_; ++k) {
        if (!readers[k].moveTo(*broadcasts[k], position, strip.count)) continue;
        strips[k] = broadcasts[k]->read(operand(k).data(), widthOf(operand(k).dtype()), position,
                                        strip.count,
                                        reinterpret_cast<std::byte*>(buffer(bufferCount_ + k)));
      }
      for (const Step& step : steps_) {
        for (size_t k = 0; k < kMaxArguments; ++k) strip.operands[k] = strips[step.arguments[k]];
        strip.result = const_cast<void*>(strips[step.result]);
        step.loop(strip);
      }
    }
  }
}

}  // namespace heddle::cpu
