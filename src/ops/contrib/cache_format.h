// How GroupQueryAttention stores its cache: as floats, or as scaled integers of 8 or 4 bits.
#pragma once

#include <string>
#include <string_view>

#include "ops/contrib/contrib.h"
#include "ops/quantized/quantization.h"

namespace heddle::ops {

/// Converts the keys or the values. A quantised cache is unpacked to floats that hold its integers,
/// and fresh rows are quantised to the same. Without a scale, each conversion changes nothing.
class CacheFormat {
 public:
  CacheFormat(const Expansion& call, Value past, Value scale, std::string_view typeName)
      : scale_(scale) {
    const std::string& type = call.attributes.string(typeName);
    if ((type != "NONE") != static_cast<bool>(scale)) {
      fail(ErrorCode::InvalidArgument, typeName, " is ", type, ", but its scale is ",
           scale_ ? "given" : "omitted");
    }
    if (!scale_) return;
    const int64_t bits = call.attributes.integer("kv_cache_bit_width");
    hasNibbles_ = bits == 4;
    refuseIf(!past || past.dtype() != (hasNibbles_ ? DType::Uint8 : DType::Int8),
             "a quantised cache other than int8, or 4 bits in uint8,");
    const int64_t heads = type == "PER_TENSOR" ? 1 : call.count("kv_num_heads");
    scale_ = reshape(cast(scale_, call.dtype()), {heads, 1, -1});
  }

  Value unpacked(Value stored) const {
    if (!scale_) return stored;
    if (!hasNibbles_) return cast(stored, scale_.dtype());
    return cast(unpackBytes(stored, 2, dimOf(stored, 3) * 2), scale_.dtype()) - 8;
  }

  Value packed(Value x) const {
    if (!scale_) return x;
    if (!hasNibbles_) return cast(x, DType::Int8);
    const auto half = [&](int64_t first) { return slice(x, 3, first, dimOf(x, 3), 2) + 8; };
    return cast(half(0) + half(1) * 16, DType::Uint8);
  }

  Value quantized(Value real) const {
    if (!scale_) return real;
    const int limit = hasNibbles_ ? 8 : 128;
    return maximum(minimum(emit("Round", {real / scale_}), limit - 1), -limit);
  }

  Value dequantized(Value x) const { return scale_ ? x * scale_ : x; }

 private:
  Value scale_;
  /// Two values share a byte, each plus 8, the first in its low half.
  bool hasNibbles_ = false;
};

}  // namespace heddle::ops
