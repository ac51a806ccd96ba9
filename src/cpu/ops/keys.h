// Integer keys that order as numeric elements do. With them there is one sort for every dtype, and
// no NaN can break it: a NaN comes after all numbers.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/element.h"

namespace heddle::cpu {

inline constexpr uint64_t kKeySignBit = uint64_t{1} << 63;

[[gnu::always_inline]] inline uint64_t keyOf(double value) {
  if (std::isnan(value)) return std::numeric_limits<uint64_t>::max();
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // The sum turns -0 into 0.
  // Negates without a branch, which mixed signs would mispredict. Unlike inverting, that keeps the
  // low bits of a widened float zero, so that a sort can skip them.
  const uint64_t sign = 0 - (bits >> 63);
  return (((bits & ~kKeySignBit) ^ sign) - sign) ^ kKeySignBit;
}

/// The inverse of keyOf.
inline double valueOfKey(uint64_t key) {
  return key >= kKeySignBit ? std::bit_cast<double>(key - kKeySignBit)
                            : -std::bit_cast<double>(kKeySignBit - key);
}

/// The keys of an array's elements.
class Keys {
 public:
  /// If `descending`, the greater element has the lesser key.
  Keys(DType dtype, const void* elements, bool descending = false)
      : elements_(elements),
        dtype_(dtype),
        isFloat_(isFloat(dtype_)),
        flip_((isSignedInteger(dtype_) ? kKeySignBit : 0) ^ (descending ? ~uint64_t{0} : 0)) {}

  [[gnu::always_inline]] uint64_t operator[](size_t index) const {
    if (dtype_ == DType::Int64) return static_cast<const uint64_t*>(elements_)[index] ^ flip_;
    if (dtype_ == DType::Int32) return static_cast<const int32_t*>(elements_)[index] ^ flip_;
    if (!isFloat_) return loadInt(dtype_, elements_, index) ^ flip_;
    return flip_ ^ keyOf(dtype_ == DType::Float32 ? static_cast<const float*>(elements_)[index]
                                                  : loadDouble(dtype_, elements_, index));
  }

  /// Among the elements at `start + i * stride`, the first i from `first` whose key is at most
  /// `limit`. If there is none, `end`.
  [[gnu::noinline]] size_t findAtMost(uint64_t limit, size_t start, size_t stride, size_t first,
                                      size_t end) const {
    const Keys keys = *this;  // A copy stays in registers.
    while (first < end && keys[start + first * stride] > limit) ++first;
    return first;
  }

 private:
  const void* elements_;
  DType dtype_;
  bool isFloat_;
  uint64_t flip_;
};

}  // namespace heddle::cpu
