#include "cpu/micro/ops/plain_gemm.h"

#include <algorithm>
#include <type_traits>

#include "cpu/micro/finish.h"
#include "cpu/micro/ops/doubles.h"

namespace heddle::cpu {
namespace {

using namespace simd;

using U64x2 = uint64_t __attribute__((vector_size(16)));
/// Stands for two 64-bit sums that fit 32 bits, and are kept in the lower halves. Processors
/// multiply those in one instruction, and whole ones in eight.
using LowHalves = I32x4;

template <class Piece, class T>
[[gnu::always_inline]] inline Piece addProduct(Piece sum, Piece terms, T factor) {
  if constexpr (std::is_same_v<Piece, F64x2>) {
    return multiplyAdd(terms, F64x2{factor, factor}, sum);
  } else if constexpr (std::is_same_v<Piece, LowHalves>) {
    return std::bit_cast<LowHalves>(std::bit_cast<U32x4>(sum) +
                                    std::bit_cast<U32x4>(terms) * static_cast<uint32_t>(factor));
  } else {
    return sum + terms * factor;
  }
}

/// The columns from `column` on that fit kPieces of `Piece`, which is a T or a vector of them.
/// Missing rows repeat the last one.
template <class T, class Piece, size_t kPieces>
[[gnu::always_inline]] inline void multiplyColumns(const PlainProduct& product, size_t column) {
  constexpr size_t kWidth = sizeof(Piece) / sizeof(T);
  const auto rowAt = [&](size_t row) { return std::min(row, product.rows - 1); };
  const T* right = static_cast<const T*>(product.right) + column;
  Piece sums[kPlainRows][kPieces] = {};
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t k = 0; k < product.depth; ++k, right += product.columns) {
    for (size_t row = 0; row < kPlainRows; ++row) {
      const T factor = static_cast<const T*>(product.left)[rowAt(row) * product.leftStride + k];
      for (size_t i = 0; i < kPieces; ++i) {
        sums[row][i] = addProduct(sums[row][i], load<Piece>(right + i * kWidth), factor);
      }
    }
  }
  for (size_t row = 0; row < kPlainRows; ++row) {
    T* result = static_cast<T*>(product.result) + rowAt(row) * product.columns + column;
    for (size_t i = 0; i < kPieces; ++i) {
      Piece& sum = sums[row][i];
      if constexpr (std::is_same_v<Piece, LowHalves>)
        sum = __builtin_shufflevector(sum, sum >> 31, 0, 4, 2, 6);
      store(result + i * kWidth, sum);
    }
  }
}

template <class T, class Vector>
void multiplyPlain(const PlainProduct& given) {
  const PlainProduct product = given;
  constexpr size_t kBlock = 2 * sizeof(Vector) / sizeof(T);
  size_t column = 0;
  for (; column + kBlock <= product.columns; column += kBlock) {
    multiplyColumns<T, Vector, 2>(product, column);
  }
#pragma nounroll
  for (; column < product.columns; ++column) multiplyColumns<T, T, 1>(product, column);
}

}  // namespace

PlainMultiplier plainMultiplierFor(DType dtype, bool fitsInt32) {
  if (dtype == DType::Float64) return multiplyPlain<double, F64x2>;
  // Unsigned arithmetic gives the bits that signed arithmetic would.
  if (bitsOf(dtype) == 32) return multiplyPlain<uint32_t, U32x4>;
  return fitsInt32 ? multiplyPlain<uint64_t, LowHalves> : multiplyPlain<uint64_t, U64x2>;
}

void multiplyNarrow(const NarrowProducts& products, const Destination& given) {
  auto [left, right, count, rows, depth, columns, residualStride] = products;
  Destination to = given;
  const auto loadRow = [last = columns - 1](const float* row, size_t stride) {
    const auto at = [&](size_t column) { return row[std::min(column, last) * stride]; };
    return F32x4{at(0), at(1), at(2), at(3)};
  };
  const F32x4 bias = to.bias == nullptr ? F32x4{} : loadRow(to.bias, 1);
  const float* end = to.result + count * rows * columns;
  for (size_t product = 0; product < count; ++product) {
    F32x4 weights[kNarrowDepth];
#pragma nounroll
    for (size_t k = 0; k < depth; ++k) {
      weights[k] = loadRow(right.data + product * right.matrixStride + k * right.rowStride,
                           right.columnStride);
    }
    for (size_t row = 0; row < rows; ++row, to.result += columns) {
      const float* factors = left.data + product * left.matrixStride + row * left.rowStride;
      F32x4 sums = bias;
#pragma nounroll
      for (size_t k = 0; k < depth; ++k) {
        sums = multiplyAdd(splat(factors[k * left.columnStride]), weights[k], sums);
      }
      if (to.residual != nullptr) {
        sums += loadRow(to.residual + product * residualStride + row * to.residualStride, 1);
      }
      // The spare lanes land on rows that are still to be written.
      if (end - to.result >= static_cast<ptrdiff_t>(kLanes)) {
        store(to.result, clamped(sums, to));
      } else {
        storePartial(to.result, clamped(sums, to), columns);
      }
    }
  }
}

}  // namespace heddle::cpu
