// The discrete Fourier transform of any length, in O(n log n) and float64.
#pragma once

#include <cstddef>
#include <vector>

namespace heddle::cpu {

/// Not std::complex, whose header brings in iostreams and whose product is a library call.
struct Complex {
  Complex conjugate() const { return {real, -imaginary}; }

  double real = 0;
  double imaginary = 0;
};

/// A power of two is transformed by radix-2 steps. Any other length becomes a convolution of such
/// a length, by Bluestein's identity jk = (j² + k² - (k - j)²) / 2.
class Fft {
 public:
  explicit Fft(size_t length = 1);

  size_t length() const { return length_; }
  /// The elements that transform() needs room for; at least length().
  size_t workLength() const { return workLength_; }

  /// The forward transform of the first length() elements, in place.
  void transform(Complex* data) const;

 private:
  /// Transforms workLength() elements.
  void radix2(Complex* data) const;

  size_t length_;
  size_t workLength_;
  /// The first half of the roots of unity of workLength().
  std::vector<Complex> roots_;
  /// exp(-πi k² / length), and the scaled spectrum of its conjugate; empty for a power of two.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

}  // namespace heddle::cpu
