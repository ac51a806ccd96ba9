// What calibration learns of the rows that a matrix multiplies, and what rounding makes of it.
//
// If a channel's weights are off by e, the squared error of its results is e'He, where H is the sum
// of xx' over the rows x. Write H as F'CF, with F upper triangular with ones on its diagonal, and C
// diagonal. The error is then the sum over i of C[i] (e[i] + the sum over j > i of F[i][j] e[j])².
// So rounding goes from the last weight to the first, and aims each at the value that cancels its
// term. That gives GPTQ's result without inverting H, as Chee and others showed (LDLQ, 2023).
#pragma once

#include <cstddef>

#include "base/tensor.h"

namespace heddle::quantizing {

class Moments {
 public:
  /// Without `withProducts` it keeps only the diagonal of H, and cannot be factored.
  Moments(size_t depth, bool withProducts);

  /// Whether it was made with these arguments.
  bool fits(size_t depth, bool withProducts) const {
    return depth == depth_ && withProducts == withProducts_;
  }

  /// Takes float32 rows of `depth` elements.
  void add(const Tensor& rows);

  /// False if no row but zeros has been seen, as in a branch that no feed took, or if the sums are
  /// about to overflow.
  bool isInformative() const;
  /// The diagonal of H, and after factoring, that of C.
  const float* diagonal() const { return diagonal_.data<float>(); }

  /// Does a piece of the factoring, or gives false if it is complete.
  bool factorNext();
  /// F above its diagonal, in rows of `depth`.
  const float* feedback() const { return products_.data<float>(); }

 private:
  void addProducts(const float* rows, size_t count, size_t first, float sign);
  void damp();

  size_t depth_;
  bool withProducts_;
  Tensor diagonal_;
  /// The upper triangle of H, which becomes F row by row. It is made when the first rows come.
  Tensor products_;
  double rowCount_ = 0;
  size_t factored_ = 0;
};

}  // namespace heddle::quantizing
