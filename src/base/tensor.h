// Dense row-major tensors in the engine's memory, and the data that flows along a graph's edges.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace heddle {

struct Recipe;
class Storage;
class Tensor;

/// Elements that a device, such as a GPU, holds. They never change.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  virtual ~DeviceMemory() = default;

  /// A copy in the engine's memory, which lasts as long as this object. If there is none yet, this
  /// asks the device for one and gives null.
  virtual std::byte* fetch() = 0;

  /// The first bytes of this memory. With `freesRest`, the caller is about to drop the only tensor
  /// that holds this object, so a cache may grow into the rest unless other memory overlaps it.
  virtual std::shared_ptr<DeviceMemory> prefix(size_t bytes, bool freesRest) = 0;

  /// The bytes of some tensors, one after another, in new memory of this device. Null if the
  /// device cannot make that.
  virtual std::shared_ptr<Storage> join(std::span<const Tensor> items) = 0;
};

/// An uninitialised block of memory, aligned for SIMD. Nothing may read past its end.
class Storage {
 public:
  /// Fails with `out-of-memory`.
  explicit Storage(size_t bytes);
  /// Stands for a device's memory, and has no bytes of its own.
  explicit Storage(std::shared_ptr<DeviceMemory> memory);
  /// Has no bytes until it is loaded; see base/lazy.h.
  explicit Storage(Recipe recipe);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  DeviceMemory* device() const { return device_.get(); }
  /// Null unless it is still to be loaded.
  const Recipe* recipe() const { return recipe_.get(); }

  /// Gives data(), after producing it if there is a recipe. If that fails, nothing has changed.
  std::byte* load();

  /// For the memory of a key/value cache: how many bytes tensors cover. The rest is room to grow.
  static constexpr size_t kNeverGrows = SIZE_MAX;
  size_t filled() const { return filled_; }
  void setFilled(size_t bytes) { filled_ = bytes; }
  /// Takes the room up to `to`, if there is that much and it begins at `from`. Of two forks that
  /// ask, on any threads, one gets it.
  bool claim(size_t from, size_t to) {
    return to <= bytes_ && filled_.compare_exchange_strong(from, to);
  }

  /// Keeps a string for as long as the storage lives.
  const std::string* keep(std::string_view value) { return &strings_.emplace_front(value); }

 private:
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  std::atomic<size_t> filled_ = kNeverGrows;
  std::shared_ptr<DeviceMemory> device_;
  std::unique_ptr<const Recipe> recipe_;
  std::forward_list<std::string> strings_;
};

/// A dtype, a shape and a pointer to elements. Copies share the elements. A tensor either owns a
/// share of its storage or borrows memory that someone else keeps alive.
///
/// A string element is a pointer to a string that some storage keeps, or zero for "". Kernels copy
/// those pointers freely; clone() copies the strings themselves.
///
/// A tensor on a device always owns its share, and its data() is null until fetch() succeeds.
///
/// A lazy tensor (base/lazy.h) is loaded when its elements are first asked for, which may fail.
class Tensor {
 public:
  Tensor() = default;
  Tensor(DType dtype, Shape shape, std::shared_ptr<Storage> storage);

  /// The elements are uninitialised, except that strings are empty and packed types zero.
  static Tensor allocate(DType dtype, Shape shape);
  static Tensor zeros(DType dtype, Shape shape);
  static Tensor borrow(DType dtype, Shape shape, const void* data);

  /// Tensors of the given values, one for each element, converted to `dtype`.
  static Tensor fromInts(DType dtype, Shape shape, const Ints& values);
  static Tensor fromDoubles(DType dtype, Shape shape, const std::vector<double>& values);
  static Tensor scalar(DType dtype, double value) { return fromDoubles(dtype, {}, {value}); }

  /// False for a default-constructed tensor.
  explicit operator bool() const { return dtype_ != DType::Undefined; }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  size_t size() const { return size_; }
  size_t bytes() const { return bytes_; }

  /// One dimension; a negative axis counts from the end.
  int64_t dim(int64_t axis) const { return shape_[normalizeAxis(axis, rank())]; }

  /// The product of the dimensions from `first` up to, but not including, `last`.
  size_t sizeBetween(size_t first, size_t last) const;

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_ != nullptr ? data_ : load());
  }
  template <class T>
  std::span<T> elements() const {
    return {data<T>(), size_};
  }

  /// Null if the elements are borrowed.
  const std::shared_ptr<Storage>& storage() const { return storage_; }

  /// Null unless the elements are on a device.
  DeviceMemory* device() const { return storage_ ? storage_->device() : nullptr; }
  /// Whether the elements can be read. If not, they are on their way: wait for the device.
  bool fetch();

  /// Null unless the tensor is lazy, and still to be loaded.
  const Recipe* recipe() const { return storage_ ? storage_->recipe() : nullptr; }
  bool isLazy() const { return recipe() != nullptr; }
  /// Loads a lazy tensor, for all that share its storage, and gives data().
  void* load() const;
  /// Tells one tensor's elements from another's as data() does, without loading them.
  const void* identity() const;

  int64_t intAt(size_t index) const;
  double doubleAt(size_t index) const;
  Ints toInts() const;
  std::vector<double> toDoubles() const;

  std::string_view stringAt(size_t index) const;
  /// The tensor must own its storage.
  void setString(size_t index, std::string_view value);

  /// A copy with storage of its own.
  Tensor clone() const;
  /// This tensor if it owns its elements, else a clone.
  Tensor owned() const { return storage_ ? *this : clone(); }
  /// The same elements under another shape of the same size.
  Tensor reshaped(Shape shape) const;

  /// Whether dtype, shape and every element's bits (or text) are the same.
  bool operator==(const Tensor& other) const;

  /// For an executor, which keeps one Tensor for each value and re-aims it without allocating.
  void setLayout(DType dtype, std::span<const int64_t> shape);
  void setData(void* data, std::shared_ptr<Storage> storage = nullptr) {
    data_ = data;
    storage_ = std::move(storage);
  }

 private:
  DType dtype_ = DType::Undefined;
  Shape shape_;
  size_t size_ = 0;
  size_t bytes_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<Storage> storage_;
};

/// For a caller that cannot wait, after a fetch() that gave false. Fails with `unsupported`.
[[noreturn]] void failToWait();

/// Prints the dtype and shape, as in "float32[2, 3]".
void appendText(std::string& out, const Tensor& tensor);

/// What a value holds at run time: a tensor, a sequence of tensors, maps, or nothing (an empty
/// optional).
struct Datum {
  Datum() = default;
  Datum(Tensor value) : tensor(std::move(value)) {}

  /// The items must own their elements.
  static Datum sequenceOf(std::vector<Tensor> items);
  /// A map of n keys and n values or, if the values are [count, n], a sequence of maps with the
  /// same keys. `sequence` holds the two tensors, which must own their elements.
  static Datum mapOf(Tensor keys, Tensor values);

  bool isTensor() const { return static_cast<bool>(tensor); }
  bool isSequence() const { return sequence != nullptr && !holdsMaps; }
  bool isMap() const { return sequence != nullptr && holdsMaps; }
  bool isNone() const { return !isTensor() && sequence == nullptr; }

  /// A datum that borrows nothing.
  Datum owned() const { return isTensor() ? Datum(tensor.owned()) : *this; }

  Tensor tensor;
  std::shared_ptr<const std::vector<Tensor>> sequence;
  bool holdsMaps = false;
  /// Marks a cache that a session has lent to its caller; see SessionOptions::lendsState.
  bool isLengthMajor = false;
};

}  // namespace heddle
