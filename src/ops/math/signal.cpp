// Fourier transforms, and the windows and filter banks that go with them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

int64_t countOf(OpCall& call, size_t parameter, const char* name, int64_t least) {
  const int64_t count = call.integer(parameter);
  call.expectAtLeast(count, least, name);
  return count;
}

void expectRealOrComplex(ShapeCall& call) {
  const Dim& parts = call.dim(0, -1);
  if (!parts.isConstant()) {
    call.assume(Condition::Kind::Stretches, parts, 2);
    return;
  }
  if (parts.value() != 1 && parts.value() != 2) {
    fail(ErrorCode::ShapeMismatch, "the last dimension must be 1 (real) or 2 (complex), not ",
         parts);
  }
}

void dftShape(ShapeCall& call) {
  call.expectRank(0, 2, kMaxRank);
  expectRealOrComplex(call);
  Dims shape = call.shape();
  const size_t axis = normalizeAxis(call.has(2) ? call.integer(2) : -2, shape.size());
  if (axis + 1 == shape.size()) {
    fail(ErrorCode::InvalidArgument, "the last axis holds real and imaginary parts, not a signal");
  }
  const bool oneSided = call.attributes.flag("onesided");
  const bool toReal = oneSided && call.attributes.flag("inverse");
  Dim length = toReal ? (shape[axis] - 1) * 2 : shape[axis];
  if (call.has(1)) {
    const Dims given = call.dims(1);
    if (given.size() != 1) fail(ErrorCode::ShapeMismatch, "dft_length must be one number");
    length = given[0];
    call.expectAtLeast(length, 1, "dft_length");
  }
  call.expectAtLeast(length, oneSided ? 1 : 0, "the length of a one-sided transform");
  shape[axis] = oneSided && !toReal ? floorDiv(length, 2) + 1 : length;
  shape.back() = toReal ? 1 : 2;
  call.setShape(shape);
}

enum StftOperand : uint8_t { kSignal, kFrameStep, kWindow, kFrameLength };

void stftShape(ShapeCall& call) {
  // PyTorch leaves out the last axis of a real signal.
  call.expectRank(kSignal, 2, 3);
  if (call.rank() == 3) expectRealOrComplex(call);
  const int64_t step = countOf(call, kFrameStep, "frame_step", 1);
  const Dim& samples = call.dim(kSignal, 1);
  Dim length = call.has(kFrameLength) ? countOf(call, kFrameLength, "frame_length", 1) : samples;
  if (call.has(kWindow)) {
    call.expectRank(kWindow, 1);
    if (call.has(kFrameLength)) {
      call.expectEqual(length, call.dim(kWindow, 0), "frame_length and the window's length");
    }
    length = call.dim(kWindow, 0);
  }
  call.expectAtLeast(samples, length, "the signal's length");
  call.setShape({call.dim(kSignal, 0), floorDiv(samples - length, step) + 1,
                 call.attributes.flag("onesided") ? floorDiv(length, 2) + 1 : length, 2});
}

Values expandStft(Expansion& call) {
  const Value signal = call.rank() == 2 ? unsqueeze(call[kSignal], {2}) : call[kSignal];
  const int64_t step = call.integer(kFrameStep);
  const Value length = call[kFrameLength] ? call.builder.ints(call.ints(kFrameLength))
                       : call[kWindow]    ? dimOf(call[kWindow], 0)
                                          : dimOf(signal, 1);
  // There is always a first frame, so that Gather refuses a signal too short for it.
  const Value slack = maximum(dimOf(signal, 1) - length, 0);
  const Value starts = iota(call.builder, slack / step + 1) * step;
  Value frames = gather(signal, unsqueeze(starts, {1}) + iota(call.builder, length), 1);
  if (call[kWindow]) frames = frames * reshape(call[kWindow], {length, 1});
  return {emit("DFT", {frames}, call.attributes.select({"onesided"}))};
}

/// 0, 1, ..., count - 1 in float64.
Value realIota(Builder& builder, int64_t count) {
  return cast(iota(builder, count), DType::Float64);
}

/// The window `constant + first cos(phase) + second cos(2 phase)`, with a phase of 0 at its middle.
OpDef cosineWindow(const char* name, double constant, double first, double second) {
  return {.name = name,
          .signature = "size:index! -> output:@output_datatype",
          .attributes = "periodic:int=1, output_datatype:int=1",
          .traits = kExactDtypes,
          .expand = [=](Expansion& call) -> Values {
            const int64_t size = countOf(call, 0, "size", 0);
            const int64_t period = call.attributes.flag("periodic") ? size : size - 1;
            const double step =
                std::numbers::pi / static_cast<double>(std::max<int64_t>(period, 1));
            const Value phase = (realIota(call.builder, size) * 2 - period) * step;
            const Value window =
                emit("Cos", {phase}) * first + emit("Cos", {phase * 2}) * second + constant;
            return {cast(window, call.attributes.dtype("output_datatype"))};
          }};
}

Values expandMelWeightMatrix(Expansion& call) {
  const int64_t bands = countOf(call, 0, "num_mel_bins", 0);
  const int64_t length = countOf(call, 1, "dft_length", 0);
  const int64_t rate = countOf(call, 2, "sample_rate", 1);
  // The mel scale, less a constant factor that cancels.
  constexpr double kBreakHertz = 700;
  const double low = std::log1p(call.real(3) / kBreakHertz);
  const double high = std::log1p(call.real(4) / kBreakHertz);
  if (!(low >= 0 && low <= high)) {
    fail(ErrorCode::InvalidArgument, "lower_edge_hertz must be from 0 to upper_edge_hertz");
  }
  const int64_t count = checkedAdd(bands, 2);
  const Value mels = realIota(call.builder, count) * (high - low) / count + low;
  const Value edges = floor((exp(mels) - 1) * kBreakHertz * checkedAdd(length, 1) / rate);

  // Each band is a triangle over three neighbouring edges.
  const Value peak = slice(edges, 0, 1, bands + 1);
  const Value rise = maximum(peak - slice(edges, 0, 0, bands), 1);
  const Value fall = maximum(slice(edges, 0, 2, count) - peak, 1);
  const Value bins = unsqueeze(realIota(call.builder, length / 2 + 1), {1});
  const Value weights = maximum(1 - maximum((peak - bins) / rise, (bins - peak) / fall), 0);
  return {cast(weights, call.attributes.dtype("output_datatype"))};
}

}  // namespace

void addSignalOps(OpRegistry& registry) {
  registry.add({.name = "DFT",
                .signature = "input:F, dft_length?:index, axis?:int64! -> output:F",
                .attributes = "inverse:int=0, onesided:int=0",
                .shape = dftShape});
  registry.add(
      {.name = "STFT",
       .signature = "signal:F, frame_step:index!, window?:F, frame_length?:index! -> output:F",
       .attributes = "onesided:int=1",
       .shape = stftShape,
       .expand = expandStft});

  registry.add(cosineWindow("HannWindow", 0.5, 0.5, 0));
  registry.add(cosineWindow("HammingWindow", 25.0 / 46, 21.0 / 46, 0));
  registry.add(cosineWindow("BlackmanWindow", 0.42, 0.5, 0.08));
  registry.add({.name = "MelWeightMatrix",
                .signature = "num_mel_bins:index!, dft_length:index!, sample_rate:index!, "
                             "lower_edge_hertz:F!, upper_edge_hertz:F! -> output:@output_datatype",
                .attributes = "output_datatype:int=1",
                .traits = kExactDtypes,

                .expand = expandMelWeightMatrix});
}

}  // namespace heddle::ops
