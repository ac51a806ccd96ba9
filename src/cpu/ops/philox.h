// Philox2x32-10, the counter-based generator. A draw depends only on its
// key and its number, so tiles can be computed in any order.
#pragma once

#include <cstdint>

namespace heddle::cpu {

constexpr uint64_t philox(uint32_t key, uint64_t counter) {
  auto low = static_cast<uint32_t>(counter);
  auto high = static_cast<uint32_t>(counter >> 32);
  for (int round = 0; round < 10; ++round, key += 0x9E3779B9) {
    const uint64_t product = uint64_t{0xD256D193} * low;
    low = static_cast<uint32_t>(product >> 32) ^ key ^ high;
    high = static_cast<uint32_t>(product);
  }
  return uint64_t{high} << 32 | low;
}

}  // namespace heddle::cpu
