#include "onnx/weights.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/lazy.h"
#include "base/limits.h"

namespace heddle::onnx {
namespace {

/// Reading this much takes a few milliseconds.
constexpr size_t kPieceBytes = size_t{4} << 20;

/// Passes read the elements of smaller tensors, and all of them together take little memory.
/// It is also more than a body keeps for itself (graph/subgraph.cpp), where the body of a deferred
/// node would read a weight after its file has been closed.
constexpr uint64_t kLeastLazyBytes = uint64_t{64} << 10;

struct TypedField {
  Tag tag;
  WireType wireType;
};

TypedField typedFieldOf(DType dtype) {
  switch (dtype) {
    case DType::Float32: return {tensor_field::kFloats, WireType::fixed32};
    case DType::Float64: return {tensor_field::kDoubles, WireType::fixed64};
    case DType::Int64: return {tensor_field::kInt64s, WireType::varint};
    case DType::Uint32:
    case DType::Uint64: return {tensor_field::kUint64s, WireType::varint};
    case DType::String: return {tensor_field::kStrings, WireType::length_delimited};
    default: return {tensor_field::kInt32s, WireType::varint};
  }
}

template <class... Parts>
[[noreturn]] void refuse(const TensorProto& proto, const Parts&... cause) {
  fail(ErrorCode::InvalidModel, "the tensor \"", proto.name, "\" of shape ", proto.shape, " ",
       cause...);
}

DType dtypeOf(const TensorProto& proto) {
  if (proto.dtype == 0) refuse(proto, "has no dtype");
  return dtypeFromOnnx(proto.dtype);
}

uint64_t bytesOf(const TensorProto& proto, const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    refuse(proto, "has a negative dimension");
  }
  return byteCount(dtypeOf(proto), shape);
}

/// `indices` holds a position in the flattened tensor for each value, or a row of coordinates.
void spreadSparse(const TensorProto& proto, const Tensor& values, const Tensor& indices,
                  Tensor& dense) {
  const Shape extents =
      indices.rank() == 2 ? dense.shape() : Shape{static_cast<int64_t>(dense.size())};
  if (!isInteger(indices.dtype()) || indices.size() != uint64_t{values.size()} * extents.size()) {
    refuse(proto, "is sparse, and its indices are ", indices);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    size_t position = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const int64_t index = indices.intAt(i * extents.size() + axis);
      if (index < 0 || index >= extents[axis]) {
        refuse(proto, "is sparse, and has the index ", index, " outside ", dense.shape());
      }
      position = position * static_cast<size_t>(extents[axis]) + static_cast<size_t>(index);
    }
    if (dense.dtype() == DType::String) {
      dense.setString(position, values.stringAt(i));
    } else {
      storeBits(dense.dtype(), dense.data(), position, loadBits(dense.dtype(), values.data(), i));
    }
  }
}

Tensor leaveInFile(DType dtype, const Shape& shape, const ByteSource& file, uint64_t offset,
                   const FileLease& lease) {
  return lazyTensor(dtype, shape, [dtype, &file, offset, lease](ElementRange range) {
    if (lease.expired()) fail(ErrorCode::LoadFailed, "a weight was read after its file was closed");
    Tensor elements = Tensor::allocate(dtype, {static_cast<int64_t>(range.count)});
    file.read(offset + range.first * widthOf(dtype), {elements.data(), elements.bytes()});
    return elements;
  });
}

class WeightReader final : public Job<std::vector<Tensor>> {
 public:
  WeightReader(const Model& model, const ByteSource& source, ExternalData external, FileLease lease)
      : protos_(model.tensors),
        ownFile_(source),
        source_(source),
        external_(std::move(external)),
        lease_(std::move(lease)) {
    expectBoundedGrowth();
    // Small allocations among the weights would keep their memory from merging once it is freed.
    unread_.reserve(protos_.size());
  }

  /// Tensors are allocated in the graph's order, in which packing will free them. They are then
  /// filled in the order of the files, which can thus be released as they are read.
  bool advance() override {
    if (tensors_.size() < protos_.size()) {
      const TensorProto& proto = protos_[tensors_.size()];
      tensors_.push_back(proto.indices ? readSparse(proto) : startDense(proto, unread_));
      return true;
    }
    if (unread_.empty()) return false;
    const ByteSource* file = unread_.front().file;
    readPiece(unread_);
    if (!lease_.expired()) return true;
    const bool hasMore = !unread_.empty() && unread_.front().file == file;
    file->release(hasMore ? unread_.front().offset : file->size());
    return true;
  }

  std::vector<Tensor> finish() override { return std::move(tensors_); }

 private:
  /// The part of a tensor that is still to be copied.
  struct Copy {
    bool operator>(const Copy& other) const {
      return file != other.file ? std::greater()(file, other.file) : offset > other.offset;
    }

    const ByteSource* file;
    uint64_t offset;
    std::span<std::byte> bytes;
    bool holdsBools;
  };
  /// A heap, with the first by file and offset at its front.
  using Unread = std::vector<Copy>;

  static void add(Unread& unread, const Copy& copy) {
    if (copy.bytes.empty()) return;
    unread.push_back(copy);
    std::ranges::push_heap(unread, &Copy::operator>);
  }

  void readPiece(Unread& unread) {
    std::ranges::pop_heap(unread, &Copy::operator>);
    const auto [file, offset, bytes, holdsBools] = unread.back();
    unread.pop_back();
    const std::span piece = bytes.first(std::min(bytes.size(), kPieceBytes));
    if (file == &ownFile_) {
      source_.read({offset, piece.size()}, piece.data());
    } else {
      file->read(offset, piece);
    }
    if (holdsBools) {
      for (std::byte& element : piece) element = static_cast<std::byte>(element != std::byte{0});
    }
    add(unread, {file, offset + piece.size(), bytes.subspan(piece.size()), holdsBools});
  }

