#include "webgpu/lower/half_storage.h"

#include <algorithm>

#include "ops/nn/fused_attention.h"
#include "passes/core/rewriter.h"
#include "webgpu/families.h"
#include "webgpu/lower/lowered_ops.h"
#include "webgpu/lower/partition.h"

namespace heddle::webgpu {
namespace {

/// What the readers of a float32 value, and of its views, need of it. Each asks more than the last.
enum class Need : uint8_t {
  /// They only cast it to float16.
  Half,
  /// They are shaders, which can load either dtype.
  Either,
  /// One is a reduction. A norm that is spelled out sums squares, which float16 cannot hold.
  Range,
  /// The host or the caller reads it.
  Float32,
};

class HalfStorage {
 public:
  HalfStorage(const Graph& graph, const Device& device, bool roundsActivations)
      : graph_(graph),
        device_(device),
        roundsActivations_(roundsActivations && device.capabilities().halves),
        needs_(graph.values().size()),
        widened_(graph.values().size()),
        castToHalf_(graph.values().size()),
        followsReduction_(graph.values().size()) {
    for (const ValueId root : graph.roots()) needs_[root] = Need::Float32;
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) addNeeds(*node);
  }

  /// Every node is added unchanged, since inference would refuse the mixed dtypes.
  Values visit(Rewriter& rewriter, const Node& node) {
    const auto follows = [&](ValueId id) { return id != kNoValue && followsReduction_[id]; };
    followsReduction_[node.output()] =
        reduces(node) ||
        ((node.op->has(kElementwise) || isView(node)) && std::ranges::any_of(node.inputs, follows));

    const Values inputs = rewriter.inputsOf(node);
    if (isCastOnDevice(node) && inputs[0].dtype() == DType::Float16 &&
        !inputs[0].info().isConstant()) {
      const DType to = dtypeOf(node.output());
      const bool isLoaded = to == DType::Float32 && needs_[node.output()] < Need::Float32;
      if (to == DType::Float16 || isLoaded) return {inputs[0]};
    }
    Builder& builder = rewriter.builder();
    Values results = builder.addUnchanged(graph_, node, inputs);
    if (isView(node)) builder.storeAs(results[0], inputs[0].dtype());
    for (size_t i = 0; i < results.size(); ++i) {
      if (canStoreHalves(node) && isHalved(node, node.outputs[i])) {
        builder.storeAs(results[i], DType::Float16);
      }
    }
    return results;
  }

 private:
  static bool isShaded(const Node& node) { return node.op->has(kOnDevice) && !node.is(kUpload); }
  static bool isCastOnDevice(const Node& node) { return isShaded(node) && node.is("Cast"); }
  static bool reduces(const Node& node) { return node.op->name.starts_with("Reduce"); }

  /// A scatter that reduces updates its result with atomics, which take whole words.
  static bool canStoreHalves(const Node& node) {
    return isShaded(node) &&
           (!node.attributes.has("reduction") || node.attributes.string("reduction") == "none");
  }

  DType dtypeOf(ValueId id) const { return graph_.value(id).type.dtype; }

  bool isView(const Node& node) const {
    return node.op->has(kView) && node.resolution != Resolution::Deferred &&
           dtypeOf(node.input(0)) == dtypeOf(node.output());
  }

  bool isWidened(ValueId id) const { return widened_[id] || graph_.value(id).isWidened; }

  bool isHalved(const Node& node, ValueId id) const {
    if (dtypeOf(id) != DType::Float32 || needs_[id] > Need::Either) return false;
    // The next run reads a cache as float16 anyway, and only so can it grow in place.
    const bool isCache =
        castToHalf_[id] && (node.is(ops::kAppendToCache) || node.is(kAppendToCaches));
    return needs_[id] == Need::Half || isCache ||
           (roundsActivations_ && isWidened(id) && !followsReduction_[id]);
  }

  Need needOf(const Node& node, size_t input) const {
    if (isView(node) && input == 0) return needs_[node.output()];
    if (!isShaded(node) ||
        isHostOperand(*findShaded(graph_, node, device_.library()), node, input)) {
      return Need::Float32;
    }
    if (node.is("Cast") && dtypeOf(node.output()) == DType::Float16) return Need::Half;
    return reduces(node) ? Need::Range : Need::Either;
  }

  void addNeeds(const Node& node) {
    // Shape arithmetic reads no elements.
    if (graph_.value(node.output()).contents) return;
    if (isView(node) && isWidened(node.output())) widened_[node.input(0)] = true;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input == kNoValue) continue;
      const Need need = needOf(node, i);
      needs_[input] = std::max(needs_[input], need);
      if (isView(node) ? castToHalf_[node.output()] : need == Need::Half) castToHalf_[input] = true;
    }
  }

  const Graph& graph_;
  const Device& device_;
  bool roundsActivations_;
  std::vector<Need> needs_;
  /// Whether a view of the value has been widened.
  std::vector<bool> widened_;
  /// Whether it or a view of it is cast to float16.
  std::vector<bool> castToHalf_;
  /// Whether it comes from a reduction by elementwise steps, as a variance's root does.
  std::vector<bool> followsReduction_;
};

}  // namespace

Graph storeAsHalves(Graph graph, const Device& device, bool roundsActivations) {
  const auto isHalf = [](const ValueInfo& value) {
    return value.isWidened || value.type.dtype == DType::Float16;
  };
  if (std::ranges::none_of(graph.values(), isHalf)) return graph;
  Rewriter rewriter(std::move(graph), Visits::AllNodes);
  HalfStorage storage(rewriter.source(), device, roundsActivations);
  return rewriter.run([&](Rewriter&, const Node& node) { return storage.visit(rewriter, node); });
}

}  // namespace heddle::webgpu
