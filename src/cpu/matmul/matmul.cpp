// Float32 matrix products, on the packed microkernels. Constant weights may be packed in float16.
#include <algorithm>
#include <array>
#include <utility>

#include "cpu/common/cpu_kernel.h"
#include "cpu/common/epilogue.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/products.h"
#include "cpu/matmul/blocking.h"
#include "cpu/matmul/half_weights.h"
#include "cpu/matmul/matrix_stack.h"
#include "cpu/matmul/packing.h"
#include "cpu/matmul/plain_matmul.h"
#include "cpu/micro/gemm.h"
#include "cpu/micro/gemv.h"
#include "cpu/micro/ops/plain_gemm.h"
#include "cpu/micro/sparse_gemm.h"
#include "ops/math/matmul.h"

namespace heddle::cpu {
namespace {

class FloatMatMul final : public TiledKernel {
 public:
  explicit FloatMatMul(KernelRequest& request)
      : permutations_{request.attributes.intsOr(ops::kFactorPermutations[0], {}),
                      request.attributes.intsOr(ops::kFactorPermutations[1], {})},
        epilogue_(request.attributes) {
    if (request.constant(1) == nullptr) return;
    const HalfMatrix halves = HalfMatrix::of(*request.constant(1));
    if (halves && permutations_[1].empty() && halves.isPackable()) {
      packed_ = halves.pack(request);
      request.absorb(1);
    } else {
      packed_ = request.pack(1, text("panels", permutations_[1]),
                             [&](const Tensor& b) { return packAll(b, request); });
    }
  }

 private:
  /// A larger constant matrix is packed in parts, of a few milliseconds each.
  static constexpr size_t kElementsPackedAtOnce = size_t{1} << 20;

  /// The rows that share the cost of packing a block of panels at run time.
  static constexpr size_t kRowsPerPacking = 240;

  /// With more rows than that, a right factor of a size between these is packed once, in a phase of
  /// its own whose tiles take so many columns.
  static constexpr size_t kFewestSharedElements = size_t{32} << 10;
  static constexpr size_t kMostSharedElements = size_t{8} << 20;
  static constexpr size_t kColumnsPackedAtOnce = 64;

  /// The rows that share the cost of bringing a slice of constant panels into cache.
  static constexpr size_t kRowsPerFetching = 96;
  /// A tile takes a longer depth in slices, so that a few rows stay in the first level of cache
  /// while they meet many panels.
  static constexpr size_t kSliceDepth = 512;
  /// Rows are given up for the sake of so many tiles, and of tiles of some milliseconds.
  static constexpr size_t kFewestTiles = 8;
  static constexpr size_t kFewestRows = 48;
  static constexpr uint64_t kMostTileCost = uint64_t{1} << 27;

  /// With every side this long, neither factor stays in the second level of cache. A tile then
  /// holds a copy of a few rows in the first, and a block of panels passes them as one long stream,
  /// which the processor fetches ahead at no cost.
  static constexpr size_t kLargeSide = 512;
  static constexpr size_t kLargeSliceDepth = 1024;
  static constexpr size_t kLargeBlockElements = size_t{512} << 10;
  /// Float16 panels are widened instead, for many rows, in blocks that stay in the second level.
  static constexpr size_t kWidenedBlockElements = size_t{96} << 10;
  /// Keeps copied rows a cache line out of step, lest they all compete for the same sets.
  static constexpr size_t kRowPadding = 16;

  /// Up to so many rows each read a right factor that is not packed, rather than pack it.
  static constexpr size_t kRowsWithoutPacking = 3;
  /// The columns of such a tile, and of one of a single row: enough for long streams.
  static constexpr size_t kStreamedColumns = 512;

  /// A tile of narrow products has so many rows, of one product or of several.
  static constexpr size_t kNarrowRows = 1024;

  /// One tile's operands.
  struct Block {
    MatrixView left;
    MatrixView right;
    /// Where the right factor's panels start instead, if it is packed.
    size_t packedOffset;
    size_t rows;
    size_t columns;
    Destination to;
  };

  struct Scratch {
    float* panels = nullptr;
    float* rows = nullptr;
    /// What the panels hold.
    const void* packedFrom = nullptr;
  };

  MatrixStack rightStack(const Tensor& b) const {
    return {b.shape(), permutations_[1], MatrixStack::VectorIs::Column};
  }

  static size_t packedSize(const MatrixStack& b) {
    return roundUp(b.columns().length, kPanelWidth) * b.rows().length;
  }

