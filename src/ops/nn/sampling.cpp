// Operators that sample images at computed places, and Col2Im, which adds patches back into one.
#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/nn/window.h"

namespace heddle::ops {
namespace {

std::span<const Dim> spatialDims(const OpCall& call, size_t input) {
  return std::span(call.shape(input)).subspan(2);
}

/// The product of the dimensions from `first` on, as an int64 vector of one element.
Value sizeFrom(Value x, int64_t first) {
  Value size = dimOf(x, first);
  while (++first < static_cast<int64_t>(x.rank())) size = size * dimOf(x, first);
  return size;
}

/// A vector as a tensor of this rank that varies along one axis.
Value along(Value vector, size_t axis, size_t rank) {
  Extents shape(rank, 1);
  shape[axis] = dimOf(vector, 0);
  return reshape(vector, shape);
}

/// The windows' strides, dilations and explicit padding, none of which depend on the input.
std::vector<WindowAxis> windowSettings(const Attributes& attributes, size_t rank) {
  return windowAxes(attributes, Ints(rank, 1), Ints(rank, 1));
}

/// The number of windows along an axis of this length.
Value windowCount(const WindowAxis& window, Value length, Value kernel) {
  const Value span = (kernel - 1) * window.dilation + 1;
  return (length + (window.padBefore + window.padAfter + window.stride) - span) / window.stride;
}

/// Where the taps of windows lie along one of `rank` axes of the padded input. The result
/// broadcasts to [kernel..., positions...].
Value tapPositions(const WindowAxis& window, size_t axis, size_t rank, Value kernel,
                   Value positions) {
  Builder& builder = positions.builder();
  return along(iota(builder, kernel) * window.dilation, axis, 2 * rank) +
         along(iota(builder, positions) * window.stride, rank + axis, 2 * rank);
}

void gridSampleShape(ShapeCall& call) {
  call.expectRank(0, 3, kMaxRank);
  call.expectRank(1, call.rank());
  call.expectEqual(call.dim(1, -1), call.rank() - 2,
                   "the grid's last dimension and the number of spatial axes");
  Dims shape{call.expectEqual(call.dim(0, 0), call.dim(1, 0), "the batch sizes"), call.dim(0, 1)};
  shape.insert(shape.end(), call.shape(1).begin() + 1, call.shape(1).end() - 1);
  call.setShape(shape);
}

void affineGridShape(ShapeCall& call) {
  call.expectRank(0, 3);
  Dims shape = call.dims(1);
  if (shape.size() != 4 && shape.size() != 5) {
    fail(ErrorCode::ShapeMismatch, "size must have 4 or 5 elements, not ", shape.size());
  }
  const size_t rank = shape.size() - 2;
  call.expectEqual(call.dim(0, 1), rank, "theta's rows and the number of spatial axes");
  call.expectEqual(call.dim(0, 2), rank + 1, "theta's columns and one more than its rows");
  call.expectEqual(call.dim(0, 0), shape[0], "the batch sizes");
  shape[0] = call.dim(0, 0);
  shape.erase(shape.begin() + 1);
  shape.emplace_back(rank);
  call.setShape(shape);
}

Values expandAffineGrid(Expansion& call) {
  const Value size = reshape(call[1], {-1});
  const int64_t rank = OpCall::fixed(size.dim(0)) - 2;
  const Value theta = reshape(call[0], {slice(size, 0, 0, 1), rank, rank + 1});
  const auto column = [&](int64_t index) {
    return unsqueeze(gather(theta, call.builder.integer(index), 2), sequence(1, rank + 1));
  };
  Value grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value count = slice(size, 0, axis + 2, axis + 3);
    const Value length = cast(count, call.dtype());
    const Value centred = cast(iota(call.builder, count), call.dtype()) * 2 - (length - 1);
    const Value extent = call.attributes.flag("align_corners") ? maximum(length - 1, 1) : length;
    // A point's coordinates start with the innermost axis.
    grid = grid + along(centred / extent, axis + 1, rank + 2) * column(rank - 1 - axis);
  }
  return {grid};
}

enum DeformConvOperand : uint8_t { kImage, kWeights, kOffset, kFilterBias, kTapMask };

void deformConvShape(ShapeCall& call) {
  call.expectRank(kImage, 3, kMaxRank);
  call.expectRank(kWeights, call.rank());
  const int64_t groups = call.count("group");
  const int64_t offsetGroups = call.count("offset_group");
  const Dim& channels = call.dim(kImage, 1);
  const Dim& filters = call.dim(kWeights, 0);
  call.expectEqual(channels, call.dim(kWeights, 1) * groups, "the channels of X and W");
  call.expectEqual(filters, floorDiv(filters, groups) * groups,
                   "W's filters and a multiple of group");
  call.expectEqual(channels, floorDiv(channels, offsetGroups) * offsetGroups,
                   "X's channels and a multiple of offset_group");

  const std::span kernel = spatialDims(call, kWeights);
  if (call.attributes.has("kernel_shape")) {
    call.expectSameShape(kernel, toDims(call.attributes.ints("kernel_shape")),
                         "W's kernel and kernel_shape");
  }
  Dims shape = windowPositions(call, spatialDims(call, kImage), kernel);
  shape.insert(shape.begin(), {call.dim(kImage, 0), product(kernel) * offsetGroups});
  if (call.has(kTapMask))
    call.expectSameShape(call.shape(kTapMask), shape, "the shapes of mask and the windows");
  shape[1] = shape[1] * kernel.size();
  call.expectSameShape(call.shape(kOffset), shape, "the shapes of offset and the windows");
  if (call.has(kFilterBias))
    call.expectSameShape(call.shape(kFilterBias), {&filters, 1}, "the shapes of B and W's filters");
  shape[1] = filters;
  call.setShape(shape);
}

/// GridSample gathers the displaced taps of every window, and a MatMul applies the filters.
Values expandDeformConv(Expansion& call) {
  const Value x = call[kImage];
  const Value weights = call[kWeights];
  const auto rank = static_cast<int64_t>(x.rank()) - 2;
  const int64_t groups = call.attributes.integer("group");
  const int64_t offsetGroups = call.attributes.integer("offset_group");
  const Value batch = dimOf(x, 0);
  const Value images = batch * offsetGroups;
  const Value channels = dimOf(x, 1) / offsetGroups;
  const Value kernel = shapeOf(weights, 2, rank + 2);
  const std::vector<WindowAxis> settings = windowSettings(call.attributes, rank);
  Values counts;
  for (int64_t axis = 0; axis < rank; ++axis) {
    counts.push_back(windowCount(settings[axis], dimOf(x, axis + 2), dimOf(weights, axis + 2)));
  }
  const Value positions = concat(counts, 0);
  const Value taps = sizeFrom(weights, 2);
  const Value windows = sizeFrom(call[kOffset], 2);

  const Value offsets = reshape(call[kOffset], {images, kernel, rank, positions});
  Extents gridShape(rank + 2, 1);
  gridShape[0] = images;
  gridShape[1] = taps * windows;
  Values coordinates;
  for (int64_t axis = rank; axis-- > 0;) {
    const Value regular =
        tapPositions(settings[axis], axis, rank, dimOf(weights, axis + 2), counts[axis]) -
        settings[axis].padBefore;
    const Value place =
        gather(offsets, call.builder.integer(axis), rank + 1) + cast(regular, x.dtype());
    coordinates.push_back(
        reshape((place * 2 + 1) / cast(dimOf(x, axis + 2), x.dtype()) - 1, gridShape));
  }
  Value samples = emit("GridSample", {reshape(x, {images, channels, shapeOf(x, 2, rank + 2)}),
                                      concat(coordinates, rank + 1)});
  if (call[kTapMask]) {
    samples = reshape(samples, {images, channels, taps * windows}) *
              reshape(call[kTapMask], {images, 1, taps * windows});
  }
  const Value depth = sizeFrom(weights, 1);
  const Value sums = matmul(reshape(weights, {groups, dimOf(weights, 0) / groups, depth}),
                            reshape(samples, {batch, groups, depth, windows}));
  const Value y = reshape(sums, {batch, dimOf(weights, 0), positions});
  return {call[kFilterBias] ? y + along(call[kFilterBias], 1, y.rank()) : y};
}

void col2ImShape(ShapeCall& call) {
  call.expectRank(0, 3);
  call.expectRank(1, 1);
  Dims shape = call.dims(1);
  const Dims block = toDims(call.ints(2));
  if (block.empty()) fail(ErrorCode::ShapeMismatch, "block_shape must not be empty");
  for (const Dim& size : shape) call.expectAtLeast(size, 0, "each of image_shape");
  call.expectEqual(call.dim(0, 2), product(windowPositions(call, shape, block)),
                   "the numbers of blocks in the input and in the image");
  const Dim channels = floorDiv(call.dim(0, 1), product(block));
  call.expectEqual(call.dim(0, 1), channels * product(block),
                   "the input's rows and a multiple of the block's size");
  shape.insert(shape.begin(), {call.dim(0, 0), channels});
  call.setShape(shape);
}

/// Scatters the blocks into the padded image, and cuts the padding off.
Values expandCol2Im(Expansion& call) {
  Builder& builder = call.builder;
  const Value x = call[0];
  const Ints block = call.ints(2);
  const auto rank = static_cast<int64_t>(block.size());
  const std::vector<WindowAxis> settings = windowSettings(call.attributes, rank);
  const auto imageLength = [&](int64_t axis) { return slice(call[1], 0, axis, axis + 1); };

  const int64_t blockSize = OpCall::fixed(product(toDims(block)));
  const Value channels = dimOf(x, 1) / blockSize;
  Extents padded{dimOf(x, 0), channels};
  Value pixels = builder.ints({1});
  Value targets = builder.ints({0});
  for (int64_t axis = 0; axis < rank; ++axis) {
    const WindowAxis& window = settings[axis];
    const Value length = imageLength(axis) + (window.padBefore + window.padAfter);
    const Value taps = builder.ints({block[axis]});
    const Value positions = windowCount(window, imageLength(axis), taps);
    targets = targets * length + tapPositions(window, axis, rank, taps, positions);
    pixels = pixels * length;
    padded.emplace_back(length);
  }
  const Value planes = dimOf(x, 0) * channels;
  const Value elements = dimOf(x, 2) * blockSize;
  const Value sums = emit(
      "ScatterElements",
      {full(builder, {planes, pixels}, x.dtype(), 0),
       expand(reshape(targets, {1, elements}), {planes, elements}), reshape(x, {planes, elements})},
      {{"axis", 1}, {"reduction", "add"}});
  Value image = reshape(sums, padded);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = settings[axis].padBefore;
    image = slice(image, axis + 2, before, imageLength(axis) + before);
  }
  return {image};
}

}  // namespace

void addSamplingOps(OpRegistry& registry) {
  registry.add({.name = "GridSample",
                .signature = "X:N, grid:F -> Y:N",
                .attributes = "mode:linear|nearest|cubic=linear, align_corners:int=0, "
                              "padding_mode:zeros|border|reflection=zeros",
                .traits = kUnboundedWork,
                .shape = gridSampleShape});
  registry.add({.name = "AffineGrid",
                .signature = "theta:F, size:int64 -> grid:F",
                .attributes = "align_corners:int=0",
                .shape = affineGridShape,
                .expand = expandAffineGrid});
  registry.add({.name = "DeformConv",
                .signature = "X:F, W:F, offset:F, B?:F, mask?:F -> Y:F",
                .attributes = "kernel_shape?:ints, strides?:ints, dilations?:ints, pads?:ints, "
                              "group:int=1, offset_group:int=1",
                .shape = deformConvShape,
                .expand = expandDeformConv});
  registry.add({.name = "Col2Im",
                .signature = "input:T, image_shape:int64, block_shape:int64! -> output:T",
                .attributes = "strides?:ints, dilations?:ints, pads?:ints",
                .shape = col2ImShape,
                .expand = expandCol2Im});
}

}  // namespace heddle::ops
