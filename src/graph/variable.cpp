#include "graph/variable.h"

#include "base/error.h"

namespace heddle {

void Variable::expectFits(const Tensor& tensor) const {
  if (tensor.dtype() == value_.dtype() && tensor.shape() == value_.shape()) return;
  fail(tensor.dtype() == value_.dtype() ? ErrorCode::ShapeMismatch : ErrorCode::InvalidArgument,
       "a variable of ", value_, " cannot take ", tensor);
}

void Variable::write(const Tensor& tensor) {
  expectFits(tensor);
  // Only the elements change, so a tensor that owns them is taken without an allocation.
  const Tensor copy = tensor.storage() ? Tensor() : tensor.clone();
  const Tensor& source = copy ? copy : tensor;
  value_.setData(source.data(), source.storage());
  ++writes_;
}

}  // namespace heddle
