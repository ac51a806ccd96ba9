#include "cpu/ops/fft.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "base/error.h"

namespace heddle::cpu {
namespace {

/// Keeps the bytes of the tables and of the work within 32 bits.
constexpr size_t kLongest = size_t{1} << 25;

Complex operator*(Complex a, Complex b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

/// exp(-2πi part / whole)
Complex rootOfUnity(uint64_t part, uint64_t whole) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(part % whole) / static_cast<double>(whole);
  return {std::cos(angle), std::sin(angle)};
}

}  // namespace

Fft::Fft(size_t length) : length_(length), workLength_(length) {
  if (length > kLongest) {
    fail(ErrorCode::LimitExceeded, "a transform of ", length, " points is above the limit of ",
         kLongest);
  }
  if (!std::has_single_bit(length)) workLength_ = std::bit_ceil(2 * length - 1);
  for (size_t k = 0; k < workLength_ / 2; ++k) roots_.push_back(rootOfUnity(k, workLength_));
  if (workLength_ == length) return;

  filter_.resize(workLength_);
  const Complex scale{1 / static_cast<double>(workLength_)};
  for (size_t k = 0; k < length; ++k) {
    chirp_.push_back(rootOfUnity(uint64_t{k} * k, 2 * length));
    filter_[k] = filter_[(workLength_ - k) % workLength_] = chirp_[k].conjugate() * scale;
  }
  radix2(filter_.data());
}

void Fft::transform(Complex* data) const {
  if (chirp_.empty()) return radix2(data);
  for (size_t k = 0; k < length_; ++k) data[k] = data[k] * chirp_[k];
  std::fill(data + length_, data + workLength_, Complex());
  radix2(data);
  // The inverse transform is the forward one between two conjugations.
  for (size_t k = 0; k < workLength_; ++k) data[k] = (data[k] * filter_[k]).conjugate();
  radix2(data);
  for (size_t k = 0; k < length_; ++k) data[k] = data[k].conjugate() * chirp_[k];
}

void Fft::radix2(Complex* data) const {
  const size_t count = workLength_;
  for (size_t index = 1, reversed = 0; index < count; ++index) {
    // Counting up flips a run of low bits, so the reversed counter flips as many high ones.
    reversed ^= count - (count >> (std::countr_zero(index) + 1));
    if (index < reversed) std::swap(data[index], data[reversed]);
  }
  for (size_t half = 1; half < count; half *= 2) {
    const size_t rootStep = count / (2 * half);
    for (Complex* block = data; block < data + count; block += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const Complex even = block[k];
        const Complex odd = block[k + half] * roots_[k * rootStep];
        block[k] = {even.real + odd.real, even.imaginary + odd.imaginary};
        block[k + half] = {even.real - odd.real, even.imaginary - odd.imaginary};
      }
    }
  }
}

}  // namespace heddle::cpu
