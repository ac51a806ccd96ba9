// The operators with which language models read weights of a few bits, scaled block by block.
//
// Where uint8 holds narrower values, they are packed along the last axis, the first in the lowest
// bits, and each row starts on a new byte. An omitted zero point is then the middle of the range.

#include "graph/expressions.h"
#include "ops/contrib/contrib.h"
#include "ops/contrib/expert_product.h"
#include "ops/control/control_flow.h"
#include "ops/families.h"
#include "ops/quantized/quantization.h"
#include "ops/quantized/transposed_product.h"

namespace heddle::ops {
namespace {

int64_t valuesPerByte(const OpCall& call) {
  const int64_t bits = call.attributes.integer("bits");
  if (bits != 2 && bits != 4 && bits != 8) {
    fail(ErrorCode::Unsupported, "bits must be 2, 4 or 8, not ", bits);
  }
  return 8 / bits;
}

int64_t blockSizeOf(const OpCall& call) {
  const int64_t size = call.attributes.integer("block_size");
  if (size < 16 || size > (1 << 30) || (size & (size - 1)) != 0) {
    fail(ErrorCode::InvalidArgument, "block_size must be a power of two from 16 up, not ", size);
  }
  return size;
}

double middleOfRange(const OpCall& call) { return 1 << (8 / valuesPerByte(call) - 1); }

/// MatMulNBits keeps its matrix transposed: a row of `depth` weights for each of its `columns`.
struct WeightLayout {
  explicit WeightLayout(const OpCall& call)
      : depth(call.attributes.integer("K")),
        columns(call.attributes.integer("N")),
        perByte(valuesPerByte(call)),
        blockSize(blockSizeOf(call)),
        blocks(ceilDiv(depth, blockSize)) {
    if (depth < 0 || columns < 0) fail(ErrorCode::InvalidArgument, "K and N cannot be negative");
  }

  int64_t rowBytes() const { return checkedMultiply(blocks, blockSize / perByte); }
  int64_t zeroPointsPerRow(DType dtype) const {
    return dtype == DType::Uint8 ? ceilDiv(blocks, perByte) : blocks;
  }

