// Between float32 and scaled integers. Quantised weights so stay small on the GPU.
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

void planScaling(Launch& launch) {
  const Tensor& x = launch.in();
  const int64_t size = sizeBetween(x, 0);
  const bool quantizes = launch.node.is("QuantizeLinear");
  Dispatch& dispatch =
      launch.dispatch(quantizes ? "quantize" : "dequantize", {0, 1, 2}, {launch.result()})
          .elements(size);
  const DType dtype = (quantizes ? launch.out() : x).dtype();
  const int64_t count = int64_t{1} << bitsOf(dtype);
  const int64_t least = isSignedInteger(dtype) ? -count / 2 : 0;
  dispatch.define("LEAST", text(least)).define("MOST", text(least + count - 1));
  if (launch.in(1).size() == 1) {
    dispatch.parameters({size, 1, 1, 0, 0, 0});
    return;
  }
  const size_t axis = launch.axis();
  const int64_t inner = sizeBetween(x, axis + 1);
  const int64_t block = launch.attributes.integer("block_size");
  dispatch.parameters({inner, x.shape()[axis]});
  if (block == 0) {
    dispatch.parameters({1, 0, 1, 0});
  } else {
    dispatch.parameters({block, sizeBetween(launch.in(1), axis), inner, 1});
  }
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

std::span<const Shaded> quantizationShaders() {
  static constexpr Shaded kTable[] = {
      {"QuantizeLinear DequantizeLinear", planScaling, 0, scalesIntegers}};
  return kTable;
}

}  // namespace heddle::webgpu
