#include "passes/cache_appends.h"

#include <algorithm>

#include "graph/expressions.h"
#include "ops/fused_attention.h"
#include "passes/rewriter.h"

namespace heddle {
namespace {

/// Questions about how a graph's values are computed.
class Origins {
 public:
  explicit Origins(const Graph& graph) : graph_(graph) {}

  std::span<const Dim> shape(ValueId id) const { return graph_.value(id).type.dims(); }

  /// Null unless it is this operator, with operands of known ranks.
  const Node* producer(ValueId id, std::string_view op) const {
    const Node* node = graph_.producer(id);
    return node != nullptr && node->is(op) && node->resolution != Resolution::Deferred ? node
                                                                                       : nullptr;
  }

  bool isNumber(ValueId id, double number) const {
    const Tensor& tensor = graph_.value(id).constant;
    return tensor.size() == 1 && tensor.doubleAt(0) == number;
  }

  /// If it is a block of zeros on four axes, the vector that holds its length along the third.
  ValueId rowsOfZeros(ValueId id) const {
    const Node* block = producer(id, "Expand");
    const Node* sizes = block != nullptr ? producer(block->input(1), "Concat") : nullptr;
    const auto isOneSize = [&](ValueId size) { return std::ranges::equal(shape(size), Dims{1}); };
    const bool fits = sizes != nullptr && isNumber(block->input(0), 0) &&
                      sizes->inputs.size() == 4 && std::ranges::all_of(sizes->inputs, isOneSize);
    return fits ? sizes->input(2) : kNoValue;
  }

  /// Whether it is the column 0, 1, ..., length - 1.
  bool countsRows(ValueId id, const Dim& length) const {
    const Node* range = producer(beforeViews(id), "Range");
    return range != nullptr && isNumber(range->input(0), 0) && isNumber(range->input(2), 1) &&
           std::ranges::equal(shape(id), Dims{length, 1});
  }

  /// The int64 vector of which it is a view [batch, 1, 1, 1], if that has no negative element. Here
  /// and below, batch sizes need only be named alike: AppendToCache refuses any that differ.
  ValueId startsOf(ValueId id, const Dim& batch) const {
    const ValueId starts = beforeViews(id);
    const Node* clamp = producer(starts, "Max");
    const bool fits =
        clamp != nullptr && isNumber(clamp->inputs.back(), 0) &&
        graph_.value(starts).type.dtype == DType::Int64 && shape(starts).size() == 1 &&
        std::ranges::equal(shape(id), Dims{batch.asNamed(), 1, 1, 1}, {}, &Dim::asNamed);
    return fits ? starts : kNoValue;
  }

 private:
  ValueId beforeViews(ValueId id) const {
    for (const Node* node = nullptr; (node = graph_.producer(id)) != nullptr;) {
      if (!node->op->has(kView)) break;
      id = node->input(0);
    }
    return id;
  }

  const Graph& graph_;
};

bool isAlongLength(const Node& node) { return node.attributes.integer("axis") == 2; }

}  // namespace

std::optional<CacheAppend> matchCacheAppend(const Graph& graph, const Node& node) {
  if (!node.is("ScatterElements") || node.resolution == Resolution::Deferred ||
      !isAlongLength(node) || node.attributes.string("reduction") != "none") {
    return {};
  }
  const Origins origins(graph);
  CacheAppend append{.fresh = node.input(2)};
  const DType dtype = graph.value(append.fresh).type.dtype;
  const std::span<const Dim> fresh = origins.shape(append.fresh);
  if (fresh.size() != 4 || !isFloat(dtype) || bitsOf(dtype) < 16) return {};

  // The fresh rows go to starts + 0, 1, 2, ...
  const Node* spread = origins.producer(node.input(1), "Expand");
  const Node* sum = spread != nullptr ? origins.producer(spread->input(0), "Add") : nullptr;
  if (sum == nullptr || !origins.countsRows(sum->input(1), fresh[2])) return {};
  append.starts = origins.startsOf(sum->input(0), fresh[0]);
  if (append.starts == kNoValue) return {};

  // They land in the past, which has zeros from the starts on, and may have grown by more zeros.
  ValueId kept = node.input(0);
  if (const Node* grown = origins.producer(kept, "Concat")) {
    if (grown->inputs.size() != 2 || !isAlongLength(*grown)) return {};
    kept = grown->input(0);
    append.growth = origins.rowsOfZeros(grown->input(1));
    if (append.growth == kNoValue) return {};
  }
  const Node* choice = origins.producer(kept, "Where");
  const Node* isKept = choice != nullptr ? origins.producer(choice->input(0), "Less") : nullptr;
  if (isKept == nullptr || !origins.isNumber(choice->input(2), 0)) return {};
  append.past = choice->input(1);
  const std::span<const Dim> past = origins.shape(append.past);
  if (past.size() != 4 || past[0].asNamed() != fresh[0].asNamed() || past[1] != fresh[1] ||
      past[3] != fresh[3] || !origins.countsRows(isKept->input(0), past[2]) ||
      origins.startsOf(isKept->input(1), fresh[0]) != append.starts) {
    return {};
  }
  return append;
}

Graph recognizeCacheAppends(Graph graph) {
  const auto isAppend = [](const Graph& owner, const Node& node) {
    return matchCacheAppend(owner, node).has_value();
  };
  return rewriteWhere(std::move(graph), isAppend, [](Rewriter& rewriter, const Node& node) {
    const auto [past, fresh, starts, growth] = matchCacheAppend(rewriter.source(), node).value();
    Value total = dimOf(rewriter[past], 2);
    if (growth != kNoValue) total = total + rewriter[growth];
    return Values{ops::appendToCache({rewriter[past], rewriter[fresh], rewriter[starts], total})};
  });
}

}  // namespace heddle
