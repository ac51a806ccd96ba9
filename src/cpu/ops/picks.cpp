#include "cpu/ops/picks.h"

#include <array>

#include "base/error.h"
#include "cpu/micro/copy.h"

namespace heddle::cpu {
namespace {

/// The bytes from one position to the next, along each axis of a tensor.
class ByteStrides {
 public:
  explicit ByteStrides(const Tensor& tensor) {
    bytesFrom_[tensor.rank()] = widthOf(tensor.dtype());
    for (size_t axis = tensor.rank(); axis-- > 0;) {
      bytesFrom_[axis] = bytesFrom_[axis + 1] * static_cast<size_t>(tensor.shape()[axis]);
    }
  }

  size_t operator[](size_t axis) const { return bytesFrom_[axis + 1]; }
  /// The size of a block that spans this axis and all later ones.
  size_t bytesFrom(size_t axis) const { return bytesFrom_[axis]; }

 private:
  std::array<size_t, kMaxRank + 1> bytesFrom_{};
};

[[noreturn]] void failIndex(int64_t index, size_t axis, int64_t size) {
  fail(ErrorCode::InvalidArgument, "index ", index, " is out of range for axis ", axis, " of size ",
       size);
}

/// Reads indices as positions along the axes of `data`. A negative one counts from the end.
class IndexReader {
 public:
  IndexReader(const Tensor& indices, const Tensor& data)
      : indices_(indices.data<void>()),
        isWide_(indices.dtype() == DType::Int64),
        sizes_(data.shape()) {}

  [[gnu::always_inline]] size_t positionAt(size_t i, size_t axis) const {
    const int64_t index = isWide_ ? static_cast<const int64_t*>(indices_)[i]
                                  : static_cast<const int32_t*>(indices_)[i];
    const int64_t size = sizes_[axis];
    if (index < -size || index >= size) failIndex(index, axis, size);
    return static_cast<size_t>(index < 0 ? index + size : index);
  }

  /// For `count` indices from `first`: start + i * step + position * stride.
  void toOffsets(size_t first, size_t count, size_t axis, size_t start, size_t step, size_t stride,
                 size_t* offsets) const {
    constexpr size_t kMany = 16;
    const auto size = static_cast<size_t>(sizes_[axis]);
    const auto read = [&](const auto* indices, size_t done) {
      for (size_t i = first + done; i < first + count; ++i) {
        const bool isPlain = static_cast<uint64_t>(indices[i]) < size;
        const size_t position = isPlain ? static_cast<size_t>(indices[i]) : positionAt(i, axis);
        offsets[i] = start + (i - first) * step + position * stride;
      }
    };
    if (!isWide_) return read(static_cast<const int32_t*>(indices_), 0);
    const auto* indices = static_cast<const int64_t*>(indices_);
    read(indices, count < kMany ? 0
                                : offsetsOfIndices({indices + first, count}, size, start, step,
                                                   stride, offsets + first));
  }

