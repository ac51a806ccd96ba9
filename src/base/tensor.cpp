#include "base/tensor.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/element.h"
#include "base/error.h"
#include "base/lazy.h"

namespace heddle {
namespace {

// A cache line, so that no SIMD load from packed weights straddles two.
constexpr size_t kAlignment = 64;

#ifdef __wasm__
// Emscripten's aligned allocation looks for a hole larger than the block that it leaves, so a freed
// weight would never make room for a packed one of its size, in a heap that cannot shrink. Here a
// block keeps its slack, and the byte before the data says how much of that comes first.
std::byte* allocateAligned(size_t bytes) {
  if (bytes > SIZE_MAX - kAlignment) return nullptr;
  auto* block = static_cast<std::byte*>(std::malloc(bytes + kAlignment));
  if (block == nullptr) return nullptr;
  const size_t offset = kAlignment - reinterpret_cast<uintptr_t>(block) % kAlignment;
  block[offset - 1] = static_cast<std::byte>(offset);
  return block + offset;
}

void freeAligned(std::byte* data) { std::free(data - std::to_integer<size_t>(data[-1])); }
#else
std::byte* allocateAligned(size_t bytes) {
  return static_cast<std::byte*>(::operator new(bytes, std::align_val_t{kAlignment}, std::nothrow));
}

void freeAligned(std::byte* data) { ::operator delete(data, std::align_val_t{kAlignment}); }
#endif

void expectCount(const Tensor& tensor, size_t count) {
  if (count != tensor.size()) {
    fail(ErrorCode::ShapeMismatch, count, " values do not fill the shape ", tensor.shape());
  }
}

}  // namespace

Storage::Storage(size_t bytes) : data_(allocateAligned(bytes)), bytes_(bytes) {
  if (data_ == nullptr) fail(ErrorCode::OutOfMemory, "could not allocate ", bytes, " bytes");
}

Storage::Storage(std::shared_ptr<DeviceMemory> memory) : device_(std::move(memory)) {}

Storage::Storage(Recipe recipe) : recipe_(std::make_unique<const Recipe>(std::move(recipe))) {}

Storage::~Storage() {
  if (data_ != nullptr) freeAligned(data_);
}

std::byte* Storage::load() {
  if (!recipe_) return data_;
  const Box whole = Box::whole(recipe_->shape);
  Tensor elements =
      elementCount(whole.shape) > 0 ? recipe_->produce(whole) : Tensor::allocate(DType::Uint8, {0});
  // The memory is taken over, unless it is a part of some other tensor's.
  if (elements.storage().use_count() != 1 || elements.data() != elements.storage()->data_) {
    elements = elements.clone();
  }
  std::swap(data_, elements.storage()->data_);
  bytes_ = elements.storage()->bytes_;
  recipe_.reset();
  return data_;
}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<Storage> storage)
    : Tensor(borrow(dtype, std::move(shape), storage->data())) {
  storage_ = std::move(storage);
}

Tensor Tensor::allocate(DType dtype, Shape shape) {
  auto storage = std::make_shared<Storage>(byteCount(dtype, shape));
  if (dtype == DType::String || bitsOf(dtype) < 8)
    std::memset(storage->data(), 0, storage->bytes());
  return {dtype, std::move(shape), std::move(storage)};
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor = allocate(dtype, std::move(shape));
  std::memset(tensor.data_, 0, tensor.bytes_);
  return tensor;
}

Tensor Tensor::borrow(DType dtype, Shape shape, const void* data) {
  Tensor tensor;
  tensor.shape_ = std::move(shape);
  tensor.setLayout(dtype, tensor.shape_);
  tensor.data_ = const_cast<void*>(data);
  return tensor;
}

Tensor Tensor::fromInts(DType dtype, Shape shape, const Ints& values) {
  Tensor tensor = allocate(dtype, std::move(shape));
  expectCount(tensor, values.size());
  for (size_t i = 0; i < values.size(); ++i) storeInt(dtype, tensor.data_, i, values[i]);
  return tensor;
}

Tensor Tensor::fromDoubles(DType dtype, Shape shape, const std::vector<double>& values) {
  if (dtype == DType::String) fail(ErrorCode::InvalidArgument, "a number is not a string");
  Tensor tensor = allocate(dtype, std::move(shape));
  expectCount(tensor, values.size());
  for (size_t i = 0; i < values.size(); ++i) storeDouble(dtype, tensor.data_, i, values[i]);
  return tensor;
}

size_t Tensor::sizeBetween(size_t first, size_t last) const {
  return elementCount(std::span(shape_).subspan(first, last - first));
}

bool Tensor::fetch() {
  if (data_ != nullptr || device() == nullptr) return true;
  data_ = device()->fetch();
  return data_ != nullptr;
}

void* Tensor::load() const { return data_ != nullptr || !storage_ ? data_ : storage_->load(); }

const void* Tensor::identity() const { return isLazy() ? storage_.get() : data<void>(); }

int64_t Tensor::intAt(size_t index) const { return loadInt(dtype_, data(), index); }

double Tensor::doubleAt(size_t index) const { return loadDouble(dtype_, data(), index); }

Ints Tensor::toInts() const {
  Ints values(size_);
  for (size_t i = 0; i < size_; ++i) values[i] = intAt(i);
  return values;
}

std::vector<double> Tensor::toDoubles() const {
  std::vector<double> values(size_);
  for (size_t i = 0; i < size_; ++i) values[i] = doubleAt(i);
  return values;
}

std::string_view Tensor::stringAt(size_t index) const {
  const std::string* value = nullptr;
  std::memcpy(static_cast<void*>(&value), data<uint64_t>() + index, sizeof(void*));
  return value != nullptr ? std::string_view(*value) : std::string_view();
}

void Tensor::setString(size_t index, std::string_view value) {
  data<uint64_t>()[index] = value.empty() ? 0 : reinterpret_cast<uintptr_t>(storage_->keep(value));
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(dtype_, shape_);
  if (dtype_ == DType::String) {
    for (size_t i = 0; i < size_; ++i) copy.setString(i, stringAt(i));
  } else {
    std::copy_n(data(), bytes_, copy.data());
  }
  return copy;
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor view = borrow(dtype_, std::move(shape), data_);
  expectCount(view, size_);
  view.storage_ = storage_;
  return view;
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  if (dtype_ != DType::String) return size_ == 0 || std::memcmp(data(), other.data(), bytes_) == 0;
  for (size_t i = 0; i < size_; ++i) {
    if (stringAt(i) != other.stringAt(i)) return false;
  }
  return true;
}

void Tensor::setLayout(DType dtype, std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::LimitExceeded, "rank ", shape.size(), " is above the limit of ", kMaxRank);
  }
  bytes_ = byteCount(dtype, shape);
  size_ = elementCount(shape);
  dtype_ = dtype;
  if (shape.data() != shape_.data()) shape_.assign(shape.begin(), shape.end());
}

void failToWait() {
  fail(ErrorCode::Unsupported,
       "a feed or a variable is on the GPU, and a synchronous call cannot wait for it");
}

void appendText(std::string& out, const Tensor& tensor) {
  out += text(tensor.dtype(), tensor.shape());
}

Datum Datum::sequenceOf(std::vector<Tensor> items) {
  Datum datum;
  datum.sequence = std::make_shared<std::vector<Tensor>>(std::move(items));
  return datum;
}

Datum Datum::mapOf(Tensor keys, Tensor values) {
  Datum datum = sequenceOf({std::move(keys), std::move(values)});
  datum.holdsMaps = true;
  return datum;
}

}  // namespace heddle
