// GridSample, which reads an image at places that are computed.
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

constexpr size_t kMostSampledAxes = 3;

void planGridSample(Launch& launch) {
  const Tensor& x = launch.in();
  const std::string& mode = launch.attributes.string("mode");
  Ints lengths(x.shape().rbegin(), x.shape().rend() - 2);
  lengths.resize(kMostSampledAxes, 1);
  launch.dispatch("grid_sample", {0, 1}, {launch.result()})
      .define("RANK", text(x.rank() - 2))
      .define("TAPS", mode == "linear" ? "2" : (mode == "cubic" ? "4" : "1"))
      .define("PADDING", "PADDING_" + launch.attributes.string("padding_mode"))
      .flag("ALIGNS_CORNERS", launch.attributes.flag("align_corners"))
      .parameters({lengths[0], lengths[1], lengths[2], x.dim(1), sizeBetween(launch.out(), 2)})
      .elements(sizeBetween(launch.out(), 0));
}

bool samplesFewAxes(const Graph& graph, const Node& node) {
  return isFloat32(graph, node) && computedDtype(graph, node, node.input(1)) == DType::Float32 &&
         graph.value(node.input(0)).type.dims().size() <= 2 + kMostSampledAxes;
}

}  // namespace

std::span<const Shaded> samplingShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "GridSample", .plan = planGridSample, .accepts = samplesFewAxes},
  };
  return kTable;
}

}  // namespace heddle::webgpu
