// Operators that read or write at positions that an operand holds: the gathers and the scatters.
// Their kernels check each index, so that a branch that never runs may hold a bad one.
#include "graph/op_call.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

void append(Dims& shape, std::span<const Dim> dims) {
  shape.insert(shape.end(), dims.begin(), dims.end());
}

void gatherContents(ShapeCall& call, size_t axis) {
  const std::optional<Dims>& data = call.contents(0);
  const std::optional<Dims>& picks = call.contents(1);
  if (!data || !picks || data->empty()) return;
  const std::optional<Ints> indices = toInts(*picks);
  if (!indices) return;

  const std::span<const Dim> shape = call.shape();
  const int64_t size = shape[axis].value();
  const int64_t inner = product(shape.subspan(axis + 1)).value();
  Dims contents;
  for (int64_t block = 0; block < std::ssize(*data); block += size * inner) {
    for (const int64_t index : *indices) {
      if (index < -size || index >= size) return;
      const auto first = static_cast<size_t>(block + (index < 0 ? index + size : index) * inner);
      append(contents, std::span(*data).subspan(first, static_cast<size_t>(inner)));
    }
  }
  call.setContents(std::move(contents));
}

void gatherRule(ShapeCall& call) {
  const size_t axis = call.axis();
  const std::span<const Dim> data = call.shape();
  Dims shape;
  append(shape, data.first(axis));
  append(shape, call.shape(1));
  append(shape, data.subspan(axis + 1));
  call.setShape(std::move(shape));
  gatherContents(call, axis);
}

/// The shape of what GatherElements reads and ScatterElements writes.
Dims elementsPicked(ShapeCall& call) {
  const size_t indexedAxis = call.axis();
  call.expectRank(1, call.rank());
  for (size_t axis = 0; axis < call.rank(); ++axis) {
    if (axis == indexedAxis) continue;
    call.expectAtLeast(call.shape()[axis], call.shape(1)[axis], "the data's size along each axis");
  }
  return call.shape(1);
}

/// The shape of what GatherND reads and ScatterND writes.
Dims slicesPicked(ShapeCall& call, int64_t batchRank) {
  call.expectRank(1, 1, kMaxRank);
  const std::span<const Dim> data = call.shape();
  Dims shape = call.shape(1);
  const int64_t depth = OpCall::fixed(shape.back());
  shape.pop_back();
  if (batchRank < 0 || batchRank > std::ssize(shape) || batchRank > std::ssize(data)) {
    fail(ErrorCode::InvalidArgument, "batch_dims ", batchRank, " is out of range");
  }
  if (depth > std::ssize(data) - batchRank) {
    fail(ErrorCode::ShapeMismatch, "an index has ", depth, " coordinates, but the data has only ",
         std::ssize(data) - batchRank, " axes to index");
  }
  for (size_t axis = 0; axis < static_cast<size_t>(batchRank); ++axis) {
    shape[axis] = call.expectEqual(shape[axis], data[axis], "the batch dimensions");
  }
  append(shape, data.subspan(static_cast<size_t>(batchRank + depth)));
  return shape;
}

void scatterRule(ShapeCall& call, const Dims& picked) {
  call.expectSameShape(call.shape(2), picked,
                       "the sizes of the updates and of what the indices pick");
  if (call.dtype() == DType::String && call.attributes.string("reduction") != "none") {
    fail(ErrorCode::InvalidArgument, "strings have no reduction");
  }
  call.setShape(call.shape());
}

void tensorScatterRule(ShapeCall& call) {
  const size_t sequenceAxis = call.axis();
  if (sequenceAxis == 0) fail(ErrorCode::InvalidArgument, "axis 0 is the batch, not a sequence");
  call.expectRank(1, call.rank());
  for (size_t axis = 0; axis < call.rank(); ++axis) {
    const Dim& cache = call.shape()[axis];
    const Dim& update = call.shape(1)[axis];
    if (axis == sequenceAxis) {
      call.expectAtLeast(cache, update, "the length of the cache");
    } else {
      call.expectEqual(cache, update, "the sizes of the cache and of the update");
    }
  }
  if (call.has(2)) {
    call.expectRank(2, 1);
    call.expectEqual(call.dim(2, 0), call.dim(0, 0), "the numbers of write indices and of samples");
  }
  call.setShape(call.shape());
}

void reverseSequenceRule(ShapeCall& call) {
  const int64_t batchAxis = call.attributes.integer("batch_axis");
  const int64_t timeAxis = call.attributes.integer("time_axis");
  if ((batchAxis != 0 && batchAxis != 1) || timeAxis != 1 - batchAxis) {
    fail(ErrorCode::InvalidArgument, "batch_axis and time_axis are ", batchAxis, " and ", timeAxis,
         ", but one must be 0 and the other 1");
  }
  call.expectRank(0, 2, kMaxRank);
  call.expectRank(1, 1);
  call.expectEqual(call.dim(1, 0), call.dim(0, batchAxis),
                   "the numbers of lengths and of sequences");
  call.setShape(call.shape());
}

}  // namespace

void addIndexingOps(OpRegistry& registry) {
  registry.add({.name = "Gather",
                .signature = "data:T, indices:index -> output:T",
                .attributes = "axis:int=0",
                .traits = kMovesData,
                .shape = gatherRule});
  registry.add({.name = "GatherElements",
                .signature = "data:T, indices:index -> output:T",
                .attributes = "axis:int=0",
                .traits = kMovesData,
                .shape = [](ShapeCall& call) { call.setShape(elementsPicked(call)); }});
  registry.add({.name = "GatherND",
                .signature = "data:T, indices:index -> output:T",
                .attributes = "batch_dims:int=0",
                .traits = kMovesData,
                .shape = [](ShapeCall& call) {
                  call.setShape(slicesPicked(call, call.attributes.integer("batch_dims")));
                }});
  registry.add({.name = "ReverseSequence",
                .signature = "input:T, sequence_lens:index -> Y:T",
                .attributes = "batch_axis:int=1, time_axis:int=0",
                .traits = kMovesData,
                .shape = reverseSequenceRule});

  // These two compute when they reduce, so they do not merely move data.
  registry.add({.name = "ScatterElements",
                .signature = "data:T, indices:index, updates:T -> output:T",
                .attributes = "axis:int=0, reduction:none|add|mul|max|min=none",
                .shape = [](ShapeCall& call) { scatterRule(call, elementsPicked(call)); }});
  registry.add({.name = "ScatterND",
                .signature = "data:T, indices:index, updates:T -> output:T",
                .attributes = "reduction:none|add|mul|max|min=none",
                .shape = [](ShapeCall& call) { scatterRule(call, slicesPicked(call, 0)); }});
  registry.add({.name = "TensorScatter",
                .since = 24,
                .signature = "past_cache:T, update:T, write_indices?:index -> present_cache:T",
                .attributes = "axis:int=-2, mode:linear|circular=linear",
                .traits = kMovesData,
                .shape = tensorScatterRule});
}

}  // namespace heddle::ops
