#include "cpu/common/convert.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/element.h"
#include "cpu/micro/convert_loops.h"

namespace heddle::cpu {
namespace {

/// A dtype on the way from one to the other that does not change the result, or else `to`.
DType intermediate(DType from, DType to) {
  const bool toNarrowInteger = isInteger(to) && bitsOf(to) < 32;
  if (isFloat(from)) {
    if (bitsOf(from) < 32) return DType::Float32;
    return toNarrowInteger ? DType::Int32 : to;
  }
  // A model's bytes may hold any number for true.
  if (from == DType::Bool) return DType::Uint8;
  if (bitsOf(from) < 8) return isSignedInteger(from) ? DType::Int8 : DType::Uint8;
  // An integer that float32 would round is out of float16's range.
  if (to == DType::Float16) return DType::Float32;
  if (toNarrowInteger && from == DType::Int32) return to;
  if (toNarrowInteger || bitsOf(from) < 32) return DType::Int32;
  return bitsOf(from) == 32 ? DType::Int64 : to;
}

void convertSingly(DType from, const void* source, DType to, void* result, size_t count) {
  const bool integers = !isFloat(from) && !isFloat(to);
  for (size_t i = 0; i < count; ++i) {
    if (integers) {
      storeInt(to, result, i, loadInt(from, source, i));
    } else {
      storeDouble(to, result, i, loadDouble(from, source, i));
    }
  }
}

}  // namespace

void convert(DType from, const void* source, DType to, void* result, size_t count) {
  if (count == 0) return;
  // The last byte of a packed result is written in parts, and its spare bits stay zero.
  const size_t wholeBytes = byteOffset(to, count);
  const bool endsInsideByte = bitsOf(to) < 8 && count * bitsOf(to) % 8 != 0;
  if (from == to || (isInteger(from) && isInteger(to) && bitsOf(from) == bitsOf(to))) {
    std::memmove(result, source, wholeBytes + (endsInsideByte ? 1 : 0));
    return;
  }
  if (const ConvertLoop loop = findConvertLoop(from, to)) return loop(source, result, count);
  const DType middle = intermediate(from, to);
  if (middle == to) {
    if (endsInsideByte) static_cast<uint8_t*>(result)[wholeBytes] = 0;
    return convertSingly(from, source, to, result, count);
  }
  std::array<uint64_t, 512> buffer;
  for (size_t first = 0; first < count; first += buffer.size()) {
    const size_t length = std::min(buffer.size(), count - first);
    convert(from, static_cast<const std::byte*>(source) + byteOffset(from, first), middle,
            buffer.data(), length);
    convert(middle, buffer.data(), to, static_cast<std::byte*>(result) + byteOffset(to, first),
            length);
  }
}

}  // namespace heddle::cpu