  Tensor packAll(const Tensor& b, KernelRequest& request) const {
    if (b.size() == 0) return Tensor::allocate(DType::Float32, {0});
    MatrixStack stack = rightStack(b);
    const size_t depth = stack.rows().length;
    const size_t columns = stack.columns().length;
    const auto [matrices, count] = stack.compact(packedSize(stack));
    Tensor packed = Tensor::allocate(DType::Float32,
                                     shapeOfSizes({count, depth, roundUp(columns, kPanelWidth)}));
    const size_t width = roundUp(kElementsPackedAtOnce / depth + 1, kPanelWidth);
    for (size_t i = 0; i < count; ++i) {
      for (size_t column = 0; column < columns; column += width) {
        const MatrixView from{
            b.data<float>() + matrices.offsetOf(i) + column * stack.columns().stride,
            stack.rows().stride, stack.columns().stride};
        float* to = packed.data<float>() + i * packedSize(stack) + column * depth;
        const size_t taken = std::min(width, columns - column);
        if (columns <= width) {
          packPanels(from, depth, taken, to);
        } else {
          request.postpone([from, depth, taken, to, held = std::pair(b, packed)] {
            packPanels(from, depth, taken, to);
          });
        }
      }
    }
    return packed;
  }

  Work prepare(const Operands& operands) override {
    const MatrixStack a(operands.in(0).shape(), permutations_[0], MatrixStack::VectorIs::Row);
    MatrixStack b = rightStack(operands.in(1));
    if (packed_) b.compact(packedSize(b));
    MatrixStack residual;
    if (operands.has(Epilogue::kResidual)) {
      residual = {operands.in(Epilogue::kResidual).shape(), {}, MatrixStack::VectorIs::Row};
    }
    products_ = StackProduct(a, b, residual);
    const size_t elements = packed_ ? 0 : packedSize(b);
    packsFirst_ = products_.count == 1 && products_.rows > kRowsPerPacking &&
                  products_.columns >= kColumnsPackedAtOnce && elements >= kFewestSharedElements &&
                  elements <= kMostSharedElements;
    isSparse_ = isSparse_ && maySkipZeros();
    if (isNarrow()) {
      return {.tiles = (products_.count * products_.rows - 1) / kNarrowRows + 1,
              .tileCost = kNarrowRows * kNarrowColumns * products_.depth};
    }
    vectorProduct_ = chooseVectorProduct();
    if (isLarge()) {
      cutLargeIntoTiles();
    } else {
      cutIntoTiles();
    }
    if (isSparse_) return multiplyingSparse();
    if (!packsFirst_) return multiplying();
    return {.tiles = (products_.columns - 1) / kColumnsPackedAtOnce + 1,
            .tileCost = uint64_t{products_.depth} * kColumnsPackedAtOnce * 8,
            .sharedBytes = elements * sizeof(float)};
  }

  void beforeTiles(const Operands& operands) override {
    const bool isSparse = maySkipZeros() && looksSparse(operands.in().elements<const float>());
    if (std::exchange(isSparse_, isSparse) != isSparse) bind(operands);
  }

  std::optional<Work> nextPhase(const Operands& /*operands*/) override {
    return packsFirst_ && phase() == 1 ? std::optional(multiplying()) : std::nullopt;
  }

  Work multiplying() const {
    const size_t scratchRows = scratchColumns() + (gathersRows() ? blocks_.rows.blockLength() : 0);
    return {.tiles = products_.count * blocks_.tiles(),
            .tileCost = blocks_.tileCost,
            .scratchBytes =
                checkedProduct({scratchRows, slices_.blockLength() + kRowPadding, sizeof(float)})};
  }

  /// The slices stay those of the dense product, so that both round alike.
  Work multiplyingSparse() {
    blocks_ =
        ProductBlocks::forSparse(products_.rows, products_.depth, panelsFor(products_.columns));
    return {.tiles = products_.count * blocks_.tiles(),
            .tileCost = blocks_.tileCost,
            .scratchBytes = sparseGemmBytes(blocks_.rows.blockLength(), 1, slices_.blockLength())};
  }

