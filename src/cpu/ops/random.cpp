// Kernels that draw random numbers: one draw of the generator for each element of the result.

#include "cpu/ops/random.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/ops/philox.h"

namespace heddle::cpu {
namespace {

/// The highest `precision` bits, as a number in [0, 1).
double fractionOf(uint64_t bits, int precision) {
  return static_cast<double>(bits >> (64 - precision)) /
         static_cast<double>(uint64_t{1} << precision);
}

/// A sequence of draws: a key of the generator, and the counter of the first.
struct Stream {
  /// The low half of the counter is left for numbering the draws.
  explicit Stream(uint64_t bits = 0) : key(static_cast<uint32_t>(bits >> 32)), first(bits << 32) {}

  uint64_t operator[](size_t draw) const { return philox(key, first + draw); }

  uint32_t key;
  uint64_t first;
};

/// Counts the runs of nodes that have no stream of their own.
std::atomic<uint64_t>& sharedCounter() {
  static std::atomic<uint64_t> counter = [] {
    std::random_device entropy;
    return uint64_t{entropy()} << 32 | entropy();
  }();
  return counter;
}

class RandomKernel : public TiledKernel {
 protected:
  explicit RandomKernel(const Attributes& attributes) : hasSeed_(attributes.has("seed")) {
    if (hasSeed_) next_ = Stream(std::bit_cast<uint64_t>(attributes.real("seed")));
  }

  /// The random bits for an element of this run's result.
  uint64_t draw(size_t element) const { return stream_[element]; }

 private:
  void beforeTiles(const Operands& operands) final {
    stream_ = hasSeed_ ? next_ : Stream(philox(0, sharedCounter()++));
    next_.first += operands.out().size();
  }

  bool hasSeed_;
  Stream stream_;
  Stream next_;
};

/// The key's words are hashed into a stream, whose draws give two elements each: first the high
/// half, then the low.
class KeyedUniformKernel final : public TiledKernel {
  Work prepare(const Operands& operands) override {
    return {.tiles = (operands.out().size() + 1) / 2, .tileCost = 64};
  }

  void beforeTiles(const Operands& operands) override {
    const Tensor& key = operands.in();
    uint64_t hash = key.size();
    for (size_t i = 0; i < key.size(); ++i)
      hash = philox(static_cast<uint32_t>(key.intAt(i)), hash);
    stream_ = Stream(hash);
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    auto* y = reinterpret_cast<float*>(operands.out().data());
    const size_t size = operands.out().size();
    const auto fraction = [](uint64_t bits) {
      return static_cast<float>(static_cast<int32_t>(bits >> 40)) * 0x1p-24F;
    };
    for (size_t pair = first; pair < last; ++pair) {
      const uint64_t bits = stream_[pair];
      y[2 * pair] = fraction(bits);
      if (2 * pair + 1 < size) y[2 * pair + 1] = fraction(bits << 32);
    }
  }

  Stream stream_;
};

/// Uniform if the node has `low` and `high`, else normal.
class DistributionKernel final : public RandomKernel {
 public:
  explicit DistributionKernel(const Attributes& attributes)
      : RandomKernel(attributes),
        uniform_(attributes.has("low")),
        offset_(attributes.real(uniform_ ? "low" : "mean")),
        scale_(uniform_ ? attributes.real("high") - offset_ : attributes.real("scale")) {}

 private:
  Work prepare(const Operands& operands) override {
    return {.tiles = operands.out().size(), .tileCost = 64};
  }

  /// The bits of a significand. A fraction with more could round up to 1.
  static int precisionOf(DType dtype) {
    if (isHalfFloat(dtype)) return dtype == DType::Float16 ? 11 : 8;
    return dtype == DType::Float32 ? 24 : 53;
  }

  /// The Box-Muller transform.
  static double normalOf(uint64_t bits) {
    return std::sqrt(-2 * std::log(1 - fractionOf(bits, 32))) *
           std::cos(2 * std::numbers::pi * fractionOf(bits << 32, 32));
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const Tensor& y = operands.out();
    const int precision = precisionOf(y.dtype());
    for (size_t i = first; i < last; ++i) {
      const double standard = uniform_ ? fractionOf(draw(i), precision) : normalOf(draw(i));
      storeDouble(y.dtype(), y.data(), i, offset_ + scale_ * standard);
    }
  }

  bool uniform_;
  double offset_;
  double scale_;
};

/// A tile is a row of log-probabilities, whose cumulative distribution each sample searches.
class MultinomialKernel final : public RandomKernel {
 public:
  explicit MultinomialKernel(const Attributes& attributes) : RandomKernel(attributes) {}

 private:
  Work prepare(const Operands& operands) override {
    const int64_t classes = operands.in().dim(1);
    return {.tiles = operands.in().sizeBetween(0, 1),
            .tileCost = 64 * static_cast<uint64_t>(classes + operands.out().dim(1)),
            .scratchBytes = byteCount(DType::Float64, Shape{classes}),
            .callerOnly = true};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& y = operands.out();
    const size_t samples = y.sizeBetween(1, 2);
    const std::span bounds(reinterpret_cast<double*>(scratch), operands.in().sizeBetween(1, 2));
    for (size_t row = first; row < last; ++row) {
      for (size_t i = 0; i < bounds.size(); ++i) {
        bounds[i] = operands.in().doubleAt(row * bounds.size() + i);
      }
      const double peak = std::ranges::max(bounds);
      double total = 0;
      for (double& bound : bounds) bound = total += std::exp(bound - peak);
      if (std::isnan(total)) {
        fail(ErrorCode::InvalidArgument, "row ", row, " has a NaN or no finite maximum");
      }
      for (size_t i = row * samples; i < (row + 1) * samples; ++i) {
        const auto chosen = std::ranges::upper_bound(bounds, total * fractionOf(draw(i), 52));
        storeInt(y.dtype(), y.data(), i, chosen - bounds.begin());
      }
    }
  }
};

}  // namespace

void seedRandomOps(uint64_t seed) { sharedCounter() = philox(1, seed); }

void addRandomKernels(KernelTable& table) {
  for (const char* op :
       {"RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike"}) {
    table.add(op, create<DistributionKernel>);
  }
  table.add("Multinomial", create<MultinomialKernel>);
  table.add("heddle.KeyedUniform", create<KeyedUniformKernel>);
}

}  // namespace heddle::cpu
