// DFT. A tile is one signal.
#include <algorithm>
#include <bit>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/ops/fft.h"

namespace heddle::cpu {
namespace {

class DftKernel final : public TiledKernel {
 public:
  explicit DftKernel(const Attributes& attributes)
      : inverse_(attributes.flag("inverse")), oneSided_(attributes.flag("onesided")) {}

 private:
  Work prepare(const Operands& operands) override {
    const Tensor& input = operands.in();
    const size_t axis = normalizeAxis(operands.has(2) ? operands.in(2).intAt(0) : -2, input.rank());
    inputLength_ = input.sizeBetween(axis, axis + 1);
    outputLength_ = operands.out().sizeBetween(axis, axis + 1);
    inner_ = input.sizeBetween(axis + 1, input.rank() - 1);
    const size_t length = operands.has(1) ? checkedSize(operands.in(1).intAt(0))
                          : inverse_      ? outputLength_
                                          : inputLength_;
    if (length != fft_.length()) fft_ = Fft(length);
    const size_t work = fft_.workLength();
    return {.tiles = input.sizeBetween(0, axis) * inner_,
            .tileCost = uint64_t{8} * work * std::bit_width(work),
            .scratchBytes = work * sizeof(Complex)};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    auto* work = reinterpret_cast<Complex*>(scratch);
    dispatch<float, double>(operands.in().dtype(), [&]<class T>(T) {
      for (size_t signal = first; signal < last; ++signal) {
        load<T>(operands.in(), signal, work);
        fft_.transform(work);
        store<T>(work, signal, operands.out());
      }
    });
  }

  /// The index of a signal's element among all the real or complex numbers of a tensor.
  size_t indexOf(size_t signal, size_t length, size_t k) const {
    return (signal / inner_ * length + k) * inner_ + signal % inner_;
  }

  // The inverse transform is the forward one between two conjugations.
  template <class T>
  void load(const Tensor& input, size_t signal, Complex* work) const {
    const size_t length = fft_.length();
    const auto parts = static_cast<size_t>(input.shape().back());
    const size_t given = inverse_ && oneSided_ ? length / 2 + 1 : length;
    std::fill_n(work, length, Complex());
    for (size_t k = 0; k < std::min(given, inputLength_); ++k) {
      const T* number = input.data<T>() + indexOf(signal, inputLength_, k) * parts;
      const Complex value{number[0], parts == 2 ? number[1] : 0};
      work[k] = inverse_ ? value.conjugate() : value;
    }
    // The spectrum of a real signal mirrors itself.
    for (size_t k = given; k < length; ++k) work[k] = work[length - k].conjugate();
  }

  template <class T>
  void store(const Complex* work, size_t signal, const Tensor& output) const {
    const auto parts = static_cast<size_t>(output.shape().back());
    const double scale = inverse_ ? 1 / static_cast<double>(fft_.length()) : 1;
    for (size_t k = 0; k < outputLength_; ++k) {
      T* number = output.data<T>() + indexOf(signal, outputLength_, k) * parts;
      const Complex value = inverse_ ? work[k].conjugate() : work[k];
      number[0] = static_cast<T>(value.real * scale);
      if (parts == 2) number[1] = static_cast<T>(value.imaginary * scale);
    }
  }

  bool inverse_;
  bool oneSided_;

  Fft fft_;
  size_t inputLength_ = 0;
  size_t outputLength_ = 0;
  /// The signals that interleave, because their axes come after the transformed one.
  size_t inner_ = 1;
};

}  // namespace

void addDftKernels(KernelTable& table) { table.add("DFT", create<DftKernel>); }

}  // namespace heddle::cpu
