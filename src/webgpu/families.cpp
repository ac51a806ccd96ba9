#include "webgpu/families.h"

#include <algorithm>
#include <ranges>

#include "graph/op_def.h"
#include "graph/signature.h"
#include "webgpu/programs.h"

namespace heddle::webgpu {
namespace {

void planProgram(Launch& launch) {
  // A small tensor gains nothing from quads, and without them one pipeline serves all its sizes.
  constexpr int64_t kLeastQuadSize = 1 << 14;
  const int64_t size = sizeBetween(launch.out(), 0);
  const auto isFloatOperand = [&](size_t i) {
    return !launch.operands.has(i) || isFloat(launch.in(i).dtype());
  };
  const bool inQuads =
      size >= kLeastQuadSize && size % 4 == 0 && isFloat(launch.out().dtype()) &&
      std::ranges::all_of(std::views::iota(size_t{0}, launch.operands.inputCount()),
                          isFloatOperand);
  if (inQuads)
    launch.dispatch("map_quads", {}, {launch.result()}).writesQuads(0, true).elements(size / 4);
  if (!inQuads || launch.foresees)
    launch.dispatch("map", {}, {launch.result()}).elements(inQuads ? 0 : size);
}

}  // namespace

bool isHostOperand(const Shaded& shaded, const Node& node, size_t input) {
  return listsWord(shaded.hostOperands, node.op->parsed().input(input).name);
}

OpDef deviceOp(OpDef op, const Shaded& shaded) {
  op.traits |= kOnDevice;
  if (shaded.takesEpilogue) op.extend("terms*:any");
  return op;
}

size_t firstTerm(const Node& node) {
  if (!node.op->has(kOnDevice)) return 0;
  const std::vector<OperandSpec>& inputs = node.op->parsed().inputs();
  return inputs.back().name == "terms" ? inputs.size() - 1 : 0;
}

DType computedDtype(const Graph& graph, const Node& node, ValueId id) {
  const DType stored = graph.value(id).type.dtype;
  return stored == DType::Float16 && node.op->has(kOnDevice) ? DType::Float32 : stored;
}

bool isMovable(const Graph& graph, const Node& node) {
  const DType dtype = graph.value(node.inputs[0]).type.dtype;
  return dtype != DType::String && bitsOf(dtype) >= 8;
}

bool readsFloat32(const Graph& graph, const Node& node) {
  return computedDtype(graph, node, node.inputs[0]) == DType::Float32;
}

bool isFloat32(const Graph& graph, const Node& node) {
  return readsFloat32(graph, node) && computedDtype(graph, node, node.output()) == DType::Float32;
}

const Shaded* findShaded(const Graph& graph, const Node& node, const ShaderLibrary& library) {
  static constexpr Shaded kProgram{.plan = planProgram};
  const auto hasRank = [&](ValueId id) { return id == kNoValue || graph.value(id).type.shape; };
  if (node.resolution == Resolution::Deferred || node.op->has(kCustom) ||
      !std::ranges::all_of(node.inputs, hasRank) || !std::ranges::all_of(node.outputs, hasRank)) {
    return nullptr;
  }
  if (node.op->has(kElementwise) && printProgram(graph, node, library)) return &kProgram;

  for (const auto family :
       {attentionShaders, byteProductShaders, cacheShaders, convolutionShaders, indexingShaders,
        movementShaders, productShaders, quantizationShaders, recurrentShaders, reductionShaders,
        samplingShaders, selectionShaders, tokenShaders, windowShaders}) {
    for (const Shaded& entry : family()) {
      if (listsWord(entry.operators, node.op->name) && entry.accepts(graph, node)) return &entry;
    }
  }
  return nullptr;
}

}  // namespace heddle::webgpu
