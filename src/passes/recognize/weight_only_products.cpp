#include <algorithm>
#include <bit>
#include <optional>

#include "graph/expressions.h"
#include "ops/quantized/transposed_product.h"
#include "passes/passes.h"
#include "passes/recognize/quantized_forms.h"

namespace heddle {
namespace {

using namespace pattern;

/// Weights without blocks get a copy of their scale for each block of this size, which adds 3%.
constexpr int64_t kDefaultBlockSize = 128;

/// A matrix of weights, scales or zero points. The stride is 0 along an axis that shares one value.
struct Grid {
  const Tensor* elements = nullptr;
  size_t stepStride = 0;
  size_t columnStride = 0;
};

struct QuantizedMatrix {
  int64_t depth;
  int64_t columns;
  int64_t blockSize;
  Grid weights;
  Grid scales;
  Grid zeroPoints;
};

/// The matched weights as a MatMulNBits sees them, unless it cannot express their scales.
std::optional<QuantizedMatrix> matrixOf(const Found& m, const DequantizedWeights& factor,
                                        size_t depthAxis) {
  const Attributes& attributes = m.node(factor.dequantized).attributes;
  const Tensor& weights = m.info(factor.integers).constant;
  const Tensor& scales = m.info(factor.scale).constant;
  const auto gridOf = [&](const Tensor& matrix) {
    const auto row = static_cast<size_t>(matrix.dim(1));
    return depthAxis == 0 ? Grid{&matrix, row, 1} : Grid{&matrix, 1, row};
  };
  QuantizedMatrix matrix{weights.shape()[depthAxis],
                         weights.shape()[1 - depthAxis],
                         kDefaultBlockSize,
                         gridOf(weights),
                         {&scales}};
  if (scales.size() > 1) {
    const bool alongDepth = normalizeAxis(attributes.integer("axis"), 2) == depthAxis;
    const int64_t size = attributes.integer("block_size");
    if (size == 0 && !alongDepth && scales.rank() == 1) {
      matrix.scales.columnStride = 1;
    } else if (alongDepth && scales.rank() == 2 && size >= 16 && size <= 2 * matrix.depth + 256 &&
               std::has_single_bit(static_cast<uint64_t>(size))) {
      matrix.blockSize = size;
      matrix.scales = gridOf(scales);
    } else {
      return {};
    }
  }
  if (m.has(factor.zeroPoint)) {
    matrix.zeroPoints = matrix.scales;
    matrix.zeroPoints.elements = &m.info(factor.zeroPoint).constant;
    if (matrix.zeroPoints.elements->size() != scales.size()) return {};
  }
  return matrix;
}

/// Packs each column into a row of `rowBytes`, as `steps` unsigned values and then padding. A grid
/// without elements counts as all zeros.
Tensor packRows(const Grid& grid, DType dtype, size_t steps, size_t columns, int64_t rowBytes) {
  Tensor rows = Tensor::zeros(DType::Uint8, {static_cast<int64_t>(columns), rowBytes});
  const size_t bits = bitsOf(dtype);
  const size_t halves = bits == 4 ? 1 : 0;
  const unsigned sign = dtype == DType::Int4 || dtype == DType::Int8 ? 1U << (bits - 1) : 0;
  const uint8_t* from = grid.elements != nullptr ? grid.elements->data<uint8_t>() : nullptr;
  // A band of the depth at a time, whose cache lines then serve the neighbouring columns too.
  constexpr size_t kBand = 128;
  for (size_t band = 0; band < steps; band += kBand) {
    const size_t end = std::min(band + kBand, steps);
    for (size_t column = 0; column < columns; ++column) {
      uint8_t* row = rows.data<uint8_t>() + column * static_cast<size_t>(rowBytes);
      for (size_t step = band; step < end; ++step) {
        const size_t at = step * grid.stepStride + column * grid.columnStride;
        const unsigned value = from != nullptr ? from[at >> halves] >> (at & halves) * 4 : 0;
        row[step >> halves] |= ((value & ((1U << bits) - 1)) ^ sign) << (step & halves) * 4;
      }
    }
  }
  return rows;
}

Value multiply(Value x, const QuantizedMatrix& matrix, bool byTranspose) {
  const DType dtype = matrix.weights.elements->dtype();
  const int64_t bits = bitsOf(dtype);
  const int64_t blocks = ceilDiv(matrix.depth, matrix.blockSize);
  const auto columns = static_cast<size_t>(matrix.columns);
  const Tensor scales = Tensor::allocate(DType::Float32, {matrix.columns, blocks});
  for (size_t i = 0, perColumn = scales.size() / columns; i < scales.size(); ++i) {
    const Grid& grid = matrix.scales;
    scales.data<float>()[i] = static_cast<float>(grid.elements->doubleAt(
        i % perColumn * grid.stepStride + i / perColumn * grid.columnStride));
  }
  Builder& builder = x.builder();
  const Value weights =
      builder.constant(packRows(matrix.weights, dtype, static_cast<size_t>(matrix.depth), columns,
                                blocks * matrix.blockSize * bits / 8));
  // The zero of a signed dtype is the middle of the range, which is MatMulNBits's default.
  Value zeroPoints;
  if (matrix.zeroPoints.elements != nullptr || dtype == DType::Uint4 || dtype == DType::Uint8) {
    zeroPoints = builder.constant(packRows(matrix.zeroPoints, dtype, static_cast<size_t>(blocks),
                                           columns, ceilDiv(blocks * bits, 8)));
  }
  const Values operands{x, weights, builder.constant(scales), zeroPoints};
  const Attributes attributes{
      {"K", matrix.depth}, {"N", matrix.columns}, {"bits", bits}, {"block_size", matrix.blockSize}};
  return byTranspose ? ops::transposedNBitsProduct(operands, attributes)
                     : emit("com.microsoft.MatMulNBits", operands, attributes);
}

bool widensHalves(const Graph& graph, const Node& cast) {
  return isHalfFloat(graph.value(cast.input(0)).type.dtype);
}

}  // namespace

Graph formWeightOnlyProducts(Graph graph, NearMisses* report) {
  const DequantizedWeights& weights = dequantizedWeights();
  const Pattern x = any();
  // A float16 product has been widened, and its weights with it.
  const Pattern right = anyOf({op("Cast", {weights.factor}, widensHalves), weights.factor});
  const Pattern product = op("MatMul", {x, right});
  const bool quantizes = std::ranges::any_of(
      graph.nodes(), [](const Node& node) { return node.is("QuantizeLinear"); });

  const auto replace = [&](Match& m) -> Outcome {
    const Tensor& integers = m.info(weights.integers).constant;
    const DType dtype = integers.dtype();
    if (m.info(product).type.dtype != DType::Float32 || integers.rank() != 2 ||
        integers.size() == 0 || (dtype != DType::Int4 && dtype != DType::Uint4 && !isByte(dtype))) {
      return decline("it is not a float32 product by a matrix of 4 or 8 bits");
    }
    if (!weights.hasConstantParameters(m) ||
        m.info(weights.scale).type.dtype != m.info(weights.dequantized).type.dtype) {
      return decline("the scale or the zero point is computed, or the scale has another dtype");
    }
    const size_t depthAxis = weights.depthAxis(m);
    std::optional<QuantizedMatrix> matrix = matrixOf(m, weights, depthAxis);
    // A gradient multiplies by the transpose of a matrix whose scales suit the forward product.
    const bool byTranspose = !matrix;
    if (byTranspose) matrix = matrixOf(m, weights, 1 - depthAxis);
    if (!matrix) return decline("the scales are not by column, or by blocks of 16, 32, 64... rows");
    // Where activations are quantised too, whole columns of bytes are left to the integer products.
    if (isByte(dtype) && matrix->scales.stepStride == 0) {
      const Node* left = m.graph().producer(m.id(x));
      if (left != nullptr && left->is("DequantizeLinear")) return {};
      if (quantizes) return decline("the model quantises other activations, but not this one");
    }
    return multiply(m[x], *matrix, byTranspose);
  };
  // Several products may read the same weights.
  const Rule rule{"MatMulNBits", product, replace, /*allowsSharing=*/true};
  return applyRules(std::move(graph), {rule}, report);
}

}  // namespace heddle
