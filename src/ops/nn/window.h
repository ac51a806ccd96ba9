// The geometry of a window that slides over spatial axes, as in convolutions and pools.
//
// It follows from the attributes strides, dilations, pads, auto_pad and ceil_mode, any of which an
// operator may lack. Sizes are those of the spatial axes alone, without batch and channels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/op_call.h"

// For OpDef::attributes, which is put together by the compiler.
#define HEDDLE_WINDOW_ATTRIBUTES \
  "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID=NOTSET, dilations?:ints, pads?:ints, strides?:ints"
#define HEDDLE_CONV_ATTRIBUTES HEDDLE_WINDOW_ATTRIBUTES ", group:int=1, kernel_shape?:ints"
#define HEDDLE_POOL_ATTRIBUTES HEDDLE_WINDOW_ATTRIBUTES ", ceil_mode:int=0, kernel_shape:ints"

namespace heddle::ops {

/// One spatial axis. The window at `position` reads input `start(position) + tap * dilation` for
/// each tap below `kernel`. The default is an axis that changes nothing.
struct WindowAxis {
  /// The taps from `first` up to `last`, which is never less than `first`.
  struct Taps {
    int64_t first;
    int64_t last;
  };

  int64_t start(int64_t position) const { return position * stride - padBefore; }

  /// The taps of one window that lie inside the input.
  Taps tapsInside(int64_t position) const {
    const int64_t first = std::clamp<int64_t>(ceilDiv(-start(position), dilation), 0, kernel);
    return {first, std::clamp(ceilDiv(input - start(position), dilation), first, kernel)};
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padBefore = 0;
  /// With ceil_mode, the last window may reach beyond this padding.
  int64_t padAfter = 0;
};

/// A window's position, one of its taps and the element that this meets, each numbered in row-major
/// order along the axes so far.
struct WindowMeeting {
  WindowMeeting along(const WindowAxis& axis, int64_t ownPosition, int64_t ownTap) const {
    return {position * axis.output + ownPosition, tap * axis.kernel + ownTap,
            element * axis.input + axis.start(ownPosition) + ownTap * axis.dilation};
  }

  int64_t position = 0;
  int64_t tap = 0;
  int64_t element = 0;
};

/// For a shape rule: checks the attributes and sizes, and gives the number of window positions
/// along each axis. That is at least one, unless the input's axis is empty.
Dims windowPositions(OpCall& call, std::span<const Dim> input, std::span<const Dim> kernel);

/// For a kernel: the same geometry on sizes that have passed the rule.
std::vector<WindowAxis> windowAxes(const Attributes& attributes, std::span<const int64_t> input,
                                   std::span<const int64_t> kernel);

/// The same pair for a transposed convolution, which also reads output_padding and output_shape.
/// The axes describe the convolution that it transposes, so their `input` is the size of its
/// result. Elements of the result that no window reaches are zero.
Dims transposedWindowSizes(OpCall& call, std::span<const Dim> positions,
                           std::span<const Dim> kernel);
std::vector<WindowAxis> transposedWindowAxes(const Attributes& attributes,
                                             std::span<const int64_t> positions,
                                             std::span<const int64_t> kernel);

}  // namespace heddle::ops