  Tensor readSparse(const TensorProto& proto) {
    const auto readDense = [&](const TensorProto& part) {
      Unread unread;
      Tensor tensor = startDense(part, unread);
      while (!unread.empty()) readPiece(unread);
      return tensor;
    };
    const Tensor values = readDense(proto);
    Tensor dense = Tensor::zeros(values.dtype(), proto.denseShape);
    if (values.size() > 0) spreadSparse(proto, values, readDense(*proto.indices), dense);
    return dense;
  }

  /// Leaves raw bytes in `unread`.
  Tensor startDense(const TensorProto& proto, Unread& unread) {
    const DType dtype = dtypeOf(proto);
    if (!proto.offset) return readTypedField(proto, dtype);

    if (dtype == DType::String) refuse(proto, "holds strings as raw bytes");
    const uint64_t length = bytesOf(proto, proto.shape);
    if (proto.length && *proto.length != length) {
      refuse(proto, "has ", *proto.length, " bytes of ", dtype, ", and needs ", length);
    }
    const ByteSource* file = proto.file.empty() ? &ownFile_ : fileOf(proto);
    // Bools are left out, since a file may spell true as any byte.
    if (!lease_.expired() && length >= kLeastLazyBytes && canBeLazy(dtype) &&
        dtype != DType::Bool) {
      return leaveInFile(dtype, proto.shape, *file, *proto.offset, lease_);
    }
    Tensor tensor = Tensor::allocate(dtype, proto.shape);
    add(unread, {file, *proto.offset, {tensor.data(), tensor.bytes()}, dtype == DType::Bool});
    return tensor;
  }

  /// The external file, which is sure to hold the whole tensor, or null.
  const ByteSource* fileOf(const TensorProto& proto) const {
    if (proto.file.empty()) return nullptr;
    const auto found = external_.find(proto.file);
    if (found == external_.end()) {
      fail(ErrorCode::LoadFailed, "the model's external data \"", proto.file, "\" is missing");
    }
    const uint64_t size = found->second->size();
    const Range range{proto.offset.value_or(0), bytesOf(proto, proto.shape)};
    if (range.offset > size || range.length > size - range.offset) {
      refuse(proto, "needs ", range.length, " bytes from offset ", range.offset, " of \"",
             proto.file, "\", which has ", size, " bytes");
    }
    return found->second;
  }

  Tensor readTypedField(const TensorProto& proto, DType dtype) {
    // An entry is one element, or one byte of those that are packed.
    const size_t width = std::max<size_t>(widthOf(dtype), 1);
    const size_t count = static_cast<size_t>(bytesOf(proto, proto.shape)) / width;
    // Each entry takes a byte at least, so a small file cannot ask for much memory.
    if (count > proto.message.length) refuse(proto, "has too few values");

    Tensor tensor = Tensor::allocate(dtype, proto.shape);
    size_t filled = 0;
    const auto claim = [&](uint64_t entries) {
      if (entries > count - filled) refuse(proto, "has too many values");
      return std::exchange(filled, filled + static_cast<size_t>(entries));
    };
    const TypedField typed = typedFieldOf(dtype);
    for (Fields fields(source_, proto.message); fields.next();) {
      if (fields.tag() != typed.tag) continue;
      if (dtype == DType::String) {
        tensor.setString(claim(1), fields.string());
      } else if (typed.wireType != WireType::varint && fields.wireType() != typed.wireType &&
                 fields.range().length % width == 0) {
        // Packed floats are laid out as the tensor is.
        source_.read(fields.range(), tensor.data() + claim(fields.range().length / width) * width);
      } else {
        fields.forEachNumber(typed.wireType, [&](uint64_t bits) {
          if (dtype == DType::Bool) bits = bits != 0 ? 1 : 0;
          std::memcpy(tensor.data() + claim(1) * width, &bits, width);
        });
      }
    }
    if (filled < count) refuse(proto, "has too few values");
    return tensor;
  }

  /// Sparse tensors, and those that name the same external bytes, can far outgrow the files.
  void expectBoundedGrowth() const {
    uint64_t stored = source_.size();
    for (const auto& [name, file] : external_) stored += file->size();
    const uint64_t allowed = kFreeWeightBytes + kMaxWeightGrowth * stored;

    const auto externalBytes = [&](const TensorProto& proto) -> uint64_t {
      return fileOf(proto) != nullptr ? bytesOf(proto, proto.shape) : 0;
    };
    uint64_t taken = 0;
    for (const TensorProto& proto : protos_) {
      taken += externalBytes(proto);
      if (proto.indices) taken += externalBytes(*proto.indices) + bytesOf(proto, proto.denseShape);
      if (taken > allowed) {
        fail(ErrorCode::LimitExceeded, "with the tensor \"", proto.name, "\" the weights take ",
             taken, " bytes, and files of this size may ask for ", allowed);
      }
    }
  }

  const std::vector<TensorProto>& protos_;
  const ByteSource& ownFile_;
  BufferedSource source_;
  ExternalData external_;
  FileLease lease_;
  std::vector<Tensor> tensors_;
  Unread unread_;
};

}  // namespace

JobPtr<std::vector<Tensor>> startReadingWeights(const Model& model, const ByteSource& source,
                                                ExternalData external, FileLease lease) {
  return std::make_unique<WeightReader>(model, source, std::move(external), std::move(lease));
}

}  // namespace heddle::onnx
