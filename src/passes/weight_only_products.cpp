#include <algorithm>
#include <bit>
#include <optional>

#include "graph/expressions.h"
#include "passes/passes.h"
#include "passes/permutation.h"
#include "passes/rewriter.h"

namespace heddle {
namespace {

/// For weights without blocks, whose scale is repeated: the length at which that costs 3%.
constexpr int64_t kDefaultBlockSize = 128;

/// A matrix of parameters or of weights. An axis with one element for all has the stride 0.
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

std::optional<QuantizedMatrix> rightFactorOf(const Graph& graph, const Node& product) {
  if (!product.is("MatMul") || product.resolution == Resolution::Deferred ||
      graph.value(product.output()).type.dtype != DType::Float32 ||
      graph.value(product.input(1)).type.dims().size() != 2) {
    return {};
  }
  const Node* node = graph.producer(product.input(1));
  // A float16 product has been widened, and its weights with it.
  if (node != nullptr && node->is("Cast") && isHalfFloat(graph.value(node->input(0)).type.dtype))
    node = graph.producer(node->input(0));
  size_t depthAxis = 0;
  if (node != nullptr && node->is("Transpose")) {
    depthAxis = static_cast<size_t>(permutationOf(*node, 2)[0]);
    node = graph.producer(node->input(0));
  }
  if (node == nullptr || !node->is("DequantizeLinear") || node->resolution != Resolution::Static ||
      !std::ranges::all_of(node->inputs,
                           [&](ValueId id) { return graph.value(id).isConstant(); })) {
    return {};
  }
  const Tensor& weights = graph.value(node->input(0)).constant;
  const Tensor& scales = graph.value(node->input(1)).constant;
  const DType dtype = weights.dtype();
  if ((dtype != DType::Int4 && dtype != DType::Uint4 && dtype != DType::Int8 &&
       dtype != DType::Uint8) ||
      scales.dtype() != graph.value(node->output()).type.dtype || weights.size() == 0) {
    return {};
  }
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
    const bool alongDepth = normalizeAxis(node->attributes.integer("axis"), 2) == depthAxis;
    const int64_t size = node->attributes.integer("block_size");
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
  if (node->input(2) != kNoValue) {
    matrix.zeroPoints = matrix.scales;
    matrix.zeroPoints.elements = &graph.value(node->input(2)).constant;
    if (matrix.zeroPoints.elements->size() != scales.size()) return {};
  }
  return matrix;
}

/// For each column a row of `rowBytes`, which starts with its `steps` values made unsigned. With no
/// elements, every value is zero.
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

Value multiply(Value x, const QuantizedMatrix& matrix) {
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
  return emit("com.microsoft.MatMulNBits", {x, weights, builder.constant(scales), zeroPoints},
              {{"K", matrix.depth},
               {"N", matrix.columns},
               {"bits", bits},
               {"block_size", matrix.blockSize}});
}

}  // namespace

Graph formWeightOnlyProducts(Graph graph) {
  // Where activations are quantised too, whole columns of bytes are left to the integer products.
  const bool quantizes = anyNode(
      graph, [](const Graph& /*owner*/, const Node& node) { return node.is("QuantizeLinear"); });
  const auto factorOf = [&](const Graph& owner, const Node& node) {
    std::optional<QuantizedMatrix> matrix = rightFactorOf(owner, node);
    if (!matrix || matrix->scales.stepStride != 0 || bitsOf(matrix->weights.elements->dtype()) != 8)
      return matrix;
    const Node* left = owner.producer(node.input(0));
    return quantizes || (left != nullptr && left->is("DequantizeLinear")) ? std::nullopt : matrix;
  };
  const auto hasFactor = [&](const Graph& owner, const Node& node) {
    return factorOf(owner, node).has_value();
  };
  return rewriteWhere(
      std::move(graph), hasFactor, [&](Rewriter& rewriter, const Node& node) -> Values {
        return {multiply(rewriter[node.input(0)], factorOf(rewriter.source(), node).value())};
      });
}

}  // namespace heddle
