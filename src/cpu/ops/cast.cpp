// Kernels for Cast and BitCast.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

class CastKernel final : public TiledKernel {
  static constexpr size_t kTileLength = 16384;

  Work prepare(const Operands& operands) override {
    return {(operands.out().size() - 1) / kTileLength + 1, kTileLength};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const Tensor& x = operands.in();
    const Tensor& y = operands.out();
    const size_t start = first * kTileLength;
    convert(x.dtype(), x.data() + byteOffset(x.dtype(), start), y.dtype(),
            y.data() + byteOffset(y.dtype(), start),
            std::min(last * kTileLength, y.size()) - start);
  }
};

bool isFloat8(DType dtype) { return isFloat(dtype) && bitsOf(dtype) == 8; }

/// The only dtypes for which `saturate` and `round_mode` count.
void storeFloat8(const Tensor& y, size_t index, double value, bool saturate,
                 std::string_view rounding) {
  if (y.dtype() == DType::Float8E8M0 && rounding != "nearest" && std::isnormal(value)) {
    const double below = std::ldexp(1.0, std::ilogb(value));
    value = std::copysign(rounding == "up" && below < value ? 2 * below : below, value);
  }
  storeBits(y.dtype(), y.data(), index, encodeNarrowFloat(y.dtype(), value, saturate));
}

void castToFloat8(const Operands& operands, const Attributes& attributes) {
  const bool saturate = attributes.flag("saturate");
  const std::string& rounding = attributes.string("round_mode");
  for (size_t i = 0; i < operands.in().size(); ++i) {
    storeFloat8(operands.out(), i, operands.in().doubleAt(i), saturate, rounding);
  }
}

/// With as few digits as read back to the same value.
std::string floatText(double value, DType dtype) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  const bool wide = dtype == DType::Float64;
  std::array<char, 32> digits{};
  for (int precision = wide ? 15 : 6; precision <= 17; ++precision) {
    std::snprintf(digits.data(), digits.size(), "%.*g", precision, value);
    const double back = std::strtod(digits.data(), nullptr);
    if ((wide ? back : static_cast<float>(back)) == value) break;
  }
  return digits.data();
}

void castToString(const Operands& operands, const Attributes& /*attributes*/) {
  const Tensor& x = operands.in();
  Tensor y = Tensor::allocate(DType::String, x.shape());
  for (size_t i = 0; i < x.size(); ++i) {
    if (isFloat(x.dtype())) {
      y.setString(i, floatText(x.doubleAt(i), x.dtype()));
    } else if (x.dtype() == DType::Uint64) {
      y.setString(i, std::to_string(x.data<uint64_t>()[i]));
    } else {
      y.setString(i, std::to_string(x.intAt(i)));
    }
  }
  operands.setOutput(0, std::move(y));
}

void castFromString(const Operands& operands, const Attributes& attributes) {
  const Tensor& y = operands.out();
  for (size_t i = 0; i < y.size(); ++i) {
    const std::string number(operands.in().stringAt(i));
    const char* whole = number.c_str() + number.size();
    char* end = nullptr;
    const double value = std::strtod(number.c_str(), &end);
    if (number.empty() || end != whole) {
      fail(ErrorCode::InvalidArgument, "\"", number, "\" is not a number");
    }
    // Integers are read as such, since a double holds only 53 of their bits.
    const uint64_t bits = std::strtoull(number.c_str(), &end, 10);
    if (isInteger(y.dtype()) && end == whole) {
      storeBits(y.dtype(), y.data(), i, bits);
    } else if (isFloat8(y.dtype())) {
      storeFloat8(y, i, value, attributes.flag("saturate"), attributes.string("round_mode"));
    } else {
      storeDouble(y.dtype(), y.data(), i, value);
    }
  }
}

KernelFactory cast(KernelRequest& request) {
  const DType from = request.dtype();
  const DType to = request.output().type.dtype;
  if (from != to) {
    if (to == DType::String) return allocatingKernel(castToString)(request);
    if (from == DType::String) return plainKernel(castFromString)(request);
    if (isFloat8(to)) return plainKernel(castToFloat8)(request);
  }
  return copiesOf(CastKernel());
}

void bitCast(const Operands& operands, const Attributes& /*attributes*/) {
  const Tensor& y = operands.out();
  if (y.dtype() == DType::Bool) {
    // Kernels may count on a bool being 0 or 1.
    convert(DType::Uint8, operands.in().data(), DType::Bool, y.data(), y.size());
  } else {
    std::memmove(y.data(), operands.in().data(), y.bytes());
  }
}

}  // namespace

void addCastKernels(KernelTable& table) {
  table.add("Cast", cast);
  table.add("BitCast", plainKernel(bitCast));
}

}  // namespace heddle::cpu
