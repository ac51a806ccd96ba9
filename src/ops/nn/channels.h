// The two layouts of an image. Each function reorders a shape; given allAxes(), it gives the
// permutation that transposes an image into its layout.
#pragma once

#include <algorithm>
#include <vector>

namespace heddle::ops {

/// From [batch, channels, spatial...] to [batch, spatial..., channels].
template <class T>
std::vector<T> channelsLast(std::vector<T> axes) {
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

/// The reverse.
template <class T>
std::vector<T> channelsFirst(std::vector<T> axes) {
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

}  // namespace heddle::ops
