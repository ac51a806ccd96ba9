// Walks protobuf messages that lie in a ByteSource. A field is only a position until somebody asks
// for its bytes, so a model's structure can be read without its weights. protozero decodes the
// numbers; its own message reader needs the whole message in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <protozero/types.hpp>
#include <string>

#include "base/shape.h"
#include "onnx/bytes.h"
#include "onnx/schema.h"

namespace heddle::onnx {

using WireType = protozero::pbf_wire_type;

/// A part of a file.
struct Range {
  uint64_t offset = 0;
  uint64_t length = 0;
};

/// A source with a small buffer before it, since each read from JavaScript has a price.
class BufferedSource {
 public:
  explicit BufferedSource(const ByteSource& source);

  uint64_t size() const { return source_.size(); }
  /// The range must lie within the source.
  void read(Range range, void* destination);
  /// The bytes of a short range, which stay valid until the next call.
  [[gnu::always_inline]] const char* peek(Range range) {
    if (range.offset < bufferOffset_ || range.offset + range.length > bufferEnd_)
      fill(range.offset);
    return buffer_.get() + (range.offset - bufferOffset_);
  }

 private:
  void fill(uint64_t offset);

  const ByteSource& source_;
  std::unique_ptr<char[]> buffer_;
  uint64_t bufferOffset_ = 0;
  uint64_t bufferEnd_ = 0;
};

/// The fields of one message, in turn. Whatever is malformed is an `invalid-model` error.
class Fields {
 public:
  Fields(BufferedSource& source, Range message) : Fields(source, message, 0) {}

  /// Moves to the next field; false at the end.
  bool next();
  Tag tag() const { return tag_; }
  WireType wireType() const { return wireType_; }

  int64_t integer() const;
  float real() const;
  std::string string() const;
  Range range() const;
  /// Fails past a depth that no real model reaches, which bounds the recursion of its callers.
  Fields message() const;

  /// Visits the bits of each number in a repeated field of this wire type, packed or not.
  void forEachNumber(WireType type, const std::function<void(uint64_t)>& visit) const;
  void appendIntegers(Ints& values) const;

 private:
  Fields(BufferedSource& source, Range message, int depth);

  uint64_t takeNumber(WireType type);
  uint64_t takeVarint();
  uint64_t takeLongVarint();
  Range take(uint64_t length);
  void expect(WireType type) const;
  [[noreturn]] void refuse(const char* cause) const;

  BufferedSource& source_;
  uint64_t position_;
  uint64_t end_;
  int depth_;

  Tag tag_ = 0;
  WireType wireType_ = WireType::unknown;
  uint64_t number_ = 0;
  Range range_;
};

/// Reads a StringStringEntryProto into `entries`. Of two with one key, the later counts.
void addEntry(Fields fields, std::map<std::string, std::string>& entries);

}  // namespace heddle::onnx
