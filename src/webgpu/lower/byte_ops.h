// The GPU's forms of MatMulInteger and ConvInteger. As in lowered_ops.h, an expansion defines each.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/builder.h"

namespace heddle::webgpu {

/// The operands of both. All but the factors are optional, and broadcast to the result.
enum ByteOperand : uint8_t {
  kLeftBytes,
  kRightBytes,
  kLeftZero,
  kRightZero,
  /// Added to the sums while they are int32.
  kSumOffset,
};

/// The attribute `to` makes the result int32, or float32, which can have an epilogue.
inline constexpr std::string_view kByteSignature =
    "A:N, B:I, a_zero_point?:I2, b_zero_point?:I, offset?:int32 -> Y:@to";

/// Of stacks of [rows, depth] and of [columns, depth], so that words of both run along the depth.
inline constexpr std::string_view kByteMatMul = "heddle.ByteMatMul";
const OpRef& byteMatMulOp();

/// It also has ConvInteger's attributes. The image may hold its integers as float32, so the
/// attribute `from` gives their dtype. If `packed`, the weights lie as those of kPackedConv do.
inline constexpr std::string_view kByteConv = "heddle.ByteConv";
const OpRef& byteConvOp();

}  // namespace heddle::webgpu
