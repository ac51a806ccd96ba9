// The algorithm evaluates polynomials at 14 roots, and interpolates. With real roots alone, that
// many would magnify rounding errors a hundredfold. So four roots are complex, and lie on the unit
// circle. They cost six real multiplications, since for the cube roots of unity ω,
//
//   a b = 4/3 Σ ω Re(ω a) Re(ω b).
//
// The roots come in opposite pairs, whose points are the sum and the difference of an even and an
// odd part. They are chosen for the least error, which is about that of Winograd's F(4×4, 3×3).
#include "cpu/micro/conv/toom_cook.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "cpu/micro/finish.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;

/// With some standard libraries, Clang cannot multiply std::complex while it compiles.
struct Complex {
  constexpr Complex operator-(Complex z) const { return {real - z.real, imaginary - z.imaginary}; }
  constexpr Complex operator*(Complex z) const {
    return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
  }
  constexpr Complex operator/(Complex z) const {
    const double norm = z.real * z.real + z.imaginary * z.imaginary;
    return *this * Complex{z.real / norm, -z.imaginary / norm};
  }
  bool operator==(const Complex&) const = default;

  double real = 0;
  double imaginary = 0;
};

constexpr size_t kPairs = kToomCookPoints / 2;
constexpr size_t kRealPairs = 5;

/// One root of each opposite pair. The last is the conjugate of the one before, and has no points.
constexpr std::array<Complex, kToomCookPatch / 2> kRoots{
    {{1}, {1.47}, {1 / 1.47}, {3.77}, {1 / 3.77}, {0.364, 0.931}, {0.364, -0.931}}};

/// What each element of a patch, a filter or a run has to do with the first point of each pair.
/// For the second point, the odd elements change their sign.
using Shares = std::array<std::array<float, kPairs>, kToomCookPatch>;
using Polynomial = std::array<Complex, kToomCookPatch>;

consteval Polynomial powersOf(Complex root) {
  Polynomial powers{Complex{1}};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * root;
  return powers;
}

/// The polynomial that is 1 at `root` and 0 at all the other roots.
consteval Polynomial lagrangeBasis(Complex root) {
  Polynomial basis{Complex{1}};
  for (const Complex pair : kRoots) {
    for (const Complex other : {pair, Complex{} - pair}) {
      if (other == root) continue;
      for (size_t i = basis.size(); i-- > 0;) {
        basis[i] = ((i > 0 ? basis[i - 1] : Complex{}) - basis[i] * other) / (root - other);
      }
    }
  }
  return basis;
}

consteval Shares sharesOf(bool ofPatch) {
  constexpr Complex kCubeRoot{-0.5, std::numbers::sqrt3 / 2};
  Shares shares{};
  Complex factor{1};
  for (size_t pair = 0; pair < kPairs; ++pair) {
    // Twice 4/3, because the conjugate root adds as much again.
    if (pair == kRealPairs && ofPatch) factor = {8.0 / 3};
    if (pair > kRealPairs) factor = factor * kCubeRoot;
    const Complex root = kRoots[std::min(pair, kRealPairs)];
    const Polynomial terms = ofPatch ? lagrangeBasis(root) : powersOf(root);
    for (size_t i = 0; i < terms.size(); ++i) {
      shares[i][pair] = static_cast<float>((factor * terms[i]).real);
    }
  }
  return shares;
}

constexpr Shares kPatchShares = sharesOf(true);
constexpr Shares kPowers = sharesOf(false);

/// Transforms to one quartet. `shares` is the first row of Shares, from that quartet's pairs on.
[[gnu::noinline]] void spread(std::span<const float* const> sources, const float* shares,
                              ToomCookPoints to) {
  constexpr size_t kVectors = kToomCookBundle / kLanes;
  using Part = std::array<F32x4, kToomCookQuartet / 2 * kVectors>;
  for (size_t next = 0; next < to.count; next += kToomCookBundle) {
    // The last bundle steps back to overlap the one before, so there is no tail.
    const size_t at = std::min(next, to.count - kToomCookBundle);
    const auto add = [&](Part& part, size_t source) {
#pragma unroll
      for (size_t i = 0; i < part.size(); ++i) {
        part[i] =
            simd::multiplyAdd(simd::splat(shares[source * kPairs + i / kVectors]),
                              simd::load(sources[source] + at + i % kVectors * kLanes), part[i]);
      }
    };
    Part even{};
    Part odd{};
#pragma nounroll
    for (size_t source = 0; source < sources.size(); source += 2) {
      add(even, source);
      if (source + 1 == sources.size()) break;
      add(odd, source + 1);
    }
#pragma unroll
    for (size_t i = 0; i < even.size(); ++i) {
      float* first = to.data + i / kVectors * 2 * to.stride + at + i % kVectors * kLanes;
      simd::store(first, even[i] + odd[i]);
      simd::store(first + to.stride, even[i] - odd[i]);
    }
  }
}

}  // namespace

void toomCookInput(const float* const* pixels, ToomCookPoints to) {
  for (size_t point = 0; point < kToomCookPoints; point += kToomCookQuartet) {
    spread({pixels, kToomCookPatch}, &kPatchShares[0][point / 2], to);
    to.data += kToomCookQuartet * to.stride;
  }
}

void toomCookWeights(std::span<const float* const> taps, size_t point, ToomCookPoints to) {
  spread(taps, &kPowers[0][point / 2], to);
}

bool toomCookOutput(ToomCookPoints from, size_t outputs, const Destination& destination) {
  constexpr size_t kVectors = kToomCookBand / kLanes;
  // A copy, which the compiler knows that no store changes.
  const Destination to = destination;
  // Each pair becomes what it gives to the even outputs, and to the odd ones.
#pragma nounroll
  for (size_t pair = 0; pair < kPairs; ++pair) {
    float* first = from.data + 2 * pair * from.stride;
#pragma unroll
    for (size_t i = 0; i < kToomCookBand; i += kLanes) {
      const F32x4 a = simd::load(first + i);
      const F32x4 b = simd::load(first + from.stride + i);
      simd::store(first + i, a + b);
      simd::store(first + from.stride + i, a - b);
    }
  }

  F32x4 total{};
  for (size_t output = 0; output < outputs; ++output) {
    std::array<F32x4, kVectors> sums{};
    const float* part = from.data + output % 2 * from.stride;
#pragma nounroll
    for (size_t pair = 0; pair < kPairs; ++pair, part += 2 * from.stride) {
#pragma unroll
      for (size_t i = 0; i < kVectors; ++i) {
        sums[i] = simd::multiplyAdd(simd::splat(kPowers[output][pair]),
                                    simd::load(part + i * kLanes), sums[i]);
      }
    }
    const Destination row = to.from(output, 0);
    if (from.count < kToomCookBand) {
      std::array<float, kToomCookBand> edge;
      simd::store(edge.data(), sums);
#pragma nounroll
      for (size_t i = 0; i < from.count; i += kLanes) total += simd::load(&edge[i]);
      simd::finishRow(edge.data(), from.count, row);
      continue;
    }
    total +=
        ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
    simd::finishVectors(sums, row);
  }
  return std::isfinite(simd::sumOfLanes(total));
}

}  // namespace heddle::cpu
