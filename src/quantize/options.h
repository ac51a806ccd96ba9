// What can be asked of a Quantizer.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle {

enum class QuantizeTo : uint8_t { Float16, Int8, Int4 };

struct QuantizeOptions {
  QuantizeTo to = QuantizeTo::Int8;
  /// How many weights share a scale, where they are stored in blocks: 16, 32, 64, 128 or 256.
  size_t blockSize = 32;
};

}  // namespace heddle
