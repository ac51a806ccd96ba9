// A vector times a matrix that is read where it lies. Where a matrix is used only once or twice, as
// a decoder's keys and values are in each step, packing it would cost more than the product.
#pragma once

#include <cstddef>

#include "cpu/micro/destination.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {

/// `depth` rows of `columns` elements.
struct InPlaceMatrix {
  const float* data = nullptr;
  size_t depth = 0;
  size_t columns = 0;
  /// From one row to the next, or from one column to the next.
  size_t stride = 0;
};

/// The result is the first row of the destination.
using VectorProduct = void (*)(const float* vector, InPlaceMatrix matrix, const Destination& to);

void vectorTimesRowMajor(const float* vector, InPlaceMatrix matrix, const Destination& to);
void vectorTimesColumnMajor(const float* vector, InPlaceMatrix matrix, const Destination& to);

/// The same for packed weights, which come from memory; see micro/panel_streams.h.
void vectorTimesPanels(const float* vector, size_t depth, const Panels& panels,
                       const Destination& to);

}  // namespace heddle::cpu
