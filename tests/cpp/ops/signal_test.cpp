// Fourier transforms, windows and Det.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/harness.h"

namespace heddle::test {
namespace {

Tensor scalar(int64_t value) { return ints({value}).reshaped({}); }

/// The definition, along the first axis of [samples, signals, 2], padded or cut to `length`.
Tensor plainDft(const Tensor& x, int64_t length, bool inverse) {
  const int64_t signals = x.dim(1);
  const auto count = static_cast<double>(length);
  std::vector<double> results;
  for (int64_t at = 0; at < length * signals; ++at) {
    const int64_t k = at / signals;
    double real = 0;
    double imaginary = 0;
    for (int64_t n = 0; n < std::min(length, x.dim(0)); ++n) {
      const double angle =
          (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k * n) / count;
      const size_t index = (n * signals + at % signals) * 2;
      real += x.doubleAt(index) * std::cos(angle) - x.doubleAt(index + 1) * std::sin(angle);
      imaginary += x.doubleAt(index) * std::sin(angle) + x.doubleAt(index + 1) * std::cos(angle);
    }
    for (const double part : {real, imaginary}) results.push_back(inverse ? part / count : part);
  }
  return Tensor::fromDoubles(x.dtype(), {length, signals, 2}, results);
}

TEST_CASE("DFT matches its definition for any length", "[signal]") {
  const Tensor x = randomTensor({50, 3, 2}, 1, DType::Float64);
  for (const int64_t length : {1, 2, 3, 8, 17, 50, 64, 400}) {
    for (const bool inverse : {false, true}) {
      INFO(length);
      expectClose(runOp("DFT", {x, scalar(length), scalar(0)}, {{"inverse", inverse}}),
                  plainDft(x, length, inverse), 1e-11);
    }
  }
}

TEST_CASE("a real signal comes back from its one-sided spectrum", "[signal]") {
  for (const int64_t length : {1, 6, 7}) {
    const Tensor x = randomTensor({2, length, 1}, 1);
    const Tensor spectrum = runOp("DFT", {x}, {{"onesided", 1}});
    CHECK(spectrum.shape() == Shape{2, length / 2 + 1, 2});
    expectClose(runOp("DFT", {spectrum, scalar(length)}, {{"onesided", 1}, {"inverse", 1}}), x);
  }
}

TEST_CASE("STFT takes a real signal without its last axis", "[signal]") {
  expectClose(runOp("STFT", {floats({1, 5}, {1, 2, 3, 5, 8}), scalar(2), floats({2}, {1, 2})}),
              floats({1, 2, 2, 2}, {5, 0, -3, 0, 13, 0, -7, 0}));
}

TEST_CASE("the shortest windows are NumPy's", "[signal]") {
  for (const char* op : {"HannWindow", "HammingWindow", "BlackmanWindow"}) {
    expectClose(runOp(op, {scalar(1)}, {{"periodic", 0}}), floats({1}, {1}));
    CHECK(runOp(op, {scalar(0)}).shape() == Shape{0});
  }
}

TEST_CASE("transforms take empty tensors, and refuse what does not fit", "[signal]") {
  const Tensor x = randomTensor({1, 4, 1}, 1);
  CHECK(runOp("DFT", {floats({0, 4, 1}, {})}).shape() == Shape{0, 4, 2});
  expectClose(runOp("DFT", {floats({1, 0, 1}, {}), scalar(1)}), floats({1, 1, 2}, {0, 0}));
  expectError(ErrorCode::ShapeMismatch, {"DFT", "complex"},
              [] { runOp("DFT", {randomTensor({4, 3}, 1)}); });
  expectError(ErrorCode::ShapeMismatch, {"dft_length"}, [&] { runOp("DFT", {x, scalar(0)}); });
  expectError(ErrorCode::InvalidArgument, {"last axis"},
              [&] { runOp("DFT", {x, {}, scalar(-1)}); });
  expectError(ErrorCode::ShapeMismatch, {"frame_step"}, [&] { runOp("STFT", {x, scalar(0)}); });
  expectError(ErrorCode::ShapeMismatch, {"STFT", "length must be at least 5, not 4"},
              [&] { runOp("STFT", {x, scalar(2), {}, scalar(5)}); });
  expectError(ErrorCode::ShapeMismatch, {"size"}, [] { runOp("HannWindow", {scalar(-1)}); });
}

TEST_CASE("Det pivots, and takes singular and empty matrices", "[signal]") {
  expectClose(runOp("Det", {floats({3, 2, 2}, {0, 2, 3, 1, 0, 1, 0, 2, 0, 1, kNaN, 2})}),
              floats({3}, {-6, 0, kNaN}));
  expectClose(runOp("Det", {floats({2, 0, 0}, {})}), floats({2}, {1, 1}));
  expectError(ErrorCode::ShapeMismatch, {"rows and columns"},
              [] { runOp("Det", {randomTensor({2, 3}, 1)}); });
}

}  // namespace
}  // namespace heddle::test