  void cutLargeIntoTiles() {
    const size_t depth = products_.depth;
    slices_ = Cut(depth, kLargeSliceDepth);
    size_t columns = kLargeBlockElements / depth;
    size_t rows = 1;
    if (hasHalves()) {
      columns = kWidenedBlockElements / slices_.blockLength();
      rows = kRowsPerPacking;
    } else if (transposesLeft()) {
      // Transposing pays only for whole cache lines, and for many columns.
      columns *= 2;
      rows = std::clamp(products_.rows / kFewestTiles, kFewestRows, kRowsPerFetching);
    }
    blocks_.rows = Cut(products_.rows, rows, gemmTileRows());
    blocks_.panels = Cut(panelsFor(products_.columns), panelsFor(columns), kPanelsAtOnce);
    blocks_.tileCost = uint64_t{blocks_.rows.blockLength()} * depth * blockColumns();
  }

  void cutIntoTiles() {
    const size_t depth = products_.depth;
    const size_t panels = panelsFor(products_.columns);
    // Few rows read the right factor only once, which they do best in long streams.
    const bool streams = packed_ ? products_.rows <= gemmTileRows() : vectorProduct_ != nullptr;
    slices_ = Cut(depth, streams ? depth : kSliceDepth);
    const size_t slices = std::max<size_t>(slices_.blocks(), 1);
    size_t rows = !packed_      ? kRowsPerPacking
                  : slices > 1  ? kRowsPerFetching
                  : hasHalves() ? kFewestRows
                                : 1;
    for (;; rows /= 2) {
      blocks_ = ProductBlocks(products_.rows, slices_.blockLength(), panels, rows, products_.count);
      blocks_.tileCost *= slices;
      const bool fine =
          products_.count * blocks_.tiles() >= kFewestTiles && blocks_.tileCost <= kMostTileCost;
      if (fine || rows <= kFewestRows) break;
    }
    if (vectorProduct_ != nullptr || streamsPanels()) {
      const size_t most = panelsFor(kStreamedColumns);
      blocks_.panels = packed_ ? Cut(panels, std::min(panels / kFewestTiles, most), kPanelsAtOnce)
                               : Cut(panels, most);
      blocks_.tileCost = uint64_t{products_.rows} * depth * blockColumns();
    }
  }

  /// Null if the right factor is to be packed.
  VectorProduct chooseVectorProduct() const {
    if (packed_ || products_.rows > kRowsWithoutPacking) return nullptr;
    if (products_.right.rowStride == 1) return vectorTimesColumnMajor;
    return products_.right.columnStride == 1 ? vectorTimesRowMajor : nullptr;
  }

  size_t blockColumns() const { return blocks_.panels.blockLength() * kPanelWidth; }

  bool isPacked() const { return packed_ || packsFirst_; }
  bool transposesLeft() const { return products_.left.columnStride > 1; }
  bool hasHalves() const { return packed_.dtype() == DType::Uint16; }
  /// Whether a tile packs or widens its block of panels.
  bool fillsPanels() const {
    return isPacked() ? hasHalves() && !streamsPanels() : vectorProduct_ == nullptr;
  }
  /// Scratch holds any such block, and then any gathered rows.
  size_t scratchColumns() const { return fillsPanels() ? blockColumns() : 0; }
  bool streamsPanels() const { return packed_ && products_.rows == 1; }
  bool isLarge() const {
    if (packsFirst_) return true;
    return packed_ && products_.left.columnStride == 1 &&
           std::min({products_.rows, products_.depth, products_.columns}) >= kLargeSide;
  }
  bool isNarrow() const {
    return products_.columns <= kNarrowColumns && products_.depth > 0 &&
           products_.depth <= kNarrowDepth && !hasHalves();
  }
  bool maySkipZeros() const {
    return packed_ && !hasHalves() && !transposesLeft() &&
           ProductBlocks::suitSparse(products_.rows, products_.depth, panelsFor(products_.columns));
  }
  bool gathersRows() const { return transposesLeft() || (isLarge() && !hasHalves() && !isSparse_); }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    if (isNarrow()) return computeNarrow(operands, first * kNarrowRows, last * kNarrowRows);
    if (packsFirst_ && phase() == 0) return packColumns(operands.in(1), first, last);
    Scratch spare{.panels = reinterpret_cast<float*>(scratch)};
    spare.rows = spare.panels + scratchColumns() * slices_.blockLength();
    // A lone row reads each weight once, so it takes all its tiles together, as long streams.
    const size_t together = streamsPanels() && products_.count == 1 ? last - first : 1;
    for (size_t tile = first; tile < last; tile += together) {
      const Block block = blockOf(operands, tile, together);
      if (packed_ && !streamsPanels() && blocks_.rowBlock(tile) == 0) fetchPanels(block);
      // Without any depth there is still a bias to store.
      for (size_t slice = 0; slice < std::max<size_t>(slices_.blocks(), 1); ++slice)
        multiply(block, slice, spare);
      epilogue_.activate(operands, block.to, block.rows, block.columns);
    }
  }

