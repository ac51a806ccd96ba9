#include "cpu/quantized/integer_kernel.h"

#include <algorithm>
#include <array>

#include "cpu/kernel_list.h"
#include "cpu/lower/quantized.h"

namespace heddle::cpu {
namespace {

/// A tile's rows share some work on each panel, and its sums stay in the first-level cache.
constexpr size_t kMostIntegerRows = 72;
constexpr size_t kMostSums = 6144;
/// Its packed rows are read for each panel, from the second-level cache.
constexpr size_t kMostRowElements = size_t{128} << 10;
/// However few the rows, there are tiles for threads to share. Once there are enough, they grow
/// wider instead, so that their weights are longer streams.
constexpr size_t kSharedColumns = 192;
constexpr size_t kEnoughColumnBlocks = 8;

}  // namespace

void IntegerKernel::packIfConstant(KernelRequest& request, std::string_view layout) {
  // Without elements, the weights' shape is bounded by nothing until the result's is known.
  constant_ = request.constant(1) != nullptr && request.constant(1)->size() > 0;
  if (!constant_) return;
  packed_ = request.pack(1, layout, [&](const Tensor& right) {
    return packIntegerWeights(right, matricesOf(right.shape()), probeByteDot());
  });
}

TiledKernel::Work IntegerKernel::prepare(const Operands& operands) {
  matrices_ = matricesOf(operands.in(1).shape());
  products_ = describe(operands);
  const size_t depth = std::max<size_t>(matrices_.depth, 1);
  rows_ = Cut(products_.rows, std::min(kMostIntegerRows, kMostRowElements / depth), kGroupRows);
  const size_t rows = roundUp(rows_.blockLength(), kGroupRows);
  const size_t columns = std::max(kSharedColumns, matrices_.columns / kEnoughColumnBlocks);
  columns_ = Cut(matrices_.columns, std::min(columns, kMostSums / rows), kColumnsAtOnce);
  sumBytes_ = rows * roundUp(columns_.blockLength(), kColumnsAtOnce) * sizeof(int32_t);
  const uint64_t rowBytes = packedRowBytes(rows, depth);
  rowBytes_ = static_cast<size_t>(rowBytes);
  const uint64_t scratch = sumBytes_ + rowBytes + uint64_t{rows} * products_.scratchPerRow;
  // A multiply-add of bytes takes about half the time of one of floats.
  return {.tiles = products_.count * rows_.blocks() * columns_.blocks(),
          .tileCost = uint64_t{rows} * depth * columns_.blockLength() / 2 + sumBytes_,
          .scratchBytes = checkedSize(static_cast<int64_t>(scratch))};
}

void IntegerKernel::beforeTiles(const Operands& operands) {
  // Measuring weights does not pay if they are used only once.
  if (!constant_) packed_ = packIntegerWeights(operands.in(1), matrices_, ByteDot::None);
  epilogue_.begin(operands, products_.resultColumns);

  const bool isSigned = operands.in(1).dtype() == DType::Int8;
  const auto zeroPoint = [&](size_t index) {
    return asPacked(byteOrZero(operands, IntegerEpilogue::kRightZero, index), isSigned);
  };
  const bool perColumn = products_.zeroOfColumn.period() > 1;
  zeroPoints_.clear();
  if (!perColumn && zeroPoint(0) == 0) return;
  zeroPoints_.resize(matrices_.count * matrices_.paddedColumns(), zeroPoint(0));
  for (size_t matrix = 0; perColumn && matrix < matrices_.count; ++matrix) {
    for (size_t column = 0; column < matrices_.columns; ++column) {
      zeroPoints_[matrix * matrices_.paddedColumns() + column] =
          zeroPoint(products_.zeroOfColumn.indexOf(matrix * matrices_.columns + column));
    }
  }
}

void IntegerKernel::compute(const Operands& operands, size_t first, size_t last,
                            std::byte* scratch) const {
  IntegerPanels right = integerPanelsOf(packed_);
  if (!zeroPoints_.empty()) right.zeroPoints = zeroPoints_.data();
  std::byte* packedRows = scratch + sumBytes_;
  // Tiles are numbered along the columns first, so that consecutive ones share their packed rows.
  for (size_t tile = first; tile < last; ++tile) {
    const size_t columnBlock = tile % columns_.blocks();
    const size_t rowBlock = tile / columns_.blocks() % rows_.blocks();
    const size_t product = tile / columns_.blocks() / rows_.blocks();
    const size_t rows = rows_.lengthOf(rowBlock);
    if (tile == first || columnBlock == 0) {
      std::array<const uint8_t*, kMostIntegerRows> starts{};
      std::array<uint8_t, kMostIntegerRows> zeroPoints{};
      const std::span found(starts.data(), rows);
      findRows(operands,
               {product, rows_.first(rowBlock), found, zeroPoints.data(), packedRows + rowBytes_});
      packRows({found, zeroPoints.data(), operands.in().dtype() == DType::Int8}, right, packedRows);
    }
    const size_t column = columns_.first(columnBlock);
    const size_t columns = columns_.lengthOf(columnBlock);
    const SumBlock sums{reinterpret_cast<int32_t*>(scratch), roundUp(columns, kColumnsAtOnce), rows,
                        columns};
    const Place place = placeOf(product);
    const size_t packedColumn = place.matrix * matrices_.paddedColumns() + column;
    if (rowBlock == 0 && rows > 1) {
      const size_t size = stepsFor(right.depth) * kStepDepth;
      fetchWeights(packed_,
                   std::as_bytes(std::span(right.data + packedColumn * size, columns * size)));
    }
    integerGemm(packedRows, right, packedColumn, sums);
    epilogue_.finish(operands, sums, place.row + rows_.first(rowBlock), place.column + column);
  }
}

void addIntegerProductKernels(KernelTable& table) {
  table.add(kIntegerMatMul, createIntegerMatMul);
  table.add(kIntegerConv, createIntegerConv);
}

}  // namespace heddle::cpu
