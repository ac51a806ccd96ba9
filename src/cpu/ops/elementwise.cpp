// One kernel for every elementwise operator. It cuts the result into strips, presents each operand
// as contiguous elements of the dtype that the loop wants, and calls the loop. A second kernel runs
// fused programs.

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/common/broadcast.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/common/program_runner.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/element_loops.h"

namespace heddle::cpu {
namespace {

/// Three float32 operands and a result of this length fill half of an L1 cache.
constexpr size_t kStripLength = 1024;
constexpr size_t kStripBytes = kStripLength * sizeof(uint64_t);
constexpr size_t kTileLength = 16 * kStripLength;

/// An operand of a loop: one of the node's or, if there is a literal, that.
struct Source {
  size_t input = 0;
  Tensor literal;
};
using Sources = std::vector<Source>;

/// A dtype that holds every value of this one and has more loops, or else Undefined.
DType wider(DType dtype) {
  if (isFloat(dtype) && bitsOf(dtype) < 64) {
    return bitsOf(dtype) < 32 ? DType::Float32 : DType::Float64;
  }
  if (isInteger(dtype) && bitsOf(dtype) < 64) {
    return bitsOf(dtype) < 32 ? DType::Int32 : DType::Int64;
  }
  return DType::Undefined;
}

class ElementwiseKernel final : public TiledKernel {
 public:
  /// Computes in `dtype`, or in the next wider one that has a loop.
  ElementwiseKernel(Opcode opcode, DType dtype, const Sources& sources) {
    DType computed = dtype;
    while ((loop_ = findElementLoop(opcode, computed)) == nullptr) {
      computed = wider(computed);
      if (computed == DType::Undefined) {
        fail(ErrorCode::Unsupported, "the CPU has no kernel for ", dtype);
      }
    }
    for (const Source& source : sources) inputs_.push_back({source, computed});
    if (opcode == Opcode::Where) inputs_[0].dtype = DType::Bool;
    resultDType_ = isPredicate(opcode) ? DType::Bool : computed;
    mayFail_ = isInteger(computed) && (opcode == Opcode::Div || opcode == Opcode::Mod ||
                                       opcode == Opcode::Fmod || opcode == Opcode::Pow);
  }

 private:
  struct Input {
    const Tensor& of(const Operands& operands) const {
      return source.literal ? source.literal : operands.in(source.input);
    }

    Source source;
    /// As the loop reads it.
    DType dtype;
    Broadcast broadcast;
  };

  Work prepare(const Operands& operands) override {
    const Tensor& result = operands.out();
    size_t row = result.size();
    for (Input& input : inputs_) {
      input.broadcast = Broadcast(input.of(operands).shape(), result.shape());
      row = std::min(row, input.broadcast.rowLength());
    }
    cut_ = StripCut(row, kStripLength);
    return {.tiles = (result.size() - 1) / kTileLength + 1,
            .tileCost = kTileLength,
            .scratchBytes = (kMaxArguments + 1) * kStripBytes,
            .callerOnly = mayFail_};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& result = operands.out();
    const size_t end = std::min(last * kTileLength, result.size());
    const size_t resultWidth = widthOf(result.dtype());
    // Holds what is about to be converted, operand or result.
    std::byte* spare = scratch + kMaxArguments * kStripBytes;
    std::array<StripReader, kMaxArguments> readers;
    Strip strip{};
    for (size_t position = first * kTileLength; position < end; position += strip.count) {
      strip.count = cut_.lengthAt(position, end);
      for (size_t k = 0; k < inputs_.size(); ++k) {
        const Input& input = inputs_[k];
        if (!readers[k].moveTo(input.broadcast, position, strip.count)) continue;
        strip.operands[k] = present(input, input.of(operands), position, strip.count,
                                    scratch + k * kStripBytes, spare);
      }
      std::byte* target = result.data() + position * resultWidth;
      strip.result = result.dtype() == resultDType_ ? target : spare;
      loop_(strip);
      if (strip.result != target) convert(resultDType_, spare, result.dtype(), target, strip.count);
    }
  }

  static const std::byte* present(const Input& input, const Tensor& tensor, size_t first,
                                  size_t count, std::byte* buffer, std::byte* spare) {
    const bool asItIs = tensor.dtype() == input.dtype;
    const std::byte* elements = input.broadcast.read(tensor.data(), widthOf(tensor.dtype()), first,
                                                     count, asItIs ? buffer : spare);
    if (asItIs) return elements;
    convert(tensor.dtype(), elements, input.dtype, buffer, count);
    return buffer;
  }

  ElementLoop loop_ = nullptr;
  std::vector<Input> inputs_;
  /// As the loop writes it.
  DType resultDType_;
  /// Integers may be divided by zero, and only the calling thread can throw.
  bool mayFail_;
  StripCut cut_;
};

/// The dtype in which a node's arithmetic is defined.
DType arithmeticDType(Opcode opcode, const KernelRequest& request) {
  const DType first = request.dtype();
  if (opcode == Opcode::Where) return request.dtype(1);
  if (opcode != Opcode::Pow) return first;
  const DType exponent = request.dtype(1);
  if (first == DType::Float32 && exponent == first) return first;
  if (isFloat(first) || isFloat(exponent)) return DType::Float64;
  return first == DType::Uint64 && !isSignedInteger(exponent) ? first : DType::Int64;
}

KernelFactory createElementwise(KernelRequest& request) {
  const auto [opcode, arguments] = operationOf(request.graph, request.node).value();
  const DType dtype = arithmeticDType(opcode, request);
  Sources sources;
  for (const auto& [input, literal] : arguments) {
    sources.push_back({input, literal ? Tensor::scalar(dtype, *literal) : Tensor()});
  }
  return copiesOf(ElementwiseKernel(opcode, dtype, sources));
}

class ProgramKernel final : public TiledKernel {
 public:
  explicit ProgramKernel(const KernelRequest& request)
      : runner_(ElementwiseProgram::from(request.attributes), 0) {}

 private:
  Work prepare(const Operands& operands) override {
    const size_t size = operands.out().size();
    return {.tiles = (size - 1) / kTileLength + 1,
            .tileCost = std::min(size, kTileLength) * runner_.instructionCount()};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const size_t end = std::min(last * kTileLength, operands.out().size());
    const size_t start = first * kTileLength;
    runner_.run(operands, operands.out().data<float>() + start, {start, end - start});
  }

  ProgramRunner runner_;
};

}  // namespace

void addElementwiseKernels(KernelTable& table) {
  // What has no opcode, such as an activation of another dtype than float32, takes its expansion.
  for (const std::string_view name : operatorsWithOpcodes()) {
    table.add(name, createElementwise, [](const Graph& graph, const Node& node) {
      return operationOf(graph, node).has_value();
    });
  }
  table.add(kFusedElementwise, create<ProgramKernel>);
}

}  // namespace heddle::cpu
