// Matrix products, of floats and of block-quantised weights.
#include "webgpu/planners/products.h"

#include <algorithm>
#include <utility>

#include "ops/contrib/expert_product.h"
#include "ops/math/matmul.h"
#include "webgpu/families.h"
#include "webgpu/lower/lowered_ops.h"

namespace heddle::webgpu {
namespace {

using ops::StridedView;

/// A factor as [batch..., rows, columns], with as many axes as the other.
StridedView factorOf(const Launch& launch, size_t input) {
  const Shape& shape = launch.in(input).shape();
  StridedView view = ops::transposedView(
      shape, launch.attributes.intsOr(ops::kFactorPermutations[input],
                                      sequence(0, static_cast<int64_t>(shape.size()))));
  if (input == 1 && shape.size() == 1) view = {{shape[0], 1}, {1, 0}};
  const size_t missing =
      std::max({launch.in(0).rank(), launch.in(1).rank(), size_t{2}}) - view.shape.size();
  view.shape.insert(view.shape.begin(), missing, 1);
  view.strides.insert(view.strides.begin(), missing, 0);
  return view;
}

/// Whether a factor's last axis is the one that is contiguous, whatever the sizes.
bool isRowMajor(const Launch& launch, size_t input) {
  const auto last = static_cast<int64_t>(launch.in(input).rank()) - 1;
  return launch.attributes.intsOr(ops::kFactorPermutations[input], {last}).back() == last;
}

void planMatMul(Launch& launch) {
  Matrices matrices{.left = factorOf(launch, 0),
                    .right = factorOf(launch, 1),
                    .isLeftRowMajor = isRowMajor(launch, 0),
                    .isRightRowMajor = isRowMajor(launch, 1)};
  // A stack of matrices times one matrix is one tall product.
  const Tensor& a = launch.in(0);
  if (launch.in(1).rank() <= 2 && a.rank() > 2 &&
      !launch.attributes.has(ops::kFactorPermutations[0])) {
    matrices.left = StridedView::whole({sizeBetween(a, 0, a.rank() - 1), a.dim(-1)});
    for (Ints* list : {&matrices.right.shape, &matrices.right.strides})
      list->erase(list->begin(), list->end() - 2);
  }
  planMatrices(launch, {0, 1, Launch::kAbsent}, matrices);
}

void planMatMulNBits(Launch& launch) {
  const Attributes& attributes = launch.attributes;
  const int64_t depth = attributes.integer("K");
  const int64_t bits = attributes.integer("bits");
  const int64_t blockSize = attributes.integer("block_size");
  // The weights of one load, of at most four words and 32 activations.
  const int64_t stretch = std::min({blockSize, 128 / bits, int64_t{32}});
  const auto describe = [&](Dispatch& dispatch, Form form) {
    dispatch.define("BITS", text(bits, "u"))
        .define("BLOCK", text(blockSize, "u"))
        .define("STRETCH_QUADS", stretch / 4)
        .flag("IS_RAGGED", depth % stretch != 0)
        .flag("PACKED_ZEROS", launch.operands.has(3) && launch.in(3).dtype() == DType::Uint8)
        .readsQuads(0, depth % 4 == 0)
        .readsBy(1, form == Form::Rows ? stretch * bits / 8 : 4)
        .parameters({ceilDiv(depth, blockSize)});
  };
  planProduct(launch, {0, 1, 2, 3, 5},
              {.shader = "matmul_blocks",
               .rows = sizeBetween(launch.in(), 0, launch.in().rank() - 1),
               .columns = attributes.integer("N"),
               .depth = depth,
               .describe = describe,
               .stretch = stretch,
               .isAlongDepth = true,
               .hasHalves = launch.areHalves(0, 2),
               .gate = gateFunction(launch)});
}

void planExpertProduct(Launch& launch) {
  const int64_t depth = launch.attributes.integer("K");
  const int64_t bits = launch.attributes.integer("bits");
  const int64_t blockSize = launch.attributes.integer("block_size");
  const int64_t size = sizeBetween(launch.out(), 0);
  launch.dispatch("matmul_experts", {0, 1, 2, 3, 5, ops::kExpertOfRow}, {launch.result()})
      .define("BITS", text(bits, "u"))
      .define("BLOCK", text(blockSize, "u"))
      .flag("IS_QUANTIZED", launch.operands.has(2))
      .parameters({launch.attributes.integer("N"), depth, ceilDiv(depth, blockSize)})
      .multiplyAdds(static_cast<double>(size * depth))
      .lanes(size, ceilDiv(depth * bits, 32), true);
}

bool hasPlainBlocks(const Graph& graph, const Node& node) {
  return isFloat32(graph, node) && node.input(4) == kNoValue;
}

/// Where each matrix of a stack starts, for every index of the stack that both factors broadcast
/// to.
StridedView startsOf(StridedView own, const StridedView& other) {
  own.shape.resize(own.shape.size() - 2);
  for (size_t axis = 0; axis < own.shape.size(); ++axis) {
    if (own.shape[axis] != 1) continue;
    own.shape[axis] = other.shape[axis];
    own.strides[axis] = 0;
  }
  return own;
}

}  // namespace

std::string gateFunction(const Launch& launch) {
  return launch.attributes.has("gate") ? launch.attributes.string("gate") + "_float32" : "";
}

void planMatrices(Launch& launch, Slots reads, const Matrices& matrices) {
  const StridedView& left = matrices.left;
  const StridedView& right = matrices.right;
  const size_t row = left.shape.size() - 2;
  const size_t column = row + 1;
  const StridedView leftStarts = startsOf(left, right);
  const auto describe = [&](Dispatch& dispatch, Form form) {
    const bool isLeftAlong = matrices.isLeftRowMajor || form == Form::Rows;
    dispatch.define("LEFT_ORDER", isLeftAlong ? "ALONG" : "ACROSS")
        .define("RIGHT_ORDER", matrices.isRightRowMajor ? "ACROSS" : "ALONG")
        .readsQuads(0, holdsQuads(left, isLeftAlong ? column : row))
        .readsQuads(1, holdsQuads(right, matrices.isRightRowMajor ? column : row))
        .parameters(
            {left.strides[row], left.strides[column], right.strides[row], right.strides[column]})
        .view(leftStarts)
        .view(startsOf(right, left))
        .view(matrices.biasStarts);
  };
  planProduct(launch, reads,
              {.shader = "matmul",
               .batch = static_cast<int64_t>(elementCount(leftStarts.shape)),
               .rows = left.shape[row],
               .columns = right.shape[column],
               .depth = right.shape[row],
               .describe = describe,
               .stretch = 4,
               .isAlongDepth = !matrices.isRightRowMajor,
               .hasHalves = launch.areHalves(0, 1),
               .gate = gateFunction(launch)});
}

std::span<const Shaded> productShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "MatMul", .plan = planMatMul, .takesEpilogue = true},
      {.operators = "com.microsoft.MatMulNBits",
       .plan = planMatMulNBits,
       .accepts = hasPlainBlocks,
       .takesEpilogue = true},
      {.operators = ops::kExpertProduct, .plan = planExpertProduct},
      {.operators = kGatedMatMul, .plan = planMatMul},
      {.operators = kGatedMatMulNBits, .plan = planMatMulNBits},
  };
  return kTable;
}

}  // namespace heddle::webgpu
