#include "cpu/matmul/half_weights.h"

#include <algorithm>

#include "base/lazy.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/half_storage.h"
#include "cpu/matmul/blocking.h"
#include "cpu/matmul/packing.h"
#include "cpu/micro/gemm.h"
#include "cpu/ops/picks.h"

namespace heddle::cpu {
namespace {

/// So many elements pass through float32 at once, within the second level of cache.
constexpr size_t kElementsEncodedAtOnce = size_t{1} << 16;

/// HalfPanels asks for a code before the first panel. With more, a packed matrix would not fit the
/// memory that another of its size has left.
constexpr size_t kLeadingCodes = 1;

size_t depthOf(const HalfMatrix& matrix) {
  return static_cast<size_t>(matrix.stored.dim(matrix.transposed ? 1 : 0));
}

void encodeColumns(const HalfMatrix& matrix, size_t first, size_t count, uint16_t* codes) {
  const size_t depth = depthOf(matrix);
  const size_t axis = matrix.transposed ? 0 : 1;
  Box box = Box::whole(matrix.stored.shape());
  box.start[axis] = static_cast<int64_t>(first);
  box.shape[axis] = static_cast<int64_t>(count);

  const size_t size = roundUp(count, kPanelWidth) * depth;
  const Tensor buffer = Tensor::allocate(DType::Float32, shapeOfSizes({2, size}));
  auto* widened = buffer.data<float>();
  convert(DType::Float16, readBox(matrix.stored, box).data(), DType::Float32, widened,
          count * depth);
  packPanels(matrix.transposed ? MatrixView{widened, 1, depth} : MatrixView{widened, count, 1},
             depth, count, widened + size);
  encodeHalves(widened + size, size, codes);
}

/// kTiedLookUp. A tile is a row of the result, which is a column of the packed matrix.
class TiedLookUp final : public TiledKernel {
 public:
  explicit TiedLookUp(KernelRequest& request)
      : attributes_(request.attributes),
        packed_(HalfMatrix::of(request.input().constant).flipped().pack(request)) {
    request.absorb(0);
  }

 private:
  Work prepare(const Operands& operands) override {
    return {.tiles = operands.in(1).size(),
            .tileCost = static_cast<uint64_t>(operands.in().dim(1)) * kPanelWidth};
  }

  void beforeTiles(const Operands& operands) override {
    pickAlongAxis(operands, attributes_, picks_);
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const auto depth = static_cast<size_t>(operands.in().shape()[1]);
    for (size_t row = first; row < last; ++row) {
      widenColumn(halfPanelsIn(packed_, depth, 0, 0), picks_.offsets[row] / picks_.runBytes, depth,
                  operands.out().data<float>() + row * depth);
    }
  }

  Attributes attributes_;
  Tensor packed_;
  Picks picks_;
};

}  // namespace

HalfMatrix HalfMatrix::of(const Tensor& constant) {
  if (constant.rank() != 2 || constant.size() == 0) return {};
  HalfMatrix matrix{constant.dtype() == DType::Float16 ? constant : halvesOf(constant)};
  while (const Tensor before = transposedOf(matrix.stored)) matrix = {before, !matrix.transposed};
  return matrix;
}

bool HalfMatrix::isSameAs(const HalfMatrix& other) const {
  return stored.identity() == other.stored.identity() && stored.shape() == other.stored.shape() &&
         transposed == other.transposed;
}

bool HalfMatrix::isPackable() const {
  return std::ranges::all_of(piecesOf(stored), [&](ElementRange piece) {
    return haveHalfCodes(readRange(stored, piece).data<uint16_t>(), piece.count);
  });
}

Tensor HalfMatrix::pack(KernelRequest& request) const {
  return request.target.weights->get(stored, transposed ? "half rows" : "half columns", [&] {
    const size_t depth = depthOf(*this);
    const size_t columns = stored.size() / depth;
    const size_t size = checkedProduct({roundUp(columns, kPanelWidth), depth});
    Tensor packed = Tensor::allocate(DType::Uint16, shapeOfSizes({kLeadingCodes + size}));
    std::fill_n(packed.data<uint16_t>(), kLeadingCodes, 0);
    const size_t width = roundUp(kElementsEncodedAtOnce / depth + 1, kPanelWidth);
    for (size_t column = 0; column < columns; column += width) {
      request.postpone([matrix = *this, packed, column, count = std::min(width, columns - column)] {
        encodeColumns(matrix, column, count,
                      packed.data<uint16_t>() + kLeadingCodes + column * depthOf(matrix));
      });
    }
    return packed;
  });
}

HalfPanels halfPanelsIn(const Tensor& packed, size_t depth, size_t offset, size_t columns) {
  return {packed.data<uint16_t>() + kLeadingCodes + offset, depth * kPanelWidth, columns};
}

void addHalfWeightKernels(KernelTable& table) { table.add(kTiedLookUp, create<TiedLookUp>); }

}  // namespace heddle::cpu
