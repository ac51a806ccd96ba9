// Where a model's bytes come from and go to. Both ends may lie outside the engine's memory, which
// on WebAssembly never shrinks and so should never hold a whole file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace heddle::onnx {

/// A file that can be read at any position.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual uint64_t size() const = 0;
  /// Fills `destination` with the bytes from `offset` on. The caller keeps within size().
  virtual void read(uint64_t offset, std::span<std::byte> destination) const = 0;
  /// Says that the weights before `offset` have been read. A source that serves only one load may
  /// free those bytes, so that a downloaded file and its tensors are not in memory together.
  virtual void release(uint64_t /*offset*/) const {}
};

/// Bytes in memory, which must outlive the source.
class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::span<const std::byte> bytes) : bytes_(bytes) {}

  uint64_t size() const override { return bytes_.size(); }
  void read(uint64_t offset, std::span<std::byte> destination) const override {
    std::ranges::copy(bytes_.subspan(static_cast<size_t>(offset), destination.size()),
                      destination.begin());
  }

 private:
  std::span<const std::byte> bytes_;
};

/// A file that is written from start to end.
class ByteSink {
 public:
  virtual ~ByteSink() = default;

  /// Called once, before any write, with the size of the whole file.
  virtual void reserve(uint64_t size) = 0;
  /// Appends bytes, which are valid only during the call.
  virtual void write(std::span<const std::byte> bytes) = 0;
};

}  // namespace heddle::onnx