 private:
  const void* indices_;
  bool isWide_;
  std::span<const int64_t> sizes_;
};

size_t sizeAlong(const Tensor& tensor, size_t axis) {
  return static_cast<size_t>(tensor.shape()[axis]);
}

}  // namespace

void pickAlongAxis(const Operands& operands, const Attributes& attributes, Picks& picks) {
  const Tensor& data = operands.in(0);
  const Tensor& indices = operands.in(1);
  const IndexReader reader(indices, data);
  const size_t axis = normalizeAxis(attributes.integer("axis"), data.rank());
  const ByteStrides strides(data);
  picks.runBytes = strides[axis];
  picks.blockBytes = strides.bytesFrom(axis);
  picks.offsets.resize(indices.size());
  reader.toOffsets(0, indices.size(), axis, 0, 0, strides[axis], picks.offsets.data());
}

void pickElements(const Operands& operands, const Attributes& attributes, Picks& picks) {
  const Tensor& data = operands.in(0);
  const Tensor& indices = operands.in(1);
  const IndexReader reader(indices, data);
  const size_t indexed = normalizeAxis(attributes.integer("axis"), data.rank());
  const size_t last = data.rank() - 1;
  const ByteStrides strides(data);
  const size_t columns = sizeAlong(indices, last);
  const size_t columnStride = indexed == last ? 0 : strides[last];
  picks.runBytes = strides[last];
  picks.offsets.resize(indices.size());
  std::array<size_t, kMaxRank> place{};
  for (size_t first = 0, row = 0; first < indices.size(); first += columns) {
    reader.toOffsets(first, columns, indexed, row, columnStride, strides[indexed],
                     picks.offsets.data());
    for (size_t axis = last; axis-- > 0; place[axis] = 0) {
      const size_t stride = axis == indexed ? 0 : strides[axis];
      row += stride;
      if (++place[axis] < sizeAlong(indices, axis)) break;
      row -= place[axis] * stride;
    }
  }
}

void pickSlices(const Operands& operands, const Attributes& attributes, Picks& picks) {
  const Tensor& data = operands.in(0);
  const Tensor& indices = operands.in(1);
  const IndexReader reader(indices, data);
  const auto batchRank = static_cast<size_t>(attributes.integerOr("batch_dims", 0));
  const size_t last = indices.rank() - 1;
  const size_t depth = sizeAlong(indices, last);
  const size_t perBatch = indices.sizeBetween(batchRank, last);
  const ByteStrides strides(data);
  picks.runBytes = strides.bytesFrom(batchRank + depth);
  picks.offsets.resize(indices.sizeBetween(0, last));
  for (size_t i = 0; i < picks.offsets.size(); ++i) {
    size_t offset = i / perBatch * strides.bytesFrom(batchRank);
    for (size_t j = 0; j < depth; ++j) {
      offset += reader.positionAt(i * depth + j, batchRank + j) * strides[batchRank + j];
    }
    picks.offsets[i] = offset;
  }
}

void pickReversed(const Operands& operands, const Attributes& attributes, Picks& picks) {
  const Tensor& data = operands.in(0);
  const auto timeAxis = static_cast<size_t>(attributes.integer("time_axis"));
  const size_t batchAxis = 1 - timeAxis;
  const ByteStrides strides(data);
  picks.runBytes = strides[1];
  picks.offsets.resize(data.sizeBetween(0, 2));
  for (size_t sample = 0; sample < sizeAlong(data, batchAxis); ++sample) {
    const int64_t length = operands.in(1).intAt(sample);
    if (length < 0 || length > data.shape()[timeAxis]) {
      fail(ErrorCode::InvalidArgument, "the length ", length, " is out of range for sequences of ",
           data.shape()[timeAxis], " steps");
    }
    const auto reversed = static_cast<size_t>(length);
    const size_t start = sample * strides[batchAxis];
    for (size_t step = 0; step < sizeAlong(data, timeAxis); ++step) {
      const size_t source = step < reversed ? reversed - 1 - step : step;
      picks.offsets[(start + step * strides[timeAxis]) / picks.runBytes] =
          start + source * strides[timeAxis];
    }
  }
}

void pickCacheRows(const Operands& operands, const Attributes& attributes, Picks& picks) {
  const Tensor& cache = operands.in(0);
  const size_t axis = normalizeAxis(attributes.integer("axis"), cache.rank());
  const bool circular = attributes.string("mode") == "circular";
  const int64_t capacity = cache.shape()[axis];
  const int64_t length = operands.in(1).shape()[axis];
  const size_t perSample = cache.sizeBetween(1, axis);
  const ByteStrides strides(cache);
  picks.runBytes = strides[axis];
  picks.offsets.clear();
  for (size_t block = 0; block < sizeAlong(cache, 0) * perSample; ++block) {
    const int64_t index = operands.has(2) ? operands.in(2).intAt(block / perSample) : 0;
    if (!circular && (index < 0 || index > capacity - length)) {
      fail(ErrorCode::InvalidArgument, "write index ", index, " is out of range for ", length,
           " entries in a cache of ", capacity);
    }
    const int64_t start = index % capacity + capacity;
    for (int64_t row = 0; row < length; ++row) {
      const auto position = static_cast<size_t>((start + row) % capacity);
      picks.offsets.push_back(block * strides.bytesFrom(axis) + position * strides[axis]);
    }
  }
}

}  // namespace heddle::cpu