  void fetchPanels(const Block& block) const {
    const size_t width = widthOf(packed_.dtype());
    fetchWeights(packed_, {packed_.data() + block.packedOffset * width,
                           block.columns * products_.depth * width});
  }

  /// Counts the rows through all the products.
  void computeNarrow(const Operands& operands, size_t first, size_t last) const {
    const auto& [count, rows, depth, columns, left, right, residualStride, lefts, rights,
                 residuals] = products_;
    last = std::min(last, count * rows);
    // The products along the innermost batch axis are evenly spaced.
    const size_t run =
        std::min({lefts.inner().length, rights.inner().length, residuals.inner().length});
    while (first < last) {
      const size_t product = first / rows;
      const size_t row = first % rows;
      const size_t most = std::min(last - first, kNarrowRows);
      const size_t taken = std::min(rows - row, most);
      const NarrowProducts narrow{
          .left = {operands.in(0).data<float>() + lefts.offsetOf(product) + row * left.rowStride,
                   lefts.inner().stride, left.rowStride, left.columnStride},
          .right = {(packed_ ? packed_ : operands.in(1)).data<float>() + rights.offsetOf(product),
                    rights.inner().stride, packed_ ? kPanelWidth : right.rowStride,
                    packed_ ? 1 : right.columnStride},
          .count = taken < rows ? 1 : std::min(most / rows, run - product % run),
          .rows = taken,
          .depth = depth,
          .columns = columns,
          .residualStride = residuals.inner().stride};
      const Destination to = destinationOf(operands, product).from(row, 0);
      multiplyNarrow(narrow, to);
      epilogue_.activate(operands, to, narrow.count * taken, columns);
      first += narrow.count * taken;
    }
  }

  void packColumns(const Tensor& b, size_t firstTile, size_t lastTile) const {
    const size_t first = firstTile * kColumnsPackedAtOnce;
    MatrixView right = products_.right;
    right.data = b.data<float>() + first * right.columnStride;
    packPanels(right, products_.depth,
               std::min(lastTile * kColumnsPackedAtOnce, products_.columns) - first,
               reinterpret_cast<float*>(shared()) + first * products_.depth);
  }

  void multiply(const Block& block, size_t slice, Scratch& scratch) const {
    const size_t start = slices_.first(slice);
    const size_t depth = slices_.lengthOf(slice);
    MatrixView left = block.left;
    left.data += start * left.columnStride;
    if (gathersRows()) {
      // A few rows of a transposed factor's memory are read at a time, each from end to end.
      const size_t band = packsFirst_ && transposesLeft() ? kRowPadding : depth;
      for (size_t done = 0; done < depth; done += band, left.data += band * left.columnStride) {
        copyMatrix(left, block.rows, std::min(band, depth - done), scratch.rows + done,
                   depth + kRowPadding);
      }
      left = {scratch.rows, depth + kRowPadding};
    }
    if (vectorProduct_ != nullptr) return multiplyInPlace(block, left);

    const size_t offset = block.packedOffset + start * kPanelWidth;
    if (hasHalves()) {
      return multiplyHalves(block.rows, depth, left,
                            halfPanelsIn(packed_, products_.depth, offset, block.columns),
                            forSlice(block.to, slice), scratch);
    }
    Panels panels{scratch.panels, depth * kPanelWidth, block.columns};
    if (isPacked()) {
      const std::byte* all = packsFirst_ ? shared() : packed_.data();
      panels = {reinterpret_cast<const float*>(all) + offset, products_.depth * kPanelWidth,
                block.columns};
    } else {
      MatrixView right = block.right;
      right.data += start * right.rowStride;
      if (right.data != scratch.packedFrom) packPanels(right, depth, block.columns, scratch.panels);
      scratch.packedFrom = right.data;
    }
    if (streamsPanels()) return vectorTimesPanels(left.data, depth, panels, block.to);
    if (!isSparse_) {
      return gemm(block.rows, depth, left.data, left.rowStride, panels, forSlice(block.to, slice));
    }
    std::array<const float*, kMostSparseRows> starts{};
    for (size_t row = 0; row < block.rows; ++row) starts[row] = left.data + row * left.rowStride;
    sparseGemm(block.rows, {.starts = starts.data(), .length = depth}, panels,
               forSlice(block.to, slice), reinterpret_cast<std::byte*>(scratch.panels));
  }

