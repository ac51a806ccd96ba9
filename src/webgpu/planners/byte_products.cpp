// Products and convolutions of bytes, whose sums are exact.
#include "webgpu/families.h"
#include "webgpu/lower/byte_ops.h"
#include "webgpu/planners/convolutions.h"
#include "webgpu/planners/products.h"

namespace heddle::webgpu {
namespace {

/// Adds what library/bytes.wgsl reads.
void describeBytes(Dispatch& dispatch, Form form, const Launch& launch, DType left, int64_t depth) {
  const auto shiftOf = [](DType dtype) { return dtype == DType::Uint8 ? 128 : 0; };
  dispatch.flag("PACKED_DOT", launch.variants.packedDot)
      .flag("TILED", form == Form::Tiles)
      .define("SHIFT0", shiftOf(left))
      .define("SHIFT1", shiftOf(launch.in(kRightBytes).dtype()))
      .parameters({depth});
  for (const size_t input : {kLeftZero, kRightZero, kSumOffset}) {
    const Shape shape = launch.operands.has(input) ? launch.in(input).shape() : Shape();
    dispatch.view(ops::broadcastView(shape, launch.out().shape()));
  }
}

void planBytes(Launch& launch, Product product) {
  product.parts = DType::Int32;
  product.unrollsDepth = false;
  planProduct(launch, {kLeftBytes, kRightBytes, kLeftZero, kRightZero, kSumOffset}, product);
}

void planByteMatMul(Launch& launch) {
  const Tensor& result = launch.out();
  const int64_t depth = launch.in().dim(-1);
  const bool inQuads = depth % 16 == 0;
  // A stack of matrices times one matrix is one tall product.
  const size_t stackRank = launch.in(kRightBytes).rank() > 2 ? result.rank() - 2 : 0;
  const auto describe = [&](Dispatch& dispatch, Form form) {
    describeBytes(dispatch, form, launch, launch.in().dtype(), depth);
    dispatch.flag("IN_QUADS", inQuads);
    for (const size_t input : {kLeftBytes, kRightBytes}) {
      const Tensor& factor = launch.in(input);
      Shape stretched = result.shape();
      stretched.end()[-2] = factor.dim(-2);
      stretched.back() = depth;
      ops::StridedView starts = ops::broadcastView(factor.shape(), stretched);
      starts.shape.resize(stackRank);
      dispatch.readsBy(input, inQuads ? 16 : 4).view(starts);
    }
  };
  planBytes(launch, {.shader = "matmul_bytes",
                     .batch = sizeBetween(result, 0, stackRank),
                     .rows = sizeBetween(result, stackRank, result.rank() - 1),
                     .columns = result.dim(-1),
                     .depth = ceilDiv(depth, 4),
                     .describe = describe,
                     .stretch = 4,
                     .isAlongDepth = true});
}

void planByteConv(Launch& launch) {
  const Convolution conv(launch);
  const int64_t depth = conv.depthFor(conv.taps);
  const auto describe = [&](Dispatch& dispatch, Form form) {
    conv.describeTiled(dispatch, launch.attributes.flag("packed"));
    describeBytes(dispatch, form, launch, launch.attributes.dtype("from"), depth);
  };
  planBytes(launch, {.shader = "conv_bytes",
                     .batch = conv.images * conv.groups,
                     .rows = conv.filters,
                     .columns = conv.pixels,
                     .depth = depth / 4,
                     .describe = describe});
}

bool acceptsAny(const Graph& /*graph*/, const Node& /*node*/) { return true; }

}  // namespace

std::span<const Shaded> byteProductShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = kByteMatMul,
       .plan = planByteMatMul,
       .accepts = acceptsAny,
       .takesEpilogue = true},
      {.operators = kByteConv, .plan = planByteConv, .accepts = acceptsAny, .takesEpilogue = true},
  };
  return kTable;
}

}  // namespace heddle::webgpu
