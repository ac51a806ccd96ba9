// Between float32 and scaled integers. Quantised weights so stay small on the GPU.
#include "webgpu/planners/quantization.h"

#include <algorithm>

#include "webgpu/families.h"
#include "webgpu/planners/lines.h"

namespace heddle::webgpu {
namespace {

Dispatch& addScaling(Launch& launch, std::string_view shader) {
  Dispatch& dispatch = launch.dispatch(shader, {0, 1, 2}, {launch.result()});
  if (launch.in(1).size() == 1) return dispatch.parameters({1, 1, 1, 0, 0, 0, 0, 0});
  return describeScaling(dispatch, launch.in().shape(), launch.axis(),
                         launch.attributes.integer("block_size"));
}

void planDequantize(Launch& launch) {
  addScaling(launch, "dequantize").elements(sizeBetween(launch.in(), 0));
}

void planQuantize(Launch& launch) {
  const DType dtype = launch.out().dtype();
  const int64_t bits = bitsOf(dtype);
  const int64_t size = sizeBetween(launch.in(), 0);
  addScaling(launch, "quantize")
      .define("BITS", text(bits, "u"))
      .define("LEAST", text(isSignedInteger(dtype) ? -(1 << (bits - 1)) : 0))
      .parameters({size})
      .elements(ceilDiv(size * bits, 32));
}

Dispatch& addDynamicQuantize(Launch& launch, Slots writes) {
  // Each workgroup of the second dispatch reads all the bounds, so there are few.
  constexpr int64_t kMostBounds = 256;
  constexpr int64_t kWordsPerPart = 1024;
  const int64_t size = sizeBetween(launch.in(), 0);
  const Lines elements({size}, {0});
  const Lines words({ceilDiv(size, 4)}, {0});
  const int64_t parts = std::min(elements.usefulParts(), kMostBounds);
  const Slot candidates = parts > 1 ? launch.temporary({parts, 2}) : 0;
  if (parts > 1) elements.cut(launch.dispatch("find_bounds", {0}, {candidates}), parts);
  Dispatch& dispatch = launch.dispatch("quantize_dynamic", {0, candidates}, writes);
  return words.cut(dispatch, words.length / kWordsPerPart + 1)
      .parameters({size, parts > 1 ? 2 * parts : size});
}

void planDynamicQuantize(Launch& launch) {
  addDynamicQuantize(launch, {launch.result(), launch.result(1), launch.result(2)})
      .flag("APPENDS", false);
}

bool scalesIntegers(const Graph& graph, const Node& node) {
  DType narrow = computedDtype(graph, node, node.input(0));
  DType real = computedDtype(graph, node, node.output());
  if (node.is("QuantizeLinear")) {
    std::swap(narrow, real);
    if (node.attributes.flag("precision")) return false;
  }
  return real == DType::Float32 && computedDtype(graph, node, node.input(1)) == real &&
         isInteger(narrow) && bitsOf(narrow) >= 4;
}

}  // namespace

Slot quantizeDynamically(Launch& launch) {
  constexpr int64_t kQuadBytes = 16;
  const int64_t quads = ceilDiv(sizeBetween(launch.in(), 0), kQuadBytes) + 1;
  const Slot bytes = launch.temporary({quads * kQuadBytes}, DType::Uint8);
  addDynamicQuantize(launch, {bytes, Launch::kAbsent, Launch::kAbsent}).flag("APPENDS", true);
  return bytes;
}

Dispatch& describeScaling(Dispatch& dispatch, const Shape& shape, size_t axis, int64_t blockSize) {
  const int64_t inner = contiguousStrides(shape)[axis];
  dispatch.parameters({inner, shape[axis]});
  if (blockSize == 0) return dispatch.parameters({1, 0, 1, 0, 0, 0});
  return dispatch.parameters({blockSize, ceilDiv(shape[axis], blockSize) * inner, inner, 1, 0, 0});
}

std::span<const Shaded> quantizationShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "QuantizeLinear", .plan = planQuantize, .accepts = scalesIntegers},
      {.operators = "DequantizeLinear", .plan = planDequantize, .accepts = scalesIntegers},
      {.operators = "DynamicQuantizeLinear", .plan = planDynamicQuantize, .accepts = readsFloat32},
  };
  return kTable;
}

}  // namespace heddle::webgpu
