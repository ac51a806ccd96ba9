#include "webgpu/lower/split_weights.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>
#include <tuple>

#include "base/lazy.h"
#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "webgpu/families.h"
#include "webgpu/lower/byte_ops.h"
#include "webgpu/lower/lowered_ops.h"
#include "webgpu/uploads.h"

namespace heddle::webgpu {
namespace {

constexpr std::string_view kBlockProduct = "com.microsoft.MatMulNBits";

/// Parts are cut at multiples of this where they can be, which suits the shaders' vectors and
/// tiles.
constexpr int64_t kPartAlignment = 64;

/// An axis along which a node can be computed in parts that need nothing of each other.
struct Cut {
  /// The constant operands that have the axis. The others are read whole by each part.
  std::vector<size_t> inputs;
  /// Its position in those operands and in the result.
  size_t axis;
  size_t resultAxis;
  /// An operand may have several elements along the axis for each of these positions.
  int64_t size;
};

bool isConstantMatrix(const Graph& graph, ValueId id) {
  const Tensor& tensor = graph.value(id).constant;
  return tensor.rank() >= 2 && canBeLazy(tensor.dtype());
}

/// The columns of a right factor, or the rows of a left one.
std::optional<Cut> productCut(const Graph& graph, const Node& node, size_t resultRank) {
  const bool isRight = isConstantMatrix(graph, node.input(1));
  if (!isRight && !isConstantMatrix(graph, node.input(0))) return {};
  const size_t input = isRight ? 1 : 0;
  const Shape& shape = graph.value(node.input(input)).constant.shape();
  const size_t axis = shape.size() - (isRight ? 1 : 2);
  const bool isLast = isRight || graph.value(node.input(1)).type.dims().size() == 1;
  return Cut{{input}, axis, resultRank - (isLast ? 1 : 2), shape[axis]};
}

/// The weights, scales, zero points and bias each hold the columns of the result one after another.
std::optional<Cut> blockProductCut(const Graph& graph, const Node& node, size_t resultRank) {
  Cut cut{{}, 0, resultRank - 1, node.attributes.integer("N")};
  for (const size_t input : {1U, 2U, 3U, 5U}) {
    if (node.input(input) == kNoValue) continue;
    if (!graph.value(node.input(input)).isConstant()) return {};
    cut.inputs.push_back(input);
  }
  return cut;
}

/// The rows of the right factor, which give the result's columns, and any vector along those.
std::optional<Cut> byteProductCut(const Graph& graph, const Node& node, size_t resultRank) {
  const Tensor& weights = graph.value(node.input(kRightBytes)).constant;
  if (weights.rank() != 2) return {};
  Cut cut{{kRightBytes}, 0, resultRank - 1, weights.dim(0)};
  for (const size_t input : {kLeftZero, kRightZero, kSumOffset}) {
    if (node.input(input) == kNoValue) continue;
    const ValueInfo& operand = graph.value(node.input(input));
    if (operand.type.dims().empty() || operand.type.dims().back() == 1) continue;
    if (operand.constant.rank() != 1) return {};
    cut.inputs.push_back(input);
  }
  return cut;
}

/// The longest axis that is not indexed. Each part so takes the same indices, and checks them
/// against the size that the model has.
std::optional<Cut> gatherCut(const Graph& graph, const Node& node, size_t resultRank) {
  if (!isConstantMatrix(graph, node.input(0))) return {};
  Shape shape = graph.value(node.input(0)).constant.shape();
  const size_t indexed = normalizeAxis(node.attributes.integer("axis"), shape.size());
  shape[indexed] = -1;
  const auto axis = static_cast<size_t>(std::ranges::max_element(shape) - shape.begin());
  return Cut{{0}, axis, axis < indexed ? axis : resultRank - (shape.size() - axis), shape[axis]};
}

/// Whole blocks of the columns of a quantised table whose rows are gathered.
std::optional<Cut> blockGatherCut(const Graph& graph, const Node& node, size_t resultRank) {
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
  Cut cut{{}, 1, resultRank - 1, 0};
  for (const size_t input : {0U, 2U, 3U}) {
    if (node.input(input) == kNoValue) continue;
    const Tensor& operand = graph.value(node.input(input)).constant;
    if (!operand || operand.dim(1) * bitsOf(operand.dtype()) % 8 != 0) return {};
    cut.size = std::gcd(cut.size, canBeLazy(operand.dtype()) ? operand.dim(1) : operand.dim(1) / 2);
    cut.inputs.push_back(input);
  }
  return cut;
}

/// The filters of a convolution without groups, and their biases.
std::optional<Cut> filterCut(const Graph& graph, const Node& node, size_t /*resultRank*/) {
  if (node.attributes.integer("group") != 1 || !isConstantMatrix(graph, node.input(1))) return {};
  const size_t axis = node.is("ConvTranspose") ? 1 : 0;
  Cut cut{{1}, axis, 1, graph.value(node.input(1)).constant.shape()[axis]};
  if (node.input(2) == kNoValue) return cut;
  cut.inputs.push_back(2);
  return graph.value(node.input(2)).isConstant() ? std::optional(cut) : std::nullopt;
}

std::optional<Cut> cutOf(const Graph& graph, const Node& node) {
  const bool convolves = node.is("Conv") || node.is(kPackedConv) || node.is("ConvTranspose");
  const auto find = node.is("MatMul")                               ? productCut
                    : node.is(kBlockProduct)                        ? blockProductCut
                    : node.is(kByteMatMul)                          ? byteProductCut
                    : node.is("Gather")                             ? gatherCut
                    : node.is("com.microsoft.GatherBlockQuantized") ? blockGatherCut
                    : convolves                                     ? filterCut
                                                                    : nullptr;
  if (find == nullptr) return {};
  return find(graph, node, graph.value(node.output()).type.dims().size());
}

/// The bytes of a matrix of 4-bit integers, which can be sliced. Any other tensor stays as it is.
Tensor asBytes(const Tensor& weights) {
  if (canBeLazy(weights.dtype())) return weights;
  return {DType::Uint8, {weights.dim(0), weights.dim(1) / 2}, weights.owned().storage()};
}

/// The inverse of that. A tensor of 4 bits cannot be lazy, so it is loaded.
Tensor fromBytes(const Tensor& part, DType dtype) {
  if (canBeLazy(dtype)) return part;
  return Tensor::borrow(dtype, {part.dim(0), part.dim(1) * 2}, part.load()).clone();
}

/// `count` positions of the cut's axis, from `first` on. An operand that has that axis flattened
/// into others gives a vector.
Tensor partOf(const Tensor& weights, const Cut& cut, int64_t first, int64_t count) {
  if (weights.rank() > cut.axis && weights.shape()[cut.axis] % cut.size == 0) {
    const int64_t each = weights.shape()[cut.axis] / cut.size;
    return lazySlice(weights, cut.axis, first * each, count * each);
  }
  const auto total = static_cast<int64_t>(weights.size());
  return lazySlice(weights.reshaped({total}), 0, total / cut.size * first,
                   total / cut.size * count);
}

/// For a large right factor that is the transposition of a matrix in a file, that matrix. Each
/// piece of the transposition would read the whole file, and a product is as quick on either.
Tensor untransposedFactor(const Graph& graph, const Node& node) {
  if (!node.is("MatMul")) return {};
  const Tensor& factor = graph.value(node.input(1)).constant;
  return factor.bytes() > kLazyPieceBytes ? transposedOf(factor) : Tensor();
}

class WeightSplitter {
 public:
  explicit WeightSplitter(const Device& device) : device_(device) {}