  int64_t depth;
  int64_t columns;
  int64_t perByte;
  int64_t blockSize;
  int64_t blocks;
};

/// The shape rule of a product whose weights, scales and so on are those of so many `matrices`.
void stackedProductShape(ShapeCall& call, const Dim& matrices, bool byTranspose = false) {
  const int64_t depth = call.attributes.integer("K");
  const int64_t columns = call.attributes.integer("N");
  const auto expectPerColumn = [&](size_t input, int64_t count, const char* what) {
    call.expectEqual(product(call.shape(input)), matrices * columns * count, what);
  };
  call.expectRank(0, 1, kMaxRank);
  call.expectEqual(call.dim(0, -1), byTranspose ? columns : depth, "the last dimension of A and K");
  expectPerColumn(1, call.has(2) ? WeightLayout(call).rowBytes() : depth,
                  "the size of B and what the attributes give");
  if (call.has(2))
    expectPerColumn(2, WeightLayout(call).blocks, "the numbers of scales and of blocks");
  if (call.has(3)) {
    if (call.dtype(3) != DType::Uint8 && call.dtype(3) != call.dtype(0)) {
      fail(ErrorCode::InvalidArgument, "zero_points must be uint8 or of A's dtype, not ",
           call.dtype(3));
    }
    expectPerColumn(3, WeightLayout(call).zeroPointsPerRow(call.dtype(3)),
                    "the numbers of zero points and of blocks");
  }
  if (call.has(4)) {
    call.expectRank(4, 1);
    call.expectAtLeast(call.dim(4, 0), depth, "the length of g_idx");
  }
  if (call.has(5)) expectPerColumn(5, 1, "the length of bias and N");
  Dims shape = call.shape(0);
  shape.back() = byTranspose ? depth : columns;
  call.setShape(shape);
}

void matMulNBitsShape(ShapeCall& call) {
  refuseIf(call.attributes.integerOr("weight_prepacked", 0) != 0, "weight_prepacked");
  stackedProductShape(call, 1);
}

void expertProductShape(ShapeCall& call) { stackedProductShape(call, call.dim(1, 0)); }

/// A row at a time, so that only one expert's weights are gathered at once.
Values expandExpertProduct(Expansion& call) {
  const int64_t columns = call.attributes.integer("N");
  const auto multiply = [&](const Values& items) -> Values {
    const auto part = [&](size_t input) {
      return call[input] ? gather(call[input], items[1], 0) : Value();
    };
    const Value row = unsqueeze(items[0], {0});
    if (!call[2]) {
      const Value weights = reshape(part(1), {columns, dimOf(row, 1)});
      return {emit("Gemm", {row, weights, part(5)}, {{"transB", 1}})};
    }
    return {emit("com.microsoft.MatMulNBits", {row, part(1), part(2), part(3), {}, part(5)},
                 call.attributes)};
  };
  const Value rows = makeScan({}, {call[0], call[kExpertOfRow]}, multiply)[0];
  return {reshape(rows, {dimOf(call[0], 0), columns})};
}

/// The real weights, as [N, K].
Value dequantizedRows(Expansion& call) {
  const WeightLayout layout(call);
  const auto rows = [&](size_t input, int64_t length) {
    return reshape(call[input], {layout.columns, length});
  };
  const Value blockOf = call.has(4) ? slice(call[4], 0, 0, layout.depth)
                                    : iota(call.builder, layout.depth) / layout.blockSize;
  Value weights =
      cast(unpackBytes(rows(1, layout.rowBytes()), layout.perByte, layout.depth), call.dtype());
  if (call.has(3)) {
    Value zeros = rows(3, layout.zeroPointsPerRow(call.dtype(3)));
    if (zeros.dtype() == DType::Uint8) zeros = unpackBytes(zeros, layout.perByte, layout.blocks);
    weights = weights - gather(cast(zeros, call.dtype()), blockOf, 1);
  } else {
    weights = weights - middleOfRange(call);
  }
  return weights * gather(rows(2, layout.blocks), blockOf, 1);
}

Values expandMatMulNBits(Expansion& call) {
  const Value y = matmul(call[0], transpose(dequantizedRows(call), {1, 0}));
  return {call.has(5) ? y + reshape(call[5], {call.attributes.integer("N")}) : y};
}

void gatherBlockQuantizedShape(ShapeCall& call) {
  const bool bytes = call.dtype() == DType::Uint8;
  if (!bytes && call.dtype() != DType::Uint4 && call.dtype() != DType::Int4) {
    fail(ErrorCode::InvalidArgument, "data must be uint8, uint4 or int4, not ", call.dtype());
  }
  const auto axis = static_cast<ptrdiff_t>(call.axis("gather_axis"));
  const int64_t perByte = bytes ? valuesPerByte(call) : 1;
  Dims shape = call.shape(0);
  shape.back() = shape.back() * perByte;
  expectBlocks(call, call.shape(2), shape, call.axis("quantize_axis"), blockSizeOf(call));
  if (call.has(3)) expectBlocks(call, call.shape(3), call.shape(2), shape.size() - 1, perByte);
  shape.insert(shape.erase(shape.begin() + axis), call.shape(1).begin(), call.shape(1).end());
  call.setShape(shape);
}

Values expandGatherBlockQuantized(Expansion& call) {
  Value data = call[0];
  Value zeros = call[3];
  if (data.dtype() == DType::Uint8) {
    const int64_t perByte = valuesPerByte(call);
    data = unpackBytes(data, perByte, dimOf(data, -1) * perByte);
    zeros = zeros ? unpackBytes(zeros, perByte, dimOf(call[2], -1))
                  : full(call.builder, {shapeOf(call[2])}, DType::Uint8, middleOfRange(call));
  }
  const Value table =
      emit("DequantizeLinear", {data, call[2], zeros},
           {{"axis", call.axis("quantize_axis")}, {"block_size", blockSizeOf(call)}});
  return {gather(table, call[1], call.attributes.integer("gather_axis"))};
}

}  // namespace

Value unpackBytes(Value bytes, int64_t perByte, Extent count) {
  if (perByte > 1) {
    Builder& builder = bytes.builder();
    Ints lifts;
    for (int64_t i = 1; i <= perByte; ++i) lifts.push_back(8 - i * 8 / perByte);
    const Value lift = builder.constant(Tensor::fromInts(DType::Uint8, {perByte}, lifts));
    const Value high = emit("BitShift", {unsqueeze(bytes, {-1}), lift}, {{"direction", "LEFT"}});
    const Value values =
        emit("BitShift", {high, builder.scalar(DType::Uint8, static_cast<double>(lifts[0]))},
             {{"direction", "RIGHT"}});
    const auto last = static_cast<int64_t>(bytes.rank()) - 1;
    bytes = reshape(values, {shapeOf(bytes, 0, last), dimOf(bytes, last) * perByte});
  }
  return slice(bytes, -1, 0, count);
}

Value expertProduct(const Values& operands, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kExpertProduct),
              .signature = "A:F, B:N2, scales?:F, zero_points?:uint8, g_idx?:int32, bias?:F, "
                           "experts:int64 -> Y:F",
              .attributes = "K:int, N:int, accuracy_level:int=0, bits:int=32, block_size:int=1",
              .traits = kDequantizes,
              .shape = expertProductShape,
              .expand = expandExpertProduct});
  return operands[0].builder().add(kOp, operands, attributes)[0];
}

Value transposedNBitsProduct(ListOf<Value> operands, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kTransposedNBits),
              .signature = "A:F, B:uint8, scales:F, zero_points?:N -> Y:F",
              .attributes = "K:int, N:int, bits:int, block_size:int",
              .traits = kDequantizes,
              .shape = [](ShapeCall& call) { stackedProductShape(call, 1, /*byTranspose=*/true); },
              .expand = [](Expansion& call) -> Values {
                return {matmul(call[0], dequantizedRows(call))};
              }});
  return operands[0].builder().add(kOp, operands,
                                   attributes.select({"K", "N", "bits", "block_size"}))[0];
}

void addBlockQuantizedOps(OpRegistry& registry) {
  // accuracy_level permits arithmetic of less precision, and demands none.
  registry.add({.name = "com.microsoft.MatMulNBits",
                .signature = "A:F, B:uint8, scales:F, zero_points?:N, g_idx?:int32, bias?:F -> Y:F",
                .attributes = "K:int, N:int, accuracy_level:int=0, bits:int=4, block_size:int, "
                              "weight_prepacked?:int",
                .traits = kDequantizes,
                .shape = matMulNBitsShape,
                .expand = expandMatMulNBits});
  registry.add(
      {.name = "com.microsoft.GatherBlockQuantized",
       .signature = "data:T, indices:index, scales:F, zero_points?:T -> output:F",
       .attributes = "bits:int=4, block_size:int=128, gather_axis:int=0, quantize_axis:int=1",
       .traits = kExactDtypes | kDequantizes,
       .shape = gatherBlockQuantizedShape,
       .expand = expandGatherBlockQuantized});
}

}  // namespace heddle::ops
