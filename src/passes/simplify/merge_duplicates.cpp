#include <algorithm>
#include <string>
#include <unordered_map>

#include "base/lazy.h"
#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {
namespace {

/// Weights are told apart by their first bytes, and hashed whole only where those are the same.
constexpr size_t kSampledBytes = 256;

size_t hashOf(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }
size_t mix(size_t hash, size_t word) { return hash * 1000003 + word; }

/// A list is not printed, since that of a forest has millions of elements.
size_t hashOfAttribute(const Attribute& value) {
  const auto ofNumbers = [](const auto& list) {
    return hashOf({reinterpret_cast<const char*>(list.data()), list.size() * sizeof list[0]});
  };
  if (const auto* list = value.as<Ints>()) return ofNumbers(*list);
  if (const auto* list = value.as<std::vector<double>>()) return ofNumbers(*list);
  if (const auto* list = value.as<std::vector<std::string>>()) return list->size();
  return hashOf(text(value));
}

/// Finds, for each value of a graph, the first that is sure to equal it. Only the constructor reads
/// the graph.
class Duplicates {
 public:
  explicit Duplicates(const Graph& graph) : graph_(graph) {
    for (ValueId id = 0; id < graph.values().size(); ++id) {
      firsts_.push_back(findFirst(id));
      found_ = found_ || firsts_.back() != id;
    }
  }

  bool found() const { return found_; }
  ValueId first(ValueId id) const { return id != kNoValue ? firsts_[id] : id; }

 private:
  /// Values by hash.
  using Table = std::unordered_multimap<size_t, ValueId>;

  ValueId findFirst(ValueId id) {
    const ValueInfo& value = graph_.value(id);
    if (value.isConstant()) return firstEqualConstant(id);
    const Node* node = graph_.producer(id);
    if (node == nullptr || node->op->has(kImpure) || hasSubgraph(*node)) return id;
    // A node's results are numbered in a row, and follow the first.
    if (id != node->output()) return first(node->output()) + (id - node->output());
    return value.contents && node->outputs.size() == 1 ? firstEqualContents(id)
                                                       : firstEqualNode(*node);
  }

  /// The value with this hash that `matches`. If there is none, `id` is entered and returned.
  static ValueId intern(Table& table, size_t hash, ValueId id, FunctionRef<bool(ValueId)> matches) {
    for (auto [entry, end] = table.equal_range(hash); entry != end; ++entry) {
      if (matches(entry->second)) return entry->second;
    }
    table.emplace(hash, id);
    return id;
  }

  ValueId firstEqualConstant(ValueId id) {
    const Tensor& tensor = graph_.value(id).constant;
    if (tensor.dtype() == DType::String) return id;
    if (tensor.isLazy()) return firstEqualLazyConstant(id);
    const auto isEqual = [&](ValueId other) { return graph_.value(other).constant == tensor; };
    const std::string_view bytes(tensor.data<char>(), tensor.bytes());
    const size_t sample = mix(hashOf(bytes.substr(0, kSampledBytes)), bytes.size());
    const ValueId alike = samples_.try_emplace(sample, id).first->second;
    return alike == id || isEqual(alike) ? alike : intern(constants_, hashOf(bytes), id, isEqual);
  }

  /// Reading one is slow, so it is compared only with the first lazy constant that begins like it.
  ValueId firstEqualLazyConstant(ValueId id) {
    const Tensor& tensor = graph_.value(id).constant;
    const size_t count = std::min(tensor.size(), kSampledBytes / widthOf(tensor.dtype()));
    const Tensor start = readRange(tensor, {0, count});
    const size_t sample = mix(hashOf({start.data<char>(), start.bytes()}), tensor.bytes());
    const ValueId alike = lazySamples_.try_emplace(sample, id).first->second;
    const Tensor& other = graph_.value(alike).constant;
    const bool isSame = other.identity() == tensor.identity() && other.dtype() == tensor.dtype() &&
                        other.shape() == tensor.shape();
    return isSame || equalByPieces(other, tensor) ? alike : id;
  }

  /// Shape arithmetic that arrives at the same sizes is the same, by whatever way it went.
  ValueId firstEqualContents(ValueId id) {
    const ValueInfo& value = graph_.value(id);
    size_t hash = hashOf(text(value.contents.value()));
    for (const Dim& element : value.contents.value()) {
      element.forEachSymbol(
          [&](SymbolId symbol) { hash = mix(hash, static_cast<size_t>(symbol)); });
    }
    return intern(contents_, hash, id, [&](ValueId other) {
      return graph_.value(other).type == value.type &&
             graph_.value(other).contents == value.contents;
    });
  }

  ValueId firstEqualNode(const Node& node) {
    size_t hash = std::hash<OpRef>()(node.op);
    for (const ValueId input : node.inputs) hash = mix(hash, first(input));
    for (const auto& [name, value] : node.attributes) hash = mix(hash, hashOfAttribute(value));
    return intern(nodes_, hash, node.output(), [&](ValueId result) {
      const Node& other = *graph_.producer(result);
      const auto same = [&](ValueId a, ValueId b) { return first(a) == first(b); };
      return other.op == node.op && other.outputs.size() == node.outputs.size() &&
             std::ranges::equal(other.inputs, node.inputs, same) &&
             other.attributes == node.attributes;
    });
  }

  const Graph& graph_;
  std::vector<ValueId> firsts_;
  bool found_ = false;
  std::unordered_map<size_t, ValueId> samples_;
  std::unordered_map<size_t, ValueId> lazySamples_;
  Table constants_;
  Table contents_;
  Table nodes_;
};

}  // namespace

Graph mergeDuplicates(Graph graph) {
  const Duplicates duplicates(graph);
  if (!duplicates.found()) return graph;
  std::vector<GraphOutput> outputs = graph.outputs();
  for (GraphOutput& output : outputs) output.value = duplicates.first(output.value);
  graph.setOutputs(std::move(outputs));

  Rewriter rewriter(std::move(graph), Visits::AllNodes);
  // A duplicate constant has to go even from a graph without nodes.
  rewriter.startBuilding();
  return rewriter.run([&](Rewriter&, const Node& node) {
    const bool isFirst = duplicates.first(node.output()) == node.output();
    Values values;
    for (const ValueId id : isFirst ? node.inputs : node.outputs) {
      values.push_back(rewriter[duplicates.first(id)]);
    }
    return isFirst ? rewriter.copy(node, values) : values;
  });
}

}  // namespace heddle
