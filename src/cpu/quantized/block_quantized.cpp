// Kernels for GatherBlockQuantized, and for the forms of MatMulNBits and of an expert product that
// matmul_nbits.h leaves. The weights stay as the model has them, and become floats a few rows at a
// time.

#include <algorithm>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/packing.h"
#include "cpu/micro/gemm.h"
#include "cpu/micro/quantize.h"
#include "cpu/quantized/expert_runs.h"
#include "cpu/quantized/matmul_nbits.h"

namespace heddle::cpu {
namespace {

/// The dtype of the values that bytes are packed with.
DType packedDType(size_t bits) {
  return bits == 8 ? DType::Uint8 : (bits == 4 ? DType::Uint4 : DType::Uint2);
}

/// A tile is a few columns of the result, each of which takes one row of weights.
class MatMulNBitsKernel final : public TiledKernel {
 public:
  explicit MatMulNBitsKernel(const Attributes& attributes)
      : depth_(checkedSize(attributes.integer("K"))),
        columns_(checkedSize(attributes.integer("N"))),
        bits_(checkedSize(attributes.integer("bits"))),
        blockSize_(checkedSize(attributes.integer("block_size"))),
        blocks_(checkedSize(ceilDiv(attributes.integer("K"), attributes.integer("block_size")))) {}

 private:
  enum Input : uint8_t { A, B, Scales, ZeroPoints, BlockOf, Bias };

  static constexpr size_t kTileColumns = 2 * kPanelWidth;
  /// With fewer rows than this, packing the weights costs more than it saves.
  static constexpr size_t kRowsWorthPacking = 4;

  size_t paddedDepth() const { return blocks_ * blockSize_; }

  Work prepare(const Operands& operands) override {
    rows_ = operands.out().size() / columns_;
    // For each column its weights, twice; and a row's zero points.
    const Shape scratch = {2 * kTileColumns + 1, static_cast<int64_t>(blocks_),
                           static_cast<int64_t>(blockSize_)};
    return {(columns_ - 1) / kTileColumns + 1, uint64_t{kTileColumns} * depth_ * (rows_ + 2),
            byteCount(DType::Float32, scratch)};
  }

  void beforeTiles(const Operands& operands) override {
    if (!operands.has(BlockOf)) return;
    for (const int32_t block : operands.in(BlockOf).elements<int32_t>().first(depth_)) {
      if (block < 0 || static_cast<size_t>(block) >= blocks_) {
        fail(ErrorCode::InvalidArgument, "g_idx holds ", block, ", but there are ", blocks_,
             " blocks");
      }
    }
  }

  /// The zero point of each block of a column, in `buffer` unless they are floats already.
  const float* zeroPointsOf(const Operands& operands, size_t column, float* buffer) const {
    if (!operands.has(ZeroPoints)) {
      std::fill_n(buffer, blocks_, static_cast<float>(1 << (bits_ - 1)));
      return buffer;
    }
    const Tensor& given = operands.in(ZeroPoints);
    if (given.dtype() == DType::Float32) return given.data<float>() + column * blocks_;
    const uint8_t* bytes = given.data<uint8_t>() + column * ((blocks_ * bits_ + 7) / 8);
    for (size_t block = 0, bit = 0; block < blocks_; ++block, bit += bits_) {
      buffer[block] = static_cast<float>(bytes[bit / 8] >> bit % 8 & ((1 << bits_) - 1));
    }
    return buffer;
  }

  void dequantize(const Operands& operands, size_t column, float* buffer, float* weights) const {
    const uint8_t* packed = operands.in(B).data<uint8_t>() + column * (paddedDepth() / 8 * bits_);
    const float* scales = operands.in(Scales).data<float>() + column * blocks_;
    const float* zeros = zeroPointsOf(operands, column, buffer);
    if (!operands.has(BlockOf)) {
      return dequantizeBlocks(packed, bits_, blocks_, blockSize_, scales, zeros, weights);
    }
    convert(packedDType(bits_), packed, DType::Float32, weights, depth_);
    const int32_t* blockOf = operands.in(BlockOf).data<int32_t>();
    for (size_t k = 0; k < depth_; ++k)
      weights[k] = (weights[k] - zeros[blockOf[k]]) * scales[blockOf[k]];
  }

  /// The weights of `count` columns, paddedDepth() apart. Columns count through all experts.
  const float* weightsOf(const Operands& operands, size_t column, size_t count,
                         float* scratch) const {
    if (!operands.has(Scales)) return operands.in(B).data<float>() + column * depth_;
    float* zeros = scratch + 2 * kTileColumns * paddedDepth();
    for (size_t c = 0; c < count; ++c)
      dequantize(operands, column + c, zeros, scratch + c * paddedDepth());
    return scratch;
  }

  void multiply(const Operands& operands, const ExpertRun& run, size_t first, size_t end,
                float* scratch) const {
    const float* a = operands.in(A).data<float>() + run.row * depth_;
    const size_t skipped = run.expert * columns_;
    const Destination y = {
        operands.out().data<float>() + run.row * columns_, columns_,
        operands.has(Bias) ? operands.in(Bias).data<float>() + skipped : nullptr};
    if (run.rows() < kRowsWorthPacking || depth_ == 0) {
      for (size_t column = first; column < end; ++column) {
        const float* weights = weightsOf(operands, skipped + column, 1, scratch);
        const float bias = y.bias != nullptr ? y.bias[column] : 0;
        for (size_t row = 0; row < run.rows(); ++row) {
          y.result[row * columns_ + column] = dotProduct(a + row * depth_, weights, depth_) + bias;
        }
      }
      return;
    }
    float* panels = scratch + kTileColumns * paddedDepth();
    for (size_t column = first; column < end; column += kTileColumns) {
      const size_t width = std::min(kTileColumns, end - column);
      const float* weights = weightsOf(operands, skipped + column, width, scratch);
      packPanels({weights, 1, paddedDepth()}, depth_, width, panels);
      gemm(run.rows(), depth_, a, depth_, {panels, kPanelWidth * depth_, width}, y.from(0, column));
    }
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    for (size_t row = 0; row < rows_;) {
      const ExpertRun run(operands, row, rows_);
      multiply(operands, run, first * kTileColumns, std::min(last * kTileColumns, columns_),
               reinterpret_cast<float*>(scratch));
      row = run.end;
    }
  }

