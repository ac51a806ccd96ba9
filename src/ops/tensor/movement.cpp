// Operators that copy elements to places that follow from shapes: Transpose, Expand, Tile, Slice,
// Concat, Split and Pad.
#include "graph/op_call.h"
#include "ops/families.h"
#include "ops/tensor/slice_range.h"
#include "ops/tensor/strided_view.h"

namespace heddle::ops {
namespace {

/// The shape of a result as numbers, if it is small enough to have contents.
std::optional<Shape> trackable(const Dims& shape) {
  std::optional<Shape> sizes = toInts(shape);
  if (!sizes) return std::nullopt;
  int64_t count = 1;
  for (const int64_t size : *sizes) {
    if (size > int64_t{kMaxContents}) return std::nullopt;
    count *= size;
    if (count > int64_t{kMaxContents}) return std::nullopt;
  }
  return sizes;
}

/// The shape of the first operand as numbers, if it has contents to pass on.
std::optional<Shape> trackedInput(const ShapeCall& call) {
  return call.contents(0) ? toInts(call.shape()) : std::nullopt;
}

/// Gives a result the contents that a view of the first operand has.
void passContents(ShapeCall& call, const StridedView& view, size_t output = 0) {
  const std::optional<Dims>& source = call.contents(0);
  if (!source) return;
  Dims contents(elementCount(view.shape));
  for (size_t i = 0; i < contents.size(); ++i) contents[i] = (*source)[view.locate(i)];
  call.setContents(std::move(contents), output);
}

void expectLength(const char* name, size_t length, size_t wanted) {
  if (length != wanted) {
    fail(ErrorCode::InvalidArgument, name, " has ", length, " entries, where ", wanted,
         " are needed");
  }
}

/// The axes in an optional parameter, which default to the first `count`.
Ints axesIn(const ShapeCall& call, size_t input, size_t count) {
  return normalizeAxes(call.has(input) ? call.ints(input) : allAxes(count), call.rank());
}

void transposeRule(ShapeCall& call) {
  const Ints permutation = permutationOf(call.attributes, call.rank());
  Dims shape;
  for (const int64_t axis : permutation) shape.push_back(call.dim(0, axis));
  call.setShape(std::move(shape));
  if (const auto input = trackedInput(call)) {
    passContents(call, transposedView(*input, permutation));
  }
}

/// Sets the result of Expand or Tile.
void setRepeated(ShapeCall& call, const Dims& shape,
                 StridedView (*viewOf)(const Shape&, const Shape&)) {
  call.setShape(shape);
  const std::optional<Shape> input = trackedInput(call);
  if (!input) return;
  if (const auto output = trackable(shape)) {
    passContents(call, viewOf(*input, *output));
  }
}

void expandRule(ShapeCall& call) {
  const Dims target = call.dims(1);
  for (const Dim& size : target) call.expectAtLeast(size, 0, "a size in the shape");
  setRepeated(call, call.broadcast(call.shape(), target), broadcastView);
}

void tileRule(ShapeCall& call) {
  const Dims repeats = call.dims(1);
  expectLength("repeats", repeats.size(), call.rank());
  Dims shape = call.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    call.expectAtLeast(repeats[axis], 0, "a number of repeats");
    shape[axis] = shape[axis] * repeats[axis];
  }
  setRepeated(call, shape, tiledView);
}

void sliceRule(ShapeCall& call) {
  const Dims starts = call.dims(1);
  const Dims ends = call.dims(2);
  const Ints axes = axesIn(call, 3, starts.size());
  const Ints steps = call.has(4) ? call.ints(4) : Ints(starts.size(), 1);
  expectLength("ends", ends.size(), starts.size());
  expectLength("axes", axes.size(), starts.size());
  expectLength("steps", steps.size(), starts.size());

  Dims shape = call.shape();
  std::optional<StridedView> view;
  if (const auto input = trackedInput(call)) view = StridedView::whole(*input);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (steps[i] == 0) fail(ErrorCode::InvalidArgument, "the step along axis ", axes[i], " is 0");
    const auto axis = static_cast<size_t>(axes[i]);
    const auto range = sliceRange(shape[axis], starts[i], ends[i], steps[i]);
    shape[axis] = range ? range->count : call.unknown();
    if (view && range && range->first.isConstant() && range->count.isConstant()) {
      view->narrow(axis, range->first.value(), range->count.value(), steps[i]);
    } else {
      view.reset();
    }
  }
  call.setShape(std::move(shape));
  if (view) passContents(call, *view);
}

void joinContents(ShapeCall& call, const Shape& shape, size_t axis) {
  Dims joined(elementCount(shape));
  int64_t start = 0;
  for (size_t input = 0; input < call.inputCount(); ++input) {
    const std::optional<Dims>& part = call.contents(input);
    if (!part) return;
    StridedView place = StridedView::whole(shape);
    place.narrow(axis, start, call.shape(input)[axis].value());
    for (size_t i = 0; i < part->size(); ++i) joined[place.locate(i)] = (*part)[i];
    start += place.shape[axis];
  }
  call.setContents(std::move(joined));
}

