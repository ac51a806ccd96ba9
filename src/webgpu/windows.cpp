// Operators over images: convolutions, pools and Resize. Channels stay first, so neighbouring
// threads take neighbouring pixels and no layout is converted.
#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/resize_taps.h"
#include "ops/window.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

using ops::WindowAxis;

constexpr size_t kMaxSpatialAxes = 3;

/// With fewer filters in a group, most of a tile would be idle.
constexpr int64_t kLeastTiledFilters = 8;
constexpr int64_t kMostFixedTaps = 49;

std::span<const int64_t> spatial(const Tensor& tensor) {
  return std::span(tensor.shape()).subspan(2);
}

/// Adds `Window`, of shaders/library/window.wgsl.
void describeWindow(Dispatch& dispatch, std::vector<WindowAxis> axes) {
  dispatch.define("RANK", text(axes.size()));
  axes.insert(axes.begin(), kMaxSpatialAxes - axes.size(), {});
  for (const auto member :
       {&WindowAxis::input, &WindowAxis::output, &WindowAxis::kernel, &WindowAxis::stride,
        &WindowAxis::dilation, &WindowAxis::padBefore, &WindowAxis::padAfter}) {
    dispatch.parameters({axes[0].*member, axes[1].*member, axes[2].*member, 0});
  }
}

void planConv(Launch& launch) {
  const Tensor& x = launch.in(0);
  const Tensor& weights = launch.in(1);
  const bool transposed = launch.node.is("ConvTranspose");
  const int64_t groups = launch.attributes.integer("group");
  const int64_t filters = launch.out().dim(1) / groups;
  const int64_t channels = x.dim(1) / groups;
  const int64_t pixels = sizeBetween(launch.out(), 2);
  const int64_t taps = sizeBetween(weights, 2);
  const bool isTiled = filters >= kLeastTiledFilters;

  Dispatch& dispatch =
      launch.dispatch(isTiled ? "conv" : "conv_direct", {0, 1, 2}, {launch.result()});
  const auto axesOf = transposed ? ops::transposedWindowAxes : ops::windowAxes;
  const std::vector<WindowAxis> axes = axesOf(launch.attributes, spatial(x), spatial(weights));
  describeWindow(dispatch, axes);
  dispatch.flag("POINTWISE", std::ranges::all_of(axes, [](const WindowAxis& axis) {
                  return axis.kernel == 1 && axis.stride == 1 && axis.padBefore == 0 &&
                         axis.input == axis.output;
                }));
  // Dividing by constants is much quicker. A small kernel's size belongs to the model, while that
  // of a large one may follow an input's, as in a gradient.
  Ints kernel(kMaxSpatialAxes + 2 - weights.rank(), 1);
  kernel.insert(kernel.end(), spatial(weights).begin(), spatial(weights).end());
  const std::string fixed = text("vec3u(", kernel[0], ",", kernel[1], ",", kernel[2], ")");
  dispatch.define("KERNEL", taps <= kMostFixedTaps ? fixed : "u.p.window.kernel")
      .flag("TRANSPOSED", transposed)
      .parameters({filters, pixels, channels * taps, groups, channels, sizeBetween(x, 2)});
  if (isTiled) {
    dispatch.workgroups(x.dim(0) * groups * tileCount(filters, pixels));
  } else {
    dispatch.elements(sizeBetween(launch.out(), 0));
  }
}

void planPool(Launch& launch) {
  const Attributes& attributes = launch.attributes;
  const auto flag = [&](const char* name) { return attributes.has(name) && attributes.flag(name); };
  Dispatch& dispatch = launch.dispatch("pool", {0}, {launch.result(), launch.result(1)});
  describeWindow(
      dispatch, ops::windowAxes(attributes, spatial(launch.in()), attributes.ints("kernel_shape")));
  dispatch.define("POOL", launch.node.op->name)
      .flag("COUNTS_PADDING", flag("count_include_pad"))
      .flag("COLUMN_MAJOR", flag("storage_order"))
      .parameter({attributes.has("p") ? static_cast<double>(attributes.integer("p")) : 0})
      .elements(sizeBetween(launch.out(), 0));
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

bool hasFewAxes(const Graph& graph, const Node& node) {
  return isFloat32(graph, node) &&
         graph.value(node.input(0)).type.shape.value().size() <= 2 + kMaxSpatialAxes;
}

}  // namespace

std::span<const Shaded> windowShaders() {
  static constexpr Shaded kTable[] = {
      {"Conv ConvTranspose", planConv, 0, hasFewAxes, "X:F, W:F, B?:F, terms*:any -> Y:F", 3},
      {"MaxPool AveragePool LpPool", planPool, 0, hasFewAxes},
      {"Resize", planResize, 0b1110}};
  return kTable;
}

}  // namespace heddle::webgpu