  size_t depth_;
  size_t columns_;
  size_t bits_;
  size_t blockSize_;
  size_t blocks_;
  size_t rows_ = 0;
};

/// Reads the real values of GatherBlockQuantized's table.
class BlockTable {
 public:
  BlockTable(const Operands& operands, const Attributes& attributes)
      : data_(operands.in(0)),
        scales_(operands.in(2)),
        zeroPoints_(operands.has(3) ? &operands.in(3) : nullptr),
        dtype_(data_.dtype()),
        shape_(data_.shape()),
        blockSize_(attributes.integer("block_size")) {
    if (dtype_ == DType::Uint8) {
      dtype_ = packedDType(static_cast<size_t>(attributes.integer("bits")));
      perByte_ = 8 / bitsOf(dtype_);
      defaultZero_ = 1 << (bitsOf(dtype_) - 1);
      shape_.back() *= perByte_;
    }
    const size_t axis = normalizeAxis(attributes.integer("quantize_axis"), shape_.size());
    length_ = shape_[axis];
    inner_ = contiguousStrides(shape_)[axis];
  }

  /// In values, however they are packed.
  const Shape& shape() const { return shape_; }

  /// Writes `count` values from `position` on to `y`, from its element `target` on.
  void read(int64_t position, int64_t count, const Tensor& y, size_t target) const {
    // The rows of an embedding table are whole blocks, which a microkernel converts.
    const bool byBlocks = data_.dtype() == DType::Uint8 && y.dtype() == DType::Float32 &&
                          inner_ == 1 && length_ % blockSize_ == 0 && count % length_ == 0;
    for (int64_t i = 0; i < count; i += byBlocks ? blockSize_ : 1) {
      const auto [scale, zero] = blockAt(position + i);
      const size_t to = target + static_cast<size_t>(i);
      if (byBlocks) {
        const auto narrowScale = static_cast<float>(scale);
        const auto narrowZero = static_cast<float>(zero);
        dequantizeBlocks(data_.data<uint8_t>() + (position + i) / perByte_,
                         static_cast<size_t>(bitsOf(dtype_)), 1, static_cast<size_t>(blockSize_),
                         &narrowScale, &narrowZero, y.data<float>() + to);
      } else {
        storeDouble(y.dtype(), y.data(), to,
                    static_cast<double>(valueAt(data_, position + i) - zero) * scale);
      }
    }
  }

 private:
  /// The scale and the zero point of a value.
  std::pair<double, int64_t> blockAt(int64_t position) const {
    const int64_t row = position / inner_;
    const int64_t block =
        (row / length_ * ceilDiv(length_, blockSize_) + row % length_ / blockSize_) * inner_ +
        position % inner_;
    int64_t zero = defaultZero_;
    if (zeroPoints_ != nullptr) {
      const int64_t perRow = scales_.shape().back();
      zero = valueAt(*zeroPoints_,
                     block / perRow * zeroPoints_->shape().back() * perByte_ + block % perRow);
    }
    return {scales_.doubleAt(static_cast<size_t>(block)), zero};
  }

  int64_t valueAt(const Tensor& tensor, int64_t index) const {
    return loadInt(dtype_, tensor.data(), checkedSize(index));
  }

  const Tensor& data_;
  const Tensor& scales_;
  const Tensor* zeroPoints_;
  DType dtype_;
  Shape shape_;
  int64_t blockSize_;
  int64_t perByte_ = 1;
  int64_t defaultZero_ = 0;
  int64_t length_;
  int64_t inner_;
};

void gatherBlockQuantized(const Operands& operands, const Attributes& attributes) {
  const BlockTable table(operands, attributes);
  const size_t axis = normalizeAxis(attributes.integer("gather_axis"), table.shape().size());
  const int64_t length = table.shape()[axis];
  const int64_t inner = contiguousStrides(table.shape())[axis];
  const Ints indices = operands.in(1).toInts();
  const Tensor& y = operands.out();
  size_t done = 0;
  for (int64_t outer = 0; done < y.size(); ++outer) {
    for (const int64_t index : indices) {
      if (index < -length || index >= length) {
        fail(ErrorCode::InvalidArgument, "the index ", index, " is out of range for an axis of ",
             length);
      }
      const int64_t start = (outer * length + (index < 0 ? index + length : index)) * inner;
      table.read(start, inner, y, done);
      done += static_cast<size_t>(inner);
    }
  }
}

}  // namespace

void addBlockQuantizedKernels(KernelTable& table) {
  addPackedNBitsKernel(table);
  table.add("com.microsoft.MatMulNBits", create<MatMulNBitsKernel>, takesFloat32);
  table.add(ops::kExpertProduct, create<MatMulNBitsKernel>, takesFloat32);
  table.add("com.microsoft.GatherBlockQuantized", plainKernel(gatherBlockQuantized));
}

}  // namespace heddle::cpu
