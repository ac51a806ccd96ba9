#include "webgpu/lower/cuts.h"

#include <algorithm>
#include <numeric>

#include "base/lazy.h"
#include "ops/contrib/expert_product.h"
#include "webgpu/lower/byte_ops.h"
#include "webgpu/lower/lowered_ops.h"

namespace heddle::webgpu {
namespace {

size_t rankOf(const Graph& graph, ValueId id) { return graph.value(id).type.dims().size(); }

bool isConstantMatrix(const Graph& graph, ValueId id) {
  const Tensor& tensor = graph.value(id).constant;
  return tensor.rank() >= 2 && tensor.size() > 0 && canBeLazy(tensor.dtype());
}

/// Adds the zero points and the offset of a product of bytes, unless they repeat along the cut.
bool addByteOffsets(Cut& cut, const Graph& graph, const Node& node) {
  const size_t fromEnd = rankOf(graph, node.output()) - cut.resultAxis;
  for (const size_t input : {kLeftZero, kRightZero, kSumOffset}) {
    if (node.input(input) == kNoValue) continue;
    const std::span<const Dim> dims = graph.value(node.input(input)).type.dims();
    if (dims.size() < fromEnd || dims[dims.size() - fromEnd] == 1) continue;
    if (!cut.add(graph, node, input, dims.size() - fromEnd)) return false;
  }
  return true;
}

/// The columns of a right factor, or the rows of a left one.
std::optional<Cut> productCut(const Graph& graph, const Node& node) {
  const bool isRight = isConstantMatrix(graph, node.input(1));
  if (!isRight && !isConstantMatrix(graph, node.input(0))) return {};
  const size_t input = isRight ? 1 : 0;
  const Shape& shape = graph.value(node.input(input)).constant.shape();
  const bool ofBytes = node.is(kByteMatMul);
  // A right factor of bytes is transposed.
  const size_t axis = shape.size() - (isRight && !ofBytes ? 1 : 2);
  const bool isLast = isRight || rankOf(graph, node.input(1)) == 1;
  Cut cut{shape[axis], rankOf(graph, node.output()) - (isLast ? 1 : 2)};
  cut.add(graph, node, input, axis);
  if (ofBytes && !addByteOffsets(cut, graph, node)) return {};
  return cut;
}

/// The weights, scales, zero points and bias each hold the columns of the result one after another.
/// In a product by experts, they do so after an axis of those.
std::optional<Cut> blockProductCut(const Graph& graph, const Node& node) {
  const size_t axis = node.is(ops::kExpertProduct) ? 1 : 0;
  Cut cut{node.attributes.integer("N"), rankOf(graph, node.output()) - 1, "N"};
  for (const size_t input : {1U, 2U, 3U, 5U}) {
    if (!cut.add(graph, node, input, axis)) return {};
  }
  return cut;
}

/// The longest axis that is not indexed. Each part so takes the same indices, and checks them
/// against the size that the model has.
std::optional<Cut> gatherCut(const Graph& graph, const Node& node) {
  if (!isConstantMatrix(graph, node.input(0))) return {};
  Shape shape = graph.value(node.input(0)).constant.shape();
  const size_t indexed = normalizeAxis(node.attributes.integer("axis"), shape.size());
  shape[indexed] = -1;
  const auto axis = static_cast<size_t>(std::ranges::max_element(shape) - shape.begin());
  Cut cut{shape[axis],
          axis < indexed ? axis : rankOf(graph, node.output()) - (shape.size() - axis)};
  cut.add(graph, node, 0, axis);
  return cut;
}

/// Whole blocks of the columns of a quantised table whose rows are gathered.
std::optional<Cut> blockGatherCut(const Graph& graph, const Node& node) {
  const Attributes& attributes = node.attributes;
  const Tensor& table = graph.value(node.input(0)).constant;
  if (table.rank() != 2 || normalizeAxis(attributes.integer("gather_axis"), 2) != 0 ||
      normalizeAxis(attributes.integer("quantize_axis"), 2) != 1) {
    return {};
  }
  const int64_t packed = table.dtype() == DType::Uint8 ? 8 / attributes.integer("bits") : 1;
  const int64_t blockSize = attributes.integer("block_size");
  // No block may be short, and no byte of zero points half used.
  if (table.dim(1) * packed % (blockSize * (node.input(3) != kNoValue ? packed : 1)) != 0)
    return {};
  Cut cut{0, rankOf(graph, node.output()) - 1};
  for (const size_t input : {0U, 2U, 3U}) {
    if (node.input(input) == kNoValue) continue;
    const Tensor& operand = graph.value(node.input(input)).constant;
    if (!operand || operand.dim(1) * bitsOf(operand.dtype()) % 8 != 0) return {};
    cut.size = std::gcd(cut.size, canBeLazy(operand.dtype()) ? operand.dim(1) : operand.dim(1) / 2);
    cut.add(graph, node, input, 1);
  }
  return cut;
}

bool convolvesByConstant(const Graph& graph, const Node& node) {
  return (node.is("Conv") || node.is(kPackedConv) || node.is(kByteConv) ||
          node.is("ConvTranspose")) &&
         isConstantMatrix(graph, node.input(1));
}

/// Adds the weights, which have the cut's axis at `axis`, and what else there is for each filter.
std::optional<Cut> withFilters(Cut cut, const Graph& graph, const Node& node, size_t axis) {
  cut.add(graph, node, 1, axis);
  if (node.is(kByteConv) ? addByteOffsets(cut, graph, node) : cut.add(graph, node, 2, 0))
    return cut;
  return {};
}

std::optional<Cut> filterCut(const Graph& graph, const Node& node) {
  if (node.attributes.integer("group") != 1) return {};
  const size_t axis = node.is("ConvTranspose") ? 1 : 0;
  return withFilters({graph.value(node.input(1)).constant.shape()[axis], 1}, graph, node, axis);
}

}  // namespace

bool Cut::add(const Graph& graph, const Node& node, size_t input, size_t axis) {
  if (node.input(input) == kNoValue) return true;
  const ValueInfo& operand = graph.value(node.input(input));
  const std::span<const Dim> dims = operand.type.dims();
  if (axis >= dims.size() || !dims[axis].isConstant()) return false;
  operands.push_back({input, axis, dims[axis].value()});
  return operand.isConstant() || (size > 0 && dims[axis].value() % size == 0);
}

std::optional<Cut> groupCut(const Graph& graph, const Node& node) {
  if (!convolvesByConstant(graph, node) || node.attributes.integer("group") == 1) return {};
  Cut cut{node.attributes.integer("group"), 1, "group"};
  // The weights tell the image's channels, which its type may leave free.
  const Tensor& weights = graph.value(node.input(1)).constant;
  cut.operands.push_back(
      {0, 1, node.is("ConvTranspose") ? weights.dim(0) : weights.dim(1) * cut.size});
  return withFilters(std::move(cut), graph, node, 0);
}

std::optional<Cut> weightCut(const Graph& graph, const Node& node) {
  if (node.is("MatMul") || node.is(kByteMatMul)) return productCut(graph, node);
  if (node.is("com.microsoft.MatMulNBits") || node.is(ops::kExpertProduct))
    return blockProductCut(graph, node);
  if (node.is("Gather")) return gatherCut(graph, node);
  if (node.is("com.microsoft.GatherBlockQuantized")) return blockGatherCut(graph, node);
  if (convolvesByConstant(graph, node)) return filterCut(graph, node);
  return {};
}

}  // namespace heddle::webgpu
