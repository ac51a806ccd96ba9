// Products and convolutions of bytes, whose sums are exact.
#include "webgpu/families.h"
#include "webgpu/lower/byte_ops.h"
#include "webgpu/lower/lowered_ops.h"
#include "webgpu/planners/convolutions.h"
#include "webgpu/planners/products.h"
#include "webgpu/planners/quantization.h"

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
}

/// Adds the views of the zero points and the offset.
void describeOffsets(Dispatch& dispatch, const Launch& launch) {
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
    describeOffsets(dispatch, launch);
    dispatch.flag("IN_QUADS", inQuads)
        .flag("DYNAMIC", false)
        .flag("QUANTIZES", false)
        .define("STORED", "i32");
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

/// `left` is either the node's floats, which each workgroup quantises, or their bytes.
void addDynamicProduct(Launch& launch, Slot left, int64_t rows) {
  const int64_t columns = launch.in(1).dim(0);
  const int64_t depth = launch.in(1).dim(1);
  const int64_t width = depth % 16 == 0 ? 16 : 4;
  const auto describe = [&](Dispatch& dispatch, Form form) {
    describeBytes(dispatch, form, launch, DType::Uint8, depth);
    dispatch.flag("IN_QUADS", width == 16)
        .flag("DYNAMIC", true)
        .define("STORED", "f32")
        .flag("QUANTIZES", left == 0)
        .readsBy(0, left == 0 ? 4 : width)
        .readsBy(1, width)
        .view({})
        .view(ops::broadcastView({columns}, {rows, columns}));
    for (int unused = 0; unused < 3; ++unused) dispatch.view({});
  };
  planProduct(launch, {left, 1, Launch::kAbsent, 3, Launch::kAbsent, 2},
              {.shader = "matmul_bytes",
               .rows = rows,
               .columns = columns,
               .depth = ceilDiv(depth, 4),
               .describe = describe,
               .stretch = 4,
               .isAlongDepth = true,
               .unrollsDepth = false,
               .gate = gateFunction(launch)});
}

void planDynamicProduct(Launch& launch) {
  // The size of `ownBytes` in library/dynamic.wgsl.
  constexpr int64_t kMostOwnBytes = 8192;
  const int64_t depth = launch.in().dim(-1);
  const int64_t rows = sizeBetween(launch.in(), 0) / depth;
  const bool takesOneRow = depth % 16 == 0 && depth <= kMostOwnBytes;
  if (takesOneRow && rows <= 1) return addDynamicProduct(launch, 0, rows);
  addDynamicProduct(launch, quantizeDynamically(launch), rows);
  if (takesOneRow && launch.foresees) addDynamicProduct(launch, 0, 0);
}

void planByteConv(Launch& launch) {
  const Convolution conv(launch);
  const int64_t depth = conv.depthFor(conv.taps);
  const auto describe = [&](Dispatch& dispatch, Form form) {
    conv.describeTiled(dispatch, launch.attributes.flag("packed"));
    describeBytes(dispatch, form, launch, launch.attributes.dtype("from"), depth);
    describeOffsets(dispatch, launch);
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
      {.operators = kDynamicProduct, .plan = planDynamicProduct, .takesEpilogue = true},
      {.operators = kGatedDynamicProduct, .plan = planDynamicProduct},
      {.operators = kByteConv, .plan = planByteConv, .accepts = acceptsAny, .takesEpilogue = true},
  };
  return kTable;
}

}  // namespace heddle::webgpu
