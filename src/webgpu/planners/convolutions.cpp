// Float convolutions of either direction, and the packing of their weights.
#include "webgpu/planners/convolutions.h"

#include <algorithm>

#include "passes/core/rewriter.h"
#include "webgpu/families.h"
#include "webgpu/lower/lower.h"
#include "webgpu/lower/lowered_ops.h"
#include "webgpu/planners/products.h"
#include "webgpu/planners/windows.h"

namespace heddle::webgpu {
namespace {

using ops::WindowAxis;

/// With fewer filters in a group, most of a tile would be idle.
constexpr int64_t kLeastTiledFilters = 8;
constexpr int64_t kMostFixedTaps = 49;

/// Dividing by constants is much quicker. A small kernel's size belongs to the model, while that of
/// a large one may follow an input's, as in a gradient.
void defineKernel(Dispatch& dispatch, const Convolution& conv) {
  Ints kernel(kMaxSpatialAxes - conv.axes.size(), 1);
  for (const WindowAxis& axis : conv.axes) kernel.push_back(axis.kernel);
  const std::string fixed = text("vec3u(", kernel[0], ",", kernel[1], ",", kernel[2], ")");
  dispatch.define("KERNEL", conv.taps <= kMostFixedTaps ? fixed : "u.p.window.kernel");
}

Dispatch& addDirect(Launch& launch, std::string_view shader, const Convolution& conv) {
  Dispatch& dispatch = launch.dispatch(shader, {0, 1, 2}, {launch.result()});
  describeWindow(dispatch, conv.axes);
  return dispatch.parameters({conv.groups, conv.channels, conv.filters});
}

void planDirect(Launch& launch, const Convolution& conv) {
  const WindowAxis& line = conv.axes.back();
  Dispatch& dispatch = addDirect(launch, "conv_direct", conv);
  defineKernel(dispatch, conv);
  dispatch.flag("SLIDES", line.stride == 1 && line.dilation == 1)
      .writesQuads(0, line.output % 4 == 0)
      .elements(sizeBetween(launch.out(), 0) / line.output * ceilDiv(line.output, 4))
      .multiplyAdds(conv.multiplyAdds());
}

void planPointwise(Launch& launch, const Convolution& conv) {
  planMatrices(
      launch, {1, 0, 2},
      {.left = ops::StridedView::whole({1, conv.groups, conv.filters, conv.channels}),
       .right = ops::StridedView::whole({conv.images, conv.groups, conv.channels, conv.pixels}),
       .biasStarts = {{conv.images, conv.groups}, {0, conv.filters}}});
}

void planConv(Launch& launch) {
  const Convolution conv(launch);
  if (conv.isPointwise() && conv.channels > 1) return planPointwise(launch, conv);
  // A part of split weights may have few filters, but only tiles can read packed ones.
  const bool wasPacked = launch.node.is(kPackedConv);
  if (conv.filters < kLeastTiledFilters && !wasPacked) return planDirect(launch, conv);
  const bool isPacked = wasPacked || (conv.taps == 1 && conv.channels % 4 == 0);
  const auto describe = [&](Dispatch& dispatch, Form /*form*/) {
    conv.describeTiled(dispatch, isPacked).readsQuads(1, isPacked);
  };
  planProduct(launch, {0, 1, 2},
              {.shader = "conv",
               .batch = conv.images * conv.groups,
               .rows = conv.filters,
               .columns = conv.pixels,
               .depth = conv.depthFor(conv.taps),
               .describe = describe,
               .hasHalves = launch.areHalves(0, 1)});
}

void planConvTranspose(Launch& launch) {
  const Convolution conv(launch);
  // A stride that is longer than the result would make phases that have no pixel.
  const auto outstrides = [](const WindowAxis& axis) { return axis.stride > axis.input; };
  if (conv.filters < kLeastTiledFilters || std::ranges::any_of(conv.axes, outstrides)) {
    addDirect(launch, "conv_transposed_direct", conv)
        .elements(sizeBetween(launch.out(), 0))
        .multiplyAdds(conv.multiplyAdds());
    return;
  }
  // The phases along each axis, as tapSteps() in library/window.wgsl, and the most that one has.
  Shape phases(kMaxSpatialAxes - conv.axes.size(), 1);
  Shape taps = phases;
  Shape pixels = phases;
  for (const WindowAxis& axis : conv.axes) {
    const int64_t count = phases.emplace_back(axis.dilation == 1 ? axis.stride : 1);
    taps.push_back(ceilDiv(axis.kernel, count));
    pixels.push_back(ceilDiv(axis.input, count));
  }
  const auto volume = [](const Shape& sizes) { return static_cast<int64_t>(elementCount(sizes)); };
  const auto describe = [&](Dispatch& dispatch, Form /*form*/) {
    describeWindow(dispatch, conv.axes);
    for (const Shape* sizes : {&taps, &pixels})
      dispatch.parameters({(*sizes)[0], (*sizes)[1], (*sizes)[2], 0});
    dispatch.parameters({conv.groups, conv.channels, conv.inputPixels});
  };
  planProduct(launch, {0, 1, 2},
              {.shader = "conv_transposed",
               .batch = conv.images * conv.groups * volume(phases),
               .rows = conv.filters,
               .columns = volume(pixels),
               .depth = conv.depthFor(volume(taps)),
               .describe = describe,
               .storesRows = false,
               .hasHalves = launch.areHalves(0, 1)});
}

bool gainsFromPacking(const Graph& graph, const Node& node) {
  if (!node.is("Conv") || !hasFewAxes(graph, node)) return false;
  const Tensor& weights = graph.value(node.input(1)).constant;
  return weights && weights.size() > 0 && weights.dim(1) % 4 == 0 && sizeBetween(weights, 2) > 1 &&
         weights.dim(0) / node.attributes.integer("group") >= kLeastTiledFilters;
}

}  // namespace

Convolution::Convolution(const Launch& launch)
    : axes((launch.node.is("ConvTranspose") ? ops::transposedWindowAxes : ops::windowAxes)(
          launch.attributes, spatial(launch.in(0)), spatial(launch.in(1)))),
      images(launch.in().dim(0)),
      groups(launch.attributes.integer("group")),
      channels(launch.in().dim(1) / groups),
      filters(launch.out().dim(1) / groups),
      taps(sizeBetween(launch.in(1), 2)),
      inputPixels(sizeBetween(launch.in(), 2)),
      pixels(sizeBetween(launch.out(), 2)) {}

bool Convolution::isPointwise() const {
  return std::ranges::all_of(axes, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.padBefore == 0 && axis.input == axis.output;
  });
}

double Convolution::multiplyAdds() const {
  return static_cast<double>(images * groups * filters * pixels) *
         static_cast<double>(channels * taps);
}

Dispatch& Convolution::describeTiled(Dispatch& dispatch, bool isPacked) const {
  describeWindow(dispatch, axes);
  defineKernel(dispatch, *this);
  return dispatch.flag("PACKED", isPacked).parameters({groups, channels, inputPixels});
}

Graph packFilters(Graph graph) {
  return rewriteWhere(std::move(graph), gainsFromPacking, [](Rewriter& rewriter, const Node& node) {
    return Values{packedConv(rewriter.inputsOf(node), node.attributes)};
  });
}

std::span<const Shaded> convolutionShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "Conv", .plan = planConv, .accepts = hasFewAxes, .takesEpilogue = true},
      {.operators = kPackedConv, .plan = planConv, .accepts = hasFewAxes, .takesEpilogue = true},
      {.operators = "ConvTranspose",
       .plan = planConvTranspose,
       .accepts = hasFewAxes,
       .takesEpilogue = true},
  };
  return kTable;
}

}  // namespace heddle::webgpu
