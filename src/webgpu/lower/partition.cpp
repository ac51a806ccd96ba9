// An upload costs little, but each read-back stalls the run. So whatever has a shader goes to the
// GPU, except for light work on the host's own values that the host then needs.
#include "webgpu/lower/partition.h"

#include <algorithm>
#include <map>

#include "cpu/backend.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "passes/core/rewriter.h"
#include "passes/fuse/elementwise_program.h"
#include "passes/layout/permutation.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

/// The GPU's counterparts of operators, which keep their names.
class DeviceOps {
 public:
  const OpRef& of(const OpRef& op, const Shaded& shaded) {
    OpRef& known = ops_[op->name];
    if (known) return known;
    OpDef copy = deviceOp(*op, shaded);
    if (op->name == "MatMul") copy.shape = ops::permutedMatMulShape;
    return known = makeOp(copy);
  }

 private:
  std::map<std::string, OpRef> ops_;
};

/// Lets products take epilogues, and has matrix products absorb the Transposes before them.
Graph fuse(Graph graph, const ShaderLibrary& library, DeviceOps& ops) {
  graph = rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) -> Values {
    const Shaded* shaded = findShaded(rewriter.source(), node, library);
    if (shaded == nullptr || !shaded->takesEpilogue) return {};
    Values inputs = rewriter.inputsOf(node);
    const Attributes attributes =
        node.is("MatMul") ? absorbFactorTransposes(inputs) : node.attributes;
    const OpRef& op = ops.of(node.op, *shaded);
    return rewriter.builder().add(op, inputs, attributes);
  });
  return fuseElementwise(std::move(graph), firstTerm);
}

class Placement {
 public:
  Placement(const Graph& graph, const ShaderLibrary& library)
      : graph_(graph),
        shaded_(graph.values().size()),
        onDevice_(graph.values().size()),
        hostNeeds_(graph.values().size()) {
    for (ValueId id = 0; id < onDevice_.size(); ++id) onDevice_[id] = !!graph.value(id).variable;
    for (const Node& node : graph.nodes()) {
      if (!graph.value(node.output()).contents) {
        shaded_[node.output()] = findShaded(graph, node, library);
      }
      const bool onDevice = givesDeviceValues(node);
      for (const ValueId output : node.outputs) onDevice_[output] = onDevice;
    }
    for (const ValueId root : graph.roots()) {
      const Node* node = graph.producer(root);
      hostNeeds_[root] = node != nullptr && isBookkeeping(*node);
    }
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) decide(*node);
  }

  /// Null for a node of the host.
  const Shaded* shaded(const Node& node) const { return shaded_[node.output()]; }

 private:
  /// A node that runs plans passes tensors on from wherever they are.
  static bool isNested(const Node& node) {
    return node.resolution == Resolution::Deferred || hasSubgraph(node);
  }

  bool holdsFloats(ValueId id) const {
    return id != kNoValue && isFloat(graph_.value(id).type.dtype);
  }

  /// Whether the results are on the GPU whatever their readers want.
  bool givesDeviceValues(const Node& node) const {
    if (isNested(node)) return holdsFloats(node.output());
    if (node.op->has(kView)) return onDevice_[node.input(0)];
    if (shaded(node) == nullptr) return false;
    const bool isLight =
        node.op->has(kElementwise) || node.op->has(kMovesData) ||
        !std::ranges::any_of(node.inputs, [&](ValueId id) { return holdsFloats(id); });
    const auto isOnDevice = [&](ValueId id) { return id != kNoValue && onDevice_[id]; };
    return !isLight || std::ranges::any_of(node.inputs, isOnDevice) ||
           !cpuBackend()->supports(graph_, node);
  }

  /// Counters and sizes: a few integers, which as results are likely to steer the host.
  bool isBookkeeping(const Node& node) const {
    const auto isFewIntegers = [&](ValueId id) {
      if (id == kNoValue) return true;
      const std::optional<Dims>& shape = graph_.value(id).type.shape;
      return shape && !holdsFloats(id) && product(*shape).upperBound() <= int64_t{kMaxContents};
    };
    return std::ranges::all_of(node.inputs, isFewIntegers) && isFewIntegers(node.output());
  }

  void decide(const Node& node) {
    // Shape arithmetic reads no elements.
    if (graph_.value(node.output()).contents) return;
    const bool isNeeded =
        std::ranges::any_of(node.outputs, [&](ValueId id) -> bool { return hostNeeds_[id]; });
    const Shaded*& shaded = shaded_[node.output()];
    if (shaded != nullptr && !onDevice_[node.output()] && isNeeded) {
      shaded = nullptr;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input == kNoValue || hostNeeds_[input]) continue;
      hostNeeds_[input] = shaded != nullptr     ? isHostOperand(*shaded, node, i)
                          : isNested(node)      ? !holdsFloats(input)
                          : node.op->has(kView) ? i > 0 || isNeeded
                                                : true;
    }
  }

  const Graph& graph_;
  /// By the node's first result.
  std::vector<const Shaded*> shaded_;
  std::vector<bool> onDevice_;
  std::vector<bool> hostNeeds_;
};

/// Whether a value is the result of a node of the GPU, or a view of one.
bool isComputedOnDevice(Value value) {
  const Node* producer = producerOf(value);
  while (producer != nullptr && producer->op->has(kView)) {
    producer = producerOf(value.builder().graph(), producer->input(0));
  }
  return producer != nullptr && producer->op->has(kOnDevice);
}

}  // namespace

Graph partition(Graph graph, bool optimize, const ShaderLibrary& library) {
  static const OpRef kUploadOp = makeOp({.name = std::string(kUpload),
                                         .signature = "input:T -> output:T",
                                         .traits = kOnDevice,
                                         .shape = ops::keepShape});
  DeviceOps ops;
  Rewriter rewriter(optimize ? fuse(std::move(graph), library, ops) : std::move(graph));
  const Placement placement(rewriter.source(), library);
  Values uploads(rewriter.source().values().size());
  return rewriter.run([&](Rewriter&, const Node& node) -> Values {
    const Shaded* shaded = placement.shaded(node);
    if (shaded == nullptr) return {};
    Values inputs = rewriter.inputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] || isHostOperand(*shaded, node, i) || inputs[i].info().isConstant() ||
          isComputedOnDevice(inputs[i])) {
        continue;
      }
      Value& upload = uploads[node.inputs[i]];
      if (!upload) upload = rewriter.builder().add(kUploadOp, {inputs[i]}, {})[0];
      inputs[i] = upload;
    }
    Node moved = node;
    moved.op = ops.of(node.op, *shaded);
    return rewriter.builder().addUnchanged(rewriter.source(), moved, inputs);
  });
}

}  // namespace heddle::webgpu
