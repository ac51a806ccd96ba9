// Computes a weight's new form. This is where accuracy is lost.
#pragma once

#include <cstddef>

#include "quantize/weights.h"

namespace heddle::quantizing {

/// The tensor itself if it has that dtype.
Tensor converted(const Tensor& tensor, DType dtype);

/// Fails if the weight holds NaN, and skips it if it holds an infinity.
void checkValues(Weight& weight);

/// Skips the weight instead if float16 would harm it.
void encodeFloat16(Weight& weight);

void encodeChannels(Weight& weight);

/// Encodes a weight in blocks, some channels at a time.
class BlockEncoder {
 public:
  /// The weight's moments, if it has any, must have been factored.
  explicit BlockEncoder(Weight& weight);

  /// Does the next piece, or gives false if the weight is encoded.
  bool advance();

 private:
  struct Loss {
    float lost;
    float whole;
  };

  void begin();
  Loss encodeTile(size_t tile, std::byte* scratch) const;

  Weight& weight_;
  size_t blockSize_;
  size_t blocks_;
  Tensor floats_;
  /// Ones, for want of moments.
  std::vector<float> equalCosts_;
  std::vector<Loss> losses_;
  size_t nextTile_ = 0;
};

}  // namespace heddle::quantizing
