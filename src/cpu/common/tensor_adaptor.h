// A tensor's elements as an xtensor array, for kernels off the hot path. Each expression on one is
// an instantiation, so use few element types and ranks.
#pragma once

#include <array>
#include <cstddef>
#include <xtensor/containers/xadapt.hpp>

#include "base/tensor.h"

namespace heddle::cpu {

/// Shares the elements of a tensor whose dtype is T. Leading axes beyond `Rank` merge into the
/// first, and those that it lacks have a length of one.
template <class T, size_t Rank>
auto adapt(const Tensor& tensor) {
  std::array<size_t, Rank> shape;
  shape.fill(1);
  for (size_t back = 1; back <= tensor.rank(); ++back) {
    shape[back < Rank ? Rank - back : 0] *=
        static_cast<size_t>(tensor.shape()[tensor.rank() - back]);
  }
  return xt::adapt(tensor.data<T>(), tensor.size(), xt::no_ownership(), shape);
}

}  // namespace heddle::cpu
