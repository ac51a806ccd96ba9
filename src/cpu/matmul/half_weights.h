// Constant matrices that are packed in float16, and widened only as they are read.
//
// Folding leaves the Cast of such a matrix undone (passes/simplify/fold_lazily.h). A graph then has
// a float32 constant, whose elements come about only if some other kernel asks for them.
#pragma once

#include <cstddef>

#include "cpu/micro/half_panels.h"
#include "runtime/backend.h"

namespace heddle::cpu {

struct HalfMatrix {
  /// Of a constant matrix that is float16 or was only widened from it; else an empty one.
  static HalfMatrix of(const Tensor& constant);

  explicit operator bool() const { return static_cast<bool>(stored); }
  HalfMatrix flipped() const { return {stored, !transposed}; }
  /// Whether both are the same elements in the same memory.
  bool isSameAs(const HalfMatrix& other) const;

  /// Whether every element can be packed in 16 bits. This reads them all.
  bool isPackable() const;

  /// Packs a packable matrix as a right factor. All kernels that pack it share the result.
  Tensor pack(KernelRequest& request) const;

  /// The float16 elements, as they were before any Transpose.
  Tensor stored;
  bool transposed = false;
};

/// The panels in what HalfMatrix::pack gave for a matrix of this depth, from `offset` elements on.
HalfPanels halfPanelsIn(const Tensor& packed, size_t depth, size_t offset, size_t columns);

}  // namespace heddle::cpu
