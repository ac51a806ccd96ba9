// Pools and Resize.
#include "webgpu/planners/windows.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/ops/resize_taps.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

void planPool(Launch& launch) {
  const Attributes& attributes = launch.attributes;
  const auto flag = [&](const char* name) { return attributes.has(name) && attributes.flag(name); };
  Dispatch& dispatch = launch.dispatch("pool", {0}, {launch.result(), launch.result(1)});
  const std::vector<ops::WindowAxis> axes =
      ops::windowAxes(attributes, spatial(launch.in()), attributes.ints("kernel_shape"));
  describeWindow(dispatch, axes);
  const int64_t size = sizeBetween(launch.out(), 0);
  auto taps = static_cast<double>(size);
  for (const ops::WindowAxis& axis : axes)
    taps *= static_cast<double>(std::min(axis.kernel, axis.input));
  dispatch.define("POOL", launch.node.op->name)
      .flag("COUNTS_PADDING", flag("count_include_pad"))
      .flag("COLUMN_MAJOR", flag("storage_order"))
      .parameter({attributes.has("p") ? static_cast<double>(attributes.integer("p")) : 0})
      .elements(size)
      .multiplyAdds(taps);
}

/// Where each sample's taps start in the table, and after those, each tap's position and weight.
Tensor tableOf(const cpu::TapTable& taps) {
  Ints words(taps.samples() + 1);
  for (size_t sample = 0; sample < taps.samples(); ++sample) {
    words[sample] = static_cast<int64_t>(words.size());
    for (const auto [position, weight] : taps.taps(sample, sample + 1)) {
      words.insert(words.end(), {static_cast<int64_t>(position),
                                 std::bit_cast<uint32_t>(static_cast<float>(weight))});
    }
  }
  const auto size = words[taps.samples()] = static_cast<int64_t>(words.size());
  return Tensor::fromInts(DType::Uint32, {size}, words);
}

/// One axis after another, with the taps that the CPU would use.
void planResize(Launch& launch) {
  std::vector<cpu::ResizedAxis> axes = cpu::resizedAxes(launch.operands, launch.attributes);
  if (axes.empty()) planCopy(launch);
  Shape shape = launch.in().shape();
  Slot from = 0;
  for (const auto& [axis, taps] : axes) {
    const int64_t length = std::exchange(shape[axis], launch.out().shape()[axis]);
    const Slot to = axis == axes.back().axis ? launch.result() : launch.temporary(shape);
    const Slot table = launch.table(tableOf(taps));
    launch.dispatch("resample", {from, table}, {to})
        .parameters({length, shape[axis], contiguousStrides(shape)[axis]})
        .parameter({launch.attributes.real("extrapolation_value")})
        .elements(static_cast<int64_t>(elementCount(shape)));
    from = to;
  }
}

}  // namespace

void describeWindow(Dispatch& dispatch, std::vector<ops::WindowAxis> axes) {
  using ops::WindowAxis;
  dispatch.define("RANK", std::ssize(axes));
  axes.insert(axes.begin(), kMaxSpatialAxes - axes.size(), {});
  for (const auto member :
       {&WindowAxis::input, &WindowAxis::output, &WindowAxis::kernel, &WindowAxis::stride,
        &WindowAxis::dilation, &WindowAxis::padBefore, &WindowAxis::padAfter}) {
    dispatch.parameters({axes[0].*member, axes[1].*member, axes[2].*member, 0});
  }
}

bool hasFewAxes(const Graph& graph, const Node& node) {
  return isFloat32(graph, node) &&
         graph.value(node.input(0)).type.shape.value().size() <= 2 + kMaxSpatialAxes;
}

std::span<const Shaded> windowShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "MaxPool AveragePool LpPool", .plan = planPool, .accepts = hasFewAxes},
      {.operators = "Resize", .plan = planResize, .hostOperands = "roi scales sizes"},
  };
  return kTable;
}

}  // namespace heddle::webgpu
