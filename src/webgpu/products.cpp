// Matrix products, of floats and of block-quantised weights.
#include <algorithm>
#include <utility>

#include "ops/matmul.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

using ops::StridedView;

/// Up to here, a tile would be mostly empty, and each element is better a reduction of its own.
constexpr int64_t kMostVectorRows = 4;

struct Sizes {
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// Adds both forms of a product, and gives the work to one. A decoder needs the two in turn, and
/// should not stop to compile the second. `describe` adds the factors to a dispatch.
template <class Describe>
void planProduct(Launch& launch, std::string_view shader, Slots reads, const Sizes& sizes,
                 bool alongDepth, Describe describe) {
  const auto [batch, rows, columns, depth] = sizes;
  for (const bool isTiled : {false, true}) {
    Dispatch& dispatch = launch.dispatch(shader, reads, {launch.result()})
                             .define("FORM", isTiled ? "multiplyTile" : "multiplyLines")
                             .define("THREADS", isTiled ? "TILE_THREADS" : "LANE_THREADS")
                             .parameters({rows, columns, depth});
    describe(dispatch);
    if (isTiled != (rows > kMostVectorRows)) continue;
    if (isTiled) {
      dispatch.workgroups(batch * tileCount(rows, columns));
    } else {
      dispatch.lanes(batch * rows * columns, depth, alongDepth);
    }
  }
}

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
  StridedView a = factorOf(launch, 0);
  StridedView b = factorOf(launch, 1);
  const size_t row = a.shape.size() - 2;
  Sizes sizes{1, a.shape[row], b.shape[row + 1], b.shape[row]};
  const Ints strides{a.strides[row], a.strides[row + 1], b.strides[row], b.strides[row + 1]};
  a.shape.resize(row);
  b.shape.resize(row);
  for (size_t axis = 0; axis < row; ++axis) {
    if (a.shape[axis] == 1) a.strides[axis] = 0;
    if (b.shape[axis] == 1) b.strides[axis] = 0;
    sizes.batch *= a.shape[axis] = b.shape[axis] = std::max(a.shape[axis], b.shape[axis]);
  }
  // A stack of matrices times one matrix is one tall product.
  if (launch.in(1).rank() <= 2 && launch.in(0).rank() >= 2 &&
      !launch.attributes.has(ops::kFactorPermutations[0])) {
    sizes.rows *= std::exchange(sizes.batch, 1);
  }
  planProduct(launch, "matmul", {0, 1}, sizes, strides[2] == 1, [&](Dispatch& dispatch) {
    dispatch.flag("LEFT_ALONG_DEPTH", isRowMajor(launch, 0))
        .flag("RIGHT_ALONG_DEPTH", !isRowMajor(launch, 1))
        .parameters({strides[0], strides[1], strides[2], strides[3]})
        .view(a)
        .view(b);
  });
}

void planMatMulNBits(Launch& launch) {
  const Attributes& attributes = launch.attributes;
  const Sizes sizes{1, sizeBetween(launch.in(), 0, launch.in().rank() - 1), attributes.integer("N"),
                    attributes.integer("K")};
  const int64_t blockSize = attributes.integer("block_size");
  planProduct(launch, "matmul_blocks", {0, 1, 2, 3, 5}, sizes, true, [&](Dispatch& dispatch) {
    dispatch.define("BITS", text(attributes.integer("bits"), "u"))
        .define("BLOCK", text(blockSize, "u"))
        .flag("PACKED_ZEROS", launch.operands.has(3) && launch.in(3).dtype() == DType::Uint8)
        .parameters({ceilDiv(sizes.depth, blockSize)});
  });
}

bool hasPlainBlocks(const Graph& graph, const Node& node) {
  return isFloat32(graph, node) && node.input(4) == kNoValue;
}

}  // namespace

std::span<const Shaded> productShaders() {
  static constexpr Shaded kTable[] = {
      {"MatMul", planMatMul, 0, nullptr, "A:F, B:F, terms*:any -> Y:F", 2},
      {"com.microsoft.MatMulNBits", planMatMulNBits, 0, hasPlainBlocks,
       "A:F, B:uint8, scales:F, zero_points?:N, g_idx?:int32, bias?:F, terms*:any -> Y:F", 6}};
  return kTable;
}

}  // namespace heddle::webgpu
