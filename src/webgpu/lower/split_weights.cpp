#include "webgpu/lower/split_weights.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>

#include "base/lazy.h"
#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "webgpu/families.h"
#include "webgpu/lower/cuts.h"
#include "webgpu/uploads.h"

namespace heddle::webgpu {
namespace {

/// Parts are cut at multiples of this where they can be, which suits the shaders' vectors and
/// tiles.
constexpr int64_t kPartAlignment = 64;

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

/// The positions of a cut that one part has, out of `total`.
struct Stretch {
  int64_t first;
  int64_t count;
  int64_t total;
};

Tensor partOf(const Tensor& weights, size_t axis, const Stretch& stretch) {
  Shape shape = weights.shape();
  if (shape[axis] % stretch.total != 0) {
    shape.resize(axis + 1);
    shape[axis] = static_cast<int64_t>(weights.sizeBetween(axis, weights.rank()));
  }
  const int64_t each = shape[axis] / stretch.total;
  return lazySlice(weights.reshaped(shape), axis, stretch.first * each, stretch.count * each);
}

/// The last part takes all the rest, so that its node refuses an operand that is too long.
Value partOf(Value whole, const Cut::Operand& operand, const Stretch& stretch) {
  const int64_t each = operand.length / stretch.total;
  const int64_t end = stretch.first + stretch.count;
  return slice(whole, static_cast<int64_t>(operand.axis), stretch.first * each,
               end < stretch.total ? end * each : std::numeric_limits<int64_t>::max());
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
  using Finder = std::optional<Cut> (*)(const Graph&, const Node&);

  WeightSplitter(const Device& device, Finder findCut) : device_(device), findCut_(findCut) {}

  /// A quick test, which passes weights that would fit as float16 too.
  bool mayNeedSplitting(const Graph& graph, const Node& node) const {
    const auto isTooLarge = [&](ValueId id) {
      return id != kNoValue && graph.value(id).isConstant() &&
             !device_.fits(graph.value(id).constant);
    };
    return (std::ranges::any_of(node.inputs, isTooLarge) || untransposedFactor(graph, node)) &&
           findShaded(graph, node, device_.library()) != nullptr && findCut_(graph, node);
  }

  Values visit(Rewriter& rewriter, const Node& node) {
    const Graph& graph = rewriter.source();
    const Cut cut = findCut_(graph, node).value();
    const int64_t length = partLength(graph, node, cut);
    if (length == 0 || (length >= cut.size && !untransposedFactor(graph, node))) return {};

    Builder& builder = rewriter.builder();
    Values inputs = rewriter.inputsOf(node);
    Node part = node;
    Values results;
    for (int64_t first = 0; first < cut.size; first += length) {
      const Stretch stretch{first, std::min(length, cut.size - first), cut.size};
      for (const Cut::Operand& operand : cut.operands) {
        Value& known =
            parts_[{node.input(operand.input), operand.axis, cut.size, first, stretch.count}];
        if (!known) known = addPart(rewriter, node, operand, stretch);
        inputs[operand.input] = known;
      }
      if (!cut.attribute.empty()) part.attributes.set(cut.attribute, stretch.count);
      results.push_back(builder.addCopy(part, inputs)[0]);
      if (graph.value(node.output()).isWidened) builder.markWidened(results.back());
    }
    if (results.size() == 1) return results;
    return {concat(results, static_cast<int64_t>(cut.resultAxis))};
  }

 private:
  static Value addPart(Rewriter& rewriter, const Node& node, const Cut::Operand& operand,
                       const Stretch& stretch) {
    Builder& builder = rewriter.builder();
    const ValueId id = node.input(operand.input);
    const Tensor& weights = rewriter.source().value(id).constant;
    if (!weights) return partOf(rewriter[id], operand, stretch);
    if (const Tensor rows = untransposedFactor(rewriter.source(), node)) {
      // A whole matrix stays the very tensor, which a Gather may read too.
      const bool isWhole = stretch.count == stretch.total;
      return transpose(builder.constant(isWhole ? rows : partOf(rows, 0, stretch)), {1, 0});
    }
    return builder.constant(
        fromBytes(partOf(asBytes(weights), operand.axis, stretch), weights.dtype()));
  }

  /// How many positions of the axis each part but the last has; 0 if not even one fits.
  int64_t partLength(const Graph& graph, const Node& node, const Cut& cut) const {
    int64_t most = cut.size;
    for (const Cut::Operand& operand : cut.operands) {
      const Tensor& weights = graph.value(node.input(operand.input)).constant;
      if (!weights) continue;
      const Tensor stored = storedForm(asBytes(weights));
      const auto fits = [&](int64_t count) {
        return device_.fits(partOf(stored, operand.axis, {0, count, cut.size}));
      };
      const auto counts = std::views::iota(int64_t{1}, most + 1);
      most = static_cast<int64_t>(std::ranges::partition_point(counts, fits) - counts.begin());
    }
    // A group that does not fit becomes a convolution of its own, whose filters are cut next.
    if (most == 0 && findCut_ == groupCut) return 1;
    if (most == 0 || most == cut.size) return most;
    const int64_t alignment = most >= kPartAlignment ? kPartAlignment : 1;
    const int64_t units = ceilDiv(cut.size, alignment);
    return ceilDiv(units, ceilDiv(units, most / alignment)) * alignment;
  }

  const Device& device_;
  Finder findCut_;
  /// Nodes that cut a constant alike share its parts, which are then uploaded once.
  std::map<std::tuple<ValueId, size_t, int64_t, int64_t, int64_t>, Value> parts_;
};

}  // namespace

Graph splitWeights(Graph graph, const Device& device) {
  for (const WeightSplitter::Finder findCut : {groupCut, weightCut}) {
    WeightSplitter splitter(device, findCut);
    graph = rewriteWhere(
        std::move(graph),
        [&](const Graph& owner, const Node& node) {
          return splitter.mayNeedSplitting(owner, node);
        },
        [&](Rewriter& rewriter, const Node& node) { return splitter.visit(rewriter, node); });
  }
  return graph;
}

}  // namespace heddle::webgpu