  void multiplyHalves(size_t rows, size_t depth, MatrixView left, const HalfPanels& halves,
                      const Destination& to, Scratch& scratch) const {
    if (streamsPanels()) return vectorTimesHalfPanels(left.data, depth, halves, to);
    // Few rows take a panel at a time, which then never leaves the first level of cache. Many rows
    // widen the whole block, which their next tile may find there.
    const bool keeps = products_.rows > kFewestRows;
    const size_t first =
        halves.codes == scratch.packedFrom ? 0 : std::min(rows, kRowsWhileWidening);
    // For one or two further rows, gemm needs several panels to have enough sums.
    const size_t panels = first < rows ? std::max<size_t>(kPanelsAtOnce / (rows - first), 1) : 1;
    const size_t width = keeps ? halves.columns : panels * kPanelWidth;
    for (size_t column = 0; column < halves.columns; column += width) {
      const HalfPanels part{halves.codes + column / kPanelWidth * halves.stride, halves.stride,
                            std::min(width, halves.columns - column)};
      if (first > 0) {
        multiplyWhileWidening(first, depth, left.data, left.rowStride, part, scratch.panels,
                              to.from(0, column));
      }
      if (first == rows) continue;
      gemm(rows - first, depth, left.data + first * left.rowStride, left.rowStride,
           {scratch.panels, depth * kPanelWidth, part.columns}, to.from(first, column));
    }
    if (keeps) scratch.packedFrom = halves.codes;
  }

  Block blockOf(const Operands& operands, size_t tile, size_t tiles) const {
    const size_t product = tile / blocks_.tiles();
    const size_t row = blocks_.rows.first(blocks_.rowBlock(tile));
    const size_t column = blocks_.panelBlock(tile) * blockColumns();
    Block block{.left = products_.left,
                .right = products_.right,
                .packedOffset = products_.rights.offsetOf(product) + column * products_.depth,
                .rows = blocks_.rows.lengthOf(blocks_.rowBlock(tile)),
                .columns = std::min(tiles * blockColumns(), products_.columns - column),
                .to = destinationOf(operands, product).from(row, column)};
    block.left.data = operands.in(0).data<float>() + products_.lefts.offsetOf(product) +
                      row * block.left.rowStride;
    if (packed_) return block;
    block.right.data = operands.in(1).data<float>() + products_.rights.offsetOf(product) +
                       column * block.right.columnStride;
    return block;
  }

  /// The first slice adds the bias and the residual, and the last clamps. The others' residual is
  /// the result so far, each element of which gemm reads before it writes it.
  Destination forSlice(Destination to, size_t slice) const {
    if (slice > 0) {
      to.bias = nullptr;
      to.residual = to.result;
      to.residualStride = to.resultStride;
    }
    if (slice + 1 < slices_.blocks()) {
      to.low = -Destination::kUnbounded;
      to.high = Destination::kUnbounded;
    }
    return to;
  }

  void multiplyInPlace(const Block& block, MatrixView left) const {
    const MatrixView& right = block.right;
    const size_t stride = right.rowStride == 1 ? right.columnStride : right.rowStride;
    for (size_t row = 0; row < block.rows; ++row) {
      vectorProduct_(left.data + row * left.rowStride,
                     {right.data, products_.depth, block.columns, stride}, block.to.from(row, 0));
    }
  }

  Destination destinationOf(const Operands& operands, size_t product) const {
    Destination to = epilogue_.destination(operands, products_.columns);
    to.result += product * products_.rows * products_.columns;
    if (to.residual != nullptr) to.residual += products_.residuals.offsetOf(product);
    to.residualStride = products_.residualStride;
    return to;
  }

  std::array<Ints, 2> permutations_;
  Epilogue epilogue_;
  Tensor packed_;
  bool packsFirst_ = false;
  /// Of the latest left factor. The kernel binds again when this changes, since its tiles differ.
  bool isSparse_ = false;
  StackProduct products_;
  ProductBlocks blocks_;
  Cut slices_;
  VectorProduct vectorProduct_ = nullptr;
};

KernelFactory createMatMul(KernelRequest& request) {
  return request.dtype() == DType::Float32 ? copiesOf(FloatMatMul(request))
                                           : plainMatMul(request.dtype());
}

}  // namespace

void addMatMulKernels(KernelTable& table) {
  table.add("MatMul", createMatMul);
  table.add(kStridedMatMul, createMatMul);
}

}  // namespace heddle::cpu
