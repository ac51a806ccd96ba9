// The sizes of a convolution, of floats or of bytes.
#pragma once

#include <vector>

#include "ops/nn/window.h"
#include "webgpu/launch.h"

namespace heddle::webgpu {

struct Convolution {
  explicit Convolution(const Launch& launch);

  bool isPointwise() const;
  /// Channels are taken in fours.
  int64_t depthFor(int64_t tapCount) const { return 4 * ceilDiv(channels, 4) * tapCount; }
  double multiplyAdds() const;

  /// Adds what conv.wgsl and conv_bytes.wgsl read after `ProductSizes`.
  Dispatch& describeTiled(Dispatch& dispatch, bool isPacked) const;

  std::vector<ops::WindowAxis> axes;
  int64_t images;
  int64_t groups;
  /// Of a group.
  int64_t channels;
  int64_t filters;
  int64_t taps;
  int64_t inputPixels;
  int64_t pixels;
};

}  // namespace heddle::webgpu
