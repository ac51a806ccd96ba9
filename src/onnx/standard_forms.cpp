#include "onnx/standard_forms.h"

#include <algorithm>
#include <cstring>

#include "graph/expressions.h"
#include "ops/nn/attention.h"
#include "ops/nn/fused_attention.h"

namespace heddle::onnx {
namespace {

/// Among the operands of Attention.
constexpr size_t kMask = 3;

/// `from` has a row of unsigned values of `bits` for each column of `to`, which starts as zeros.
/// A signed `to` takes them less the middle of their range.
void transposePacked(const Tensor& from, size_t bits, const Tensor& to) {
  const auto steps = static_cast<size_t>(to.dim(0));
  const auto columns = static_cast<size_t>(to.dim(1));
  const size_t width = bitsOf(to.dtype());
  const bool isSigned = to.dtype() == DType::Int4 || to.dtype() == DType::Int8;
  const unsigned middle = isSigned ? 1U << (bits - 1) : 0;
  const size_t halves = width == 4 ? 1 : 0;
  auto* target = to.data<uint8_t>();
  // A band of the depth at a time, whose cache lines then serve the neighbouring columns too.
  constexpr size_t kBand = 128;
  for (size_t band = 0; band < steps; band += kBand) {
    for (size_t column = 0; column < columns; ++column) {
      const uint8_t* row = from.data<uint8_t>() + column * (from.bytes() / columns);
      for (size_t step = band; step < std::min(band + kBand, steps); ++step) {
        const unsigned value = row[step * bits / 8] >> step * bits % 8 & ((1U << bits) - 1);
        const size_t at = step * columns + column;
        target[at >> halves] |= ((value - middle) & ((1U << width) - 1)) << (at & halves) * 4;
      }
    }
  }
}

void transposeScales(const Tensor& from, const Tensor& to) {
  const auto blocks = static_cast<size_t>(to.dim(0));
  const auto columns = static_cast<size_t>(to.dim(1));
  const size_t width = bitsOf(to.dtype()) / 8;
  for (size_t i = 0; i < to.size(); ++i) {
    std::memcpy(to.data() + i * width, from.data() + (i % columns * blocks + i / columns) * width,
                width);
  }
}

/// Picks the rows before the node does, so that its expansion dequantises only those.
Value blockQuantizedLookUp(const Node& node, const Values& operands) {
  const Value table = operands[0];
  const auto axis = [&](const char* name) {
    return normalizeAxis(node.attributes.integer(name), table.rank());
  };
  // Gather takes no narrower dtype. Such a table is dequantised first, and that form is fused.
  if (!table.info().isConstant() || table.dtype() != DType::Uint8 || table.rank() < 2 ||
      axis("gather_axis") != 0 || axis("quantize_axis") == 0) {
    return {};
  }
  Builder& builder = table.builder();
  const Value rows = reshape(operands[1], {-1});
  Values picked = operands;
  for (size_t i = 0; i < picked.size(); ++i) {
    if (i != 1 && picked[i]) picked[i] = gather(picked[i], rows, 0);
  }
  picked[1] = reshape(iota(builder, dimOf(rows, 0)), {shapeOf(operands[1])});
  return builder.add(node.op, picked, node.attributes)[0];
}

/// ONNX's Attention, with the causal mask written out.
Value causalAttention(const Node& node, Values operands) {
  using namespace ops;
  const auto undefined = static_cast<UndefinedRows>(node.attributes.integer("undefined_rows"));
  operands.resize(kQueryStarts + 1);
  if (undefined != UndefinedRows::ZeroIfAllHidden || !operands[kQueryStarts]) return {};
  const Value query = operands[kQueries];
  const Value key = operands[kKeys];
  const Value bias =
      operands[kScoreBias] ? operands[kScoreBias] : query.builder().scalar(query.dtype(), 0);
  const Value mask = causalBias(bias, operands[kQueryStarts], dimOf(query, 2), dimOf(key, 2),
                                node.attributes.integer("window"));
  return emit("Attention", {query, key, operands[kValues], mask},
              node.attributes.select({"scale", "softcap"}));
}

Values withMaskForEachQuery(const Node& node, Values operands) {
  operands[kMask] = expand(operands[kMask], {dimOf(operands[0], -2), 1});
  return operands[0].builder().addCopy(node, operands);
}

}  // namespace

bool stretchesMask(const Graph& graph, const Node& node) {
  if (!node.is("Attention") || node.resolution == Resolution::Deferred ||
      node.input(kMask) == kNoValue) {
    return false;
  }
  const auto rowsOf = [&](size_t input) {
    const std::span shape = graph.value(node.input(input)).type.dims();
    return shape.size() < 2 ? Dim(1) : shape[shape.size() - 2];
  };
  return rowsOf(kMask) == 1 && rowsOf(0) != 1;
}

Values StandardForms::add(const Node& node, const Values& operands) {
  if (node.resolution == Resolution::Deferred) return {};
  if (node.is("Attention")) return withMaskForEachQuery(node, operands);
  Value result;
  if (node.is("com.microsoft.MatMulNBits")) result = blockQuantizedProduct(node, operands);
  if (node.is("com.microsoft.GatherBlockQuantized")) result = blockQuantizedLookUp(node, operands);
  if (node.is(ops::kFusedAttention)) result = causalAttention(node, operands);
  return result ? Values{result} : Values();
}

/// A MatMul by DequantizeLinear of a matrix [K, N], with blocks along K.
Value StandardForms::blockQuantizedProduct(const Node& node, Values operands) {
  enum : uint8_t { kInput, kWeights, kScales, kZeroPoints, kGroups, kBias };
  operands.resize(kBias + 1);
  const Value zeroPoints = operands[kZeroPoints];
  const auto isStored = [](Value value) { return value.info().constant.size() > 0; };
  if (operands[kGroups] || !isStored(operands[kWeights]) || !isStored(operands[kScales]) ||
      operands[kScales].dtype() == DType::Float64 ||
      (zeroPoints && (!isStored(zeroPoints) || zeroPoints.dtype() != DType::Uint8))) {
    return {};
  }
  const int64_t depth = node.attributes.integer("K");
  const int64_t columns = node.attributes.integer("N");
  const int64_t blockSize = node.attributes.integer("block_size");
  const auto bits = static_cast<size_t>(node.attributes.integer("bits"));
  // Signed weights need no zero points. Two bits become four, which more runtimes can read.
  const DType dtype = bits == 8 ? (zeroPoints ? DType::Uint8 : DType::Int8)
                                : (zeroPoints ? DType::Uint4 : DType::Int4);
  const DType real = operands[kScales].dtype();
  const Shape blocks{ceilDiv(depth, blockSize), columns};
  const Value weights = emit("DequantizeLinear",
                             {transposed(operands[kWeights], bits, dtype, {depth, columns}),
                              transposed(operands[kScales], bitsOf(real), real, blocks),
                              zeroPoints ? transposed(zeroPoints, bits, dtype, blocks) : Value()},
                             {{"axis", 0}, {"block_size", blockSize}});
  const Value product = matmul(operands[kInput], weights);
  return operands[kBias] ? product + reshape(operands[kBias], {columns}) : product;
}

Value StandardForms::transposed(Value source, size_t bits, DType dtype, const Shape& shape) {
  auto& [from, to] = transposed_[{source.info().constant.identity(), bits, dtype, shape}];
  if (!to) {
    from = source.info().constant;
    to = Tensor::zeros(dtype, shape);
    if (isFloat(dtype)) {
      transposeScales(from, to);
    } else {
      transposePacked(from, bits, to);
    }
  }
  return source.builder().constant(to);
}

}  // namespace heddle::onnx
