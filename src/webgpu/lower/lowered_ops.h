// The backend's own operators, which lower.h makes. Each has an expansion, which defines it, and
// which the CPU runs when a tensor is past the device's limits.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace heddle::webgpu {

/// Conv, on weights that have their usual shape but lie as [filters, channels / 4, taps, 4].
inline constexpr std::string_view kPackedConv = "heddle.PackedConv";
/// From the operands of a Conv, whose weights are a constant.
Value packedConv(Values operands, const Attributes& attributes);
/// Such weights from those of a Conv, and back.
Value packedFilters(Value weights);
Value unpackedFilters(Value weights);

/// A MatMul by a matrix, or a MatMulNBits, whose columns are pairs. The result has one column for
/// each: the `gate` function of the first, times the second. That is Silu, Gelu or GeluTanh.
inline constexpr std::string_view kGatedMatMul = "heddle.GatedMatMul";
inline constexpr std::string_view kGatedMatMulNBits = "heddle.GatedMatMulNBits";
Value gatedProduct(const Values& operands, const Attributes& attributes);

/// DynamicQuantizeMatMul, with weights as [columns, depth], and a scale and any zero point for each
/// column. With the attribute `gate`, it is gated like those above.
inline constexpr std::string_view kDynamicProduct = "heddle.DynamicProduct";
inline constexpr std::string_view kGatedDynamicProduct = "heddle.GatedDynamicProduct";
/// From the operands of a DynamicQuantizeMatMul.
Value dynamicProduct(const Values& operands, const Attributes& attributes);

/// RotaryEmbedding of the `width` columns from `first` on, of [batch, length, columns].
inline constexpr std::string_view kRotateColumns = "heddle.RotateColumns";
Value rotateColumns(const Values& operands, const Attributes& attributes);

/// Two AppendToCache with the same starts and total. The operands and views of the second come
/// after those of the first.
inline constexpr std::string_view kAppendToCaches = "heddle.AppendToCaches";
inline constexpr size_t kSecondCache = 4;
Values appendToCaches(const Values& operands, const Attributes& attributes);

}  // namespace heddle::webgpu
