#include "onnx/wire.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <protozero/varint.hpp>

#include "base/error.h"
#include "base/limits.h"

namespace heddle::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are stored");

constexpr uint64_t kBufferBytes = uint64_t{16} * 1024;

}  // namespace

BufferedSource::BufferedSource(const ByteSource& source)
    : source_(source), buffer_(std::make_unique_for_overwrite<char[]>(kBufferBytes)) {}

void BufferedSource::read(Range range, void* destination) {
  const size_t length = static_cast<size_t>(range.length);
  if (length == 0) return;
  if (length >= kBufferBytes) {
    source_.read(range.offset, {static_cast<std::byte*>(destination), length});
    return;
  }
  std::memcpy(destination, peek(range), length);
}

void BufferedSource::fill(uint64_t offset) {
  const auto length = static_cast<size_t>(std::min(kBufferBytes, size() - offset));
  bufferOffset_ = bufferEnd_ = offset;
  source_.read(offset, std::as_writable_bytes(std::span(buffer_.get(), length)));
  bufferEnd_ += length;
}

Fields::Fields(BufferedSource& source, Range message, int depth)
    : source_(source),
      position_(message.offset),
      end_(message.offset + message.length),
      depth_(depth) {
  if (depth > kMaxMessageDepth) {
    fail(ErrorCode::LimitExceeded, "subgraphs or types nest more than ", kMaxMessageDepth,
         " messages deep");
  }
}

/// Exporters write a forest's millions of numbers as one field each, and most take one byte.
[[gnu::always_inline]] inline uint64_t Fields::takeVarint() {
  if (position_ == end_) return takeLongVarint();
  const auto first = static_cast<uint8_t>(*source_.peek({position_, 1}));
  if (first >= 0x80) return takeLongVarint();
  ++position_;
  return first;
}

bool Fields::next() {
  if (position_ == end_) return false;
  const uint64_t key = takeVarint();
  if (key < 8 || key > UINT32_MAX) refuse("a field has no valid number");
  tag_ = static_cast<Tag>(key >> 3);
  wireType_ = static_cast<WireType>(key & 7);
  if (wireType_ == WireType::length_delimited) {
    range_ = take(takeVarint());
  } else {
    number_ = takeNumber(wireType_);
  }
  return true;
}

int64_t Fields::integer() const {
  expect(WireType::varint);
  return static_cast<int64_t>(number_);
}

float Fields::real() const {
  expect(WireType::fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(number_));
}

std::string Fields::string() const {
  std::string value(checkedSize(static_cast<int64_t>(range().length)), '\0');
  source_.read(range_, value.data());
  return value;
}

Range Fields::range() const {
  expect(WireType::length_delimited);
  return range_;
}

Fields Fields::message() const { return {source_, range(), depth_ + 1}; }

void Fields::forEachNumber(WireType type, const std::function<void(uint64_t)>& visit) const {
  if (wireType_ == type) {
    visit(number_);
    return;
  }
  for (Fields packed = message(); packed.position_ < packed.end_;) visit(packed.takeNumber(type));
}

void Fields::appendIntegers(Ints& values) const {
  if (wireType_ == WireType::varint) {
    values.push_back(static_cast<int64_t>(number_));
    return;
  }
  forEachNumber(WireType::varint,
                [&](uint64_t bits) { values.push_back(static_cast<int64_t>(bits)); });
}

uint64_t Fields::takeNumber(WireType type) {
  if (type == WireType::varint) return takeVarint();
  if (type != WireType::fixed32 && type != WireType::fixed64)
    refuse("a field has an unknown wire type");
  uint64_t number = 0;
  source_.read(take(type == WireType::fixed32 ? 4 : 8), &number);
  return number;
}

uint64_t Fields::takeLongVarint() {
  // Zeros past the message's end stop the decoding, and take() then finds the overrun.
  std::array<char, protozero::max_varint_length> bytes{};
  source_.read({position_, std::min<uint64_t>(bytes.size(), end_ - position_)}, bytes.data());
  const char* cursor = bytes.data();
  uint64_t number = 0;
  try {
    number = protozero::decode_varint(&cursor, bytes.data() + bytes.size());
  } catch (const protozero::exception&) {
    refuse("a number is too long");
  }
  take(static_cast<uint64_t>(cursor - bytes.data()));
  return number;
}

Range Fields::take(uint64_t length) {
  if (length > end_ - position_) {
    refuse(end_ == source_.size() ? "the file is cut short" : "a field overruns its message");
  }
  position_ += length;
  return {position_ - length, length};
}

void Fields::expect(WireType type) const {
  if (wireType_ != type) refuse("a field has the wrong wire type");
}

void Fields::refuse(const char* cause) const {
  fail(ErrorCode::InvalidModel, "not a valid ONNX model: ", cause, " (at byte ", position_, " of ",
       source_.size(), ")");
}

void addEntry(Fields fields, std::map<std::string, std::string>& entries) {
  std::string key;
  std::string value;
  while (fields.next()) {
    if (fields.tag() == entry_field::kKey) key = fields.string();
    if (fields.tag() == entry_field::kValue) value = fields.string();
  }
  entries[key] = std::move(value);
}

}  // namespace heddle::onnx