  /// A quick test, which passes weights that would fit as float16 too.
  bool mayNeedSplitting(const Graph& graph, const Node& node) const {
    const std::optional<Cut> cut = cutOf(graph, node);
    const auto isTooLarge = [&](size_t input) {
      return !device_.fits(graph.value(node.input(input)).constant);
    };
    return cut &&
           (std::ranges::any_of(cut->inputs, isTooLarge) || untransposedFactor(graph, node)) &&
           findShaded(graph, node, device_.library()) != nullptr;
  }

  Values visit(Rewriter& rewriter, const Node& node) {
    const Graph& graph = rewriter.source();
    const Cut cut = cutOf(graph, node).value();
    const int64_t length = partLength(graph, node, cut);
    const Tensor untransposed = untransposedFactor(graph, node);
    if (length == 0 || (length >= cut.size && !untransposed)) return {};

    Builder& builder = rewriter.builder();
    Values inputs = rewriter.inputsOf(node);
    Node part = node;
    Values results;
    for (int64_t first = 0; first < cut.size; first += length) {
      const int64_t count = std::min(length, cut.size - first);
      for (const size_t input : cut.inputs) {
        Value& known = parts_[{node.input(input), cut.axis, cut.size, first, count}];
        const Tensor& weights = graph.value(node.input(input)).constant;
        if (!known && untransposed) {
          // A whole matrix stays the very tensor, which a Gather may read too.
          const Tensor rows =
              count == cut.size ? untransposed : lazySlice(untransposed, 0, first, count);
          known = transpose(builder.constant(rows), {1, 0});
        }
        if (!known) {
          known = builder.constant(
              fromBytes(partOf(asBytes(weights), cut, first, count), weights.dtype()));
        }
        inputs[input] = known;
      }
      if (node.is(kBlockProduct)) part.attributes.set("N", count);
      results.push_back(builder.addCopy(part, inputs)[0]);
      if (graph.value(node.output()).isWidened) builder.markWidened(results.back());
    }
    if (results.size() == 1) return results;
    return {concat(results, static_cast<int64_t>(cut.resultAxis))};
  }

 private:
  /// How many positions of the axis each part but the last has; 0 if not even one fits.
  int64_t partLength(const Graph& graph, const Node& node, const Cut& cut) const {
    int64_t most = cut.size;
    for (const size_t input : cut.inputs) {
      const Tensor stored = storedForm(asBytes(graph.value(node.input(input)).constant));
      const auto fits = [&](int64_t count) { return device_.fits(partOf(stored, cut, 0, count)); };
      const auto counts = std::views::iota(int64_t{1}, most + 1);
      most = static_cast<int64_t>(std::ranges::partition_point(counts, fits) - counts.begin());
    }
    if (most == 0 || most == cut.size) return most;
    const int64_t alignment = most >= kPartAlignment ? kPartAlignment : 1;
    const int64_t units = ceilDiv(cut.size, alignment);
    return ceilDiv(units, ceilDiv(units, most / alignment)) * alignment;
  }

  const Device& device_;
  /// Nodes that cut a constant alike share its parts, which are then uploaded once.
  std::map<std::tuple<ValueId, size_t, int64_t, int64_t, int64_t>, Value> parts_;
};

}  // namespace

Graph splitWeights(Graph graph, const Device& device) {
  WeightSplitter splitter(device);
  return rewriteWhere(
      std::move(graph),
      [&](const Graph& owner, const Node& node) { return splitter.mayNeedSplitting(owner, node); },
      [&](Rewriter& rewriter, const Node& node) { return splitter.visit(rewriter, node); });
}

}  // namespace heddle::webgpu
