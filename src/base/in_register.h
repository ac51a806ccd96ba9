// WebAssembly passes and returns a struct of two fields through memory, which takes code at every
// call. A class whose only member is an InRegister travels as one 64-bit number instead.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace heddle {

/// `Fields` has no padding. If it is not of 64 bits, as where pointers are, it is kept as it is.
template <class Fields>
class InRegister {
 public:
  explicit InRegister(Fields fields) : bits_(std::bit_cast<Bits>(fields)) {}

  Fields get() const { return std::bit_cast<Fields>(bits_); }
  bool operator==(const InRegister&) const = default;

 private:
  using Bits = std::conditional_t<sizeof(Fields) == sizeof(uint64_t), uint64_t, Fields>;

  Bits bits_;
};

}  // namespace heddle