/// The size of Concat's result along an axis other than the joined one. As in ONNX Runtime, an
/// operand that adds nothing to the joined axis may have any size there.
Dim sizeOffJoinedAxis(ShapeCall& call, size_t joinedAxis, size_t axis) {
  std::optional<Dim> simplest;
  std::optional<Dim> ofNonEmpty;
  std::optional<Dim> ofComputed;
  bool namedAlike = true;
  bool allEqual = true;
  for (size_t input = 0; input < call.inputCount(); ++input) {
    const Dim& length = call.shape(input)[joinedAxis];
    const Dim& size = call.shape(input)[axis];
    if (length == 0) continue;
    allEqual = allEqual && size == simplest.value_or(size);
    namedAlike = namedAlike && (allEqual || size.asNamed() == simplest->asNamed());
    if (!call.info(input).isInput()) ofComputed = size;
    simplest = call.expectEqual(simplest.value_or(size), size, "the sizes off the joined axis");
    if (length.lowerBound() > 0 && (!ofNonEmpty || size == simplest)) ofNonEmpty = size;
  }
  if (!simplest) return call.shape()[axis];
  if (allEqual || simplest->isConstant()) return *simplest;
  if (ofNonEmpty) return *ofNonEmpty;
  // Where the names agree, the operand that is empty and differs is a cache that was fed.
  return namedAlike && ofComputed ? *ofComputed : call.unknown();
}

void concatRule(ShapeCall& call) {
  const size_t joinedAxis = call.axis();
  Dims shape = call.shape();
  for (size_t input = 1; input < call.inputCount(); ++input) {
    if (!call.has(input)) fail(ErrorCode::InvalidArgument, "operand ", input, " is missing");
    call.expectRank(input, shape.size());
    shape[joinedAxis] = shape[joinedAxis] + call.shape(input)[joinedAxis];
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != joinedAxis) shape[axis] = sizeOffJoinedAxis(call, joinedAxis, axis);
  }
  call.setShape(shape);
  if (!call.contents(0)) return;
  if (const auto output = trackable(shape)) joinContents(call, *output, joinedAxis);
}

Dims splitSizes(ShapeCall& call, const Dim& total) {
  const size_t count = call.outputCount();
  if (call.attributes.has("num_outputs")) {
    const int64_t declared = call.attributes.integer("num_outputs");
    if (declared != static_cast<int64_t>(count)) {
      fail(ErrorCode::InvalidArgument, "num_outputs is ", declared, ", but there are ", count,
           " results");
    }
  }
  if (!call.has(1)) {
    Dims sizes(count, ceilDiv(total, count));
    sizes.back() = total - sizes.back() * (count - 1);
    call.expectAtLeast(sizes.back(), 0, "what is left for the last part");
    return sizes;
  }
  Dims sizes = call.dims(1);
  expectLength("split", sizes.size(), count);
  Dim sum = 0;
  for (const Dim& size : sizes) {
    call.expectAtLeast(size, 0, "the size of a part");
    sum = sum + size;
  }
  call.expectEqual(sum, total, "the sum of the parts and the size of the axis");
  return sizes;
}

void splitRule(ShapeCall& call) {
  const size_t axis = call.axis();
  const Dims sizes = splitSizes(call, call.shape()[axis]);
  for (size_t output = 0; output < sizes.size(); ++output) {
    Dims shape = call.shape();
    shape[axis] = sizes[output];
    call.setShape(std::move(shape), output);
  }

  const std::optional<Shape> input = trackedInput(call);
  if (!input || !toInts(sizes)) return;
  int64_t start = 0;
  for (size_t output = 0; output < sizes.size(); ++output) {
    StridedView part = StridedView::whole(*input);
    part.narrow(axis, start, sizes[output].value());
    passContents(call, part, output);
    start += part.shape[axis];
  }
}

/// Negative pads crop first; the modes that repeat elements draw on what is left.
void padRule(ShapeCall& call) {
  const Dims pads = call.dims(1);
  const Ints axes = axesIn(call, 3, call.rank());
  expectLength("pads", pads.size(), 2 * axes.size());
  const bool constant = call.attributes.string("mode") == "constant";
  if (constant && call.has(2)) {
    call.expectEqual(product(call.shape(2)), 1, "the number of padding values and 1");
  }

  Dims shape = call.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim& before = pads[i];
    const Dim& after = pads[axes.size() + i];
    Dim& size = shape[static_cast<size_t>(axes[i])];
    const Dim padded = size + before + after;
    call.expectAtLeast(padded, 0, "the size of a padded axis");
    if (!constant && padded != 0 && (before.upperBound() > 0 || after.upperBound() > 0)) {
      call.expectAtLeast(size + minimum(before, 0) + minimum(after, 0), minimum(padded, 1),
                         "the number of elements that the padding repeats");
    }
    size = padded;
  }
  call.setShape(std::move(shape));
}

}  // namespace

void addMovementOps(OpRegistry& registry) {
  registry.add({.name = "Transpose",
                .signature = "data:T -> transposed:T",
                .attributes = "perm?:ints",
                .traits = kMovesData,
                .shape = transposeRule});
  registry.add({.name = "Expand",
                .signature = "input:T, shape:index -> output:T",
                .traits = kMovesData,
                .shape = expandRule});
  registry.add({.name = "Tile",
                .signature = "input:T, repeats:index -> output:T",
                .traits = kMovesData,
                .shape = tileRule});
  registry.add(
      {.name = "Slice",
       .signature = "data:T, starts:index, ends:index, axes?:index!, steps?:index! -> output:T",
       .traits = kMovesData,
       .shape = sliceRule});
  registry.add({.name = "Concat",
                .signature = "inputs+:T -> concat_result:T",
                .attributes = "axis:int",
                .traits = kMovesData,
                .shape = concatRule});
  registry.add({.name = "Split",
                .signature = "input:T, split?:index -> outputs+:T",
                .attributes = "axis:int=0, num_outputs?:int",
                .traits = kMovesData,
                .shape = splitRule});
  registry.add({.name = "Pad",
                .signature = "data:T, pads:index, constant_value?:T, axes?:index! -> output:T",
                .attributes = "mode:constant|reflect|edge|wrap=constant",
                .traits = kMovesData,
                .shape = padRule});
}

}  // namespace heddle::ops
