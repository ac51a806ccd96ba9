#include "quantize/moments.h"

#include <algorithm>
#include <cmath>

#include "cpu/matmul/packing.h"
#include "cpu/micro/gemm.h"
#include "cpu/threads/tiles.h"

namespace heddle::quantizing {
namespace {

/// H is updated and factored in bands of this many rows.
constexpr size_t kBand = 32;
/// So many rows, by so many of their columns, stay in the second-level cache.
constexpr size_t kRowsAtOnce = 256;
constexpr size_t kColumnsAtOnce = 192;
/// Leaves room in float32 for the products of these sums and of weights.
constexpr float kLargestSum = 1e30F;

Tensor zeroMatrix(size_t rows, size_t columns) {
  return Tensor::zeros(DType::Float32, {static_cast<int64_t>(rows), static_cast<int64_t>(columns)});
}

}  // namespace

Moments::Moments(size_t depth, bool withProducts)
    : depth_(depth), withProducts_(withProducts), diagonal_(zeroMatrix(1, depth)) {}

void Moments::add(const Tensor& rows) {
  if (withProducts_ && !products_) products_ = zeroMatrix(depth_, depth_);
  const size_t count = rows.size() / depth_;
  const float* x = rows.data<float>();
  auto* squares = diagonal_.data<float>();
  for (size_t row = 0; row < count; ++row) {
    for (size_t i = 0; i < depth_; ++i, ++x) squares[i] += *x * *x;
  }
  for (size_t row = 0; row < count && withProducts_; row += kRowsAtOnce)
    addProducts(rows.data<float>() + row * depth_, std::min(kRowsAtOnce, count - row), 0, 1);
  rowCount_ += static_cast<double>(count);
}

bool Moments::isInformative() const {
  float total = 0;
  for (const float sum : diagonal_.elements<float>()) total += sum;
  return total > 0 && total < kLargestSum;
}

/// Adds sign * xx' for each row x to the upper triangle, from row and column `first` on.
void Moments::addProducts(const float* rows, size_t count, size_t first, float sign) {
  const size_t size = depth_ - first;
  if (size == 0) return;
  const Tensor packed = zeroMatrix(count, cpu::panelsFor(size) * cpu::kPanelWidth);
  auto* panels = packed.data<float>();
  cpu::packPanels({rows + first, depth_}, count, size, panels);
  float* corner = products_.data<float>() + first * (depth_ + 1);

  const auto addBands = [&](size_t band, size_t end, std::byte* scratch) {
    auto* left = reinterpret_cast<float*>(scratch);
    float* before = left + kBand * count;
    for (size_t top = band * kBand; top < end * kBand; top += kBand) {
      const size_t height = std::min(kBand, size - top);
      cpu::copyMatrix({rows + first + top, 1, depth_}, height, count, left, count);
      for (size_t i = 0; i < height * count; ++i) left[i] *= sign;
      for (size_t column = top; column < size; column += kColumnsAtOnce) {
        const size_t width = std::min(kColumnsAtOnce, size - column);
        float* sums = corner + top * depth_ + column;
        cpu::copyMatrix({sums, depth_}, height, width, before, width);
        cpu::gemm(height, count, left, count,
                  {panels + column * count, count * cpu::kPanelWidth, width},
                  {sums, depth_, nullptr, before, width});
      }
    }
  };
  cpu::shareTiles({(size + kBand - 1) / kBand, uint64_t{kBand} * count * size / 2 + 1,
                   kBand * (count + kColumnsAtOnce) * sizeof(float)},
                  addBands);
}

/// Raises the diagonal, which keeps rounding from relying on correlations that are chance. That
/// needs more where rows are few. Each element is raised by a share of itself and of a typical one.
/// A share of their mean would drown the rest where one channel is thousands of times larger.
void Moments::damp() {
  double logarithms = 0;
  double count = 0;
  for (const float sum : diagonal_.elements<float>()) {
    if (sum <= 0) continue;
    logarithms += std::log(double{sum});
    ++count;
  }
  const double typical = std::exp(logarithms / count);
  const double share = std::min(0.01 + 0.1 * static_cast<double>(depth_) / rowCount_, 1.0);
  for (size_t i = 0; i < depth_; ++i) {
    float& sum = products_.data<float>()[i * (depth_ + 1)];
    sum += static_cast<float>(share * (sum + typical));
  }
}

/// A band of Cholesky's factorisation.
bool Moments::factorNext() {
  if (factored_ == depth_) return false;
  if (factored_ == 0) damp();
  const size_t top = factored_;
  factored_ = std::min(top + kBand, depth_);
  const auto rowAt = [&](size_t i) { return products_.data<float>() + i * depth_; };
  const auto divideRow = [&](size_t i, float divisor) {
    float* row = rowAt(i);
    for (size_t j = i; j < depth_; ++j) row[j] /= divisor;
  };
  for (size_t i = top; i < factored_; ++i) {
    float* row = rowAt(i);
    for (size_t earlier = top; earlier < i; ++earlier) {
      const float* above = rowAt(earlier);
      for (size_t j = i; j < depth_; ++j) row[j] -= above[i] * above[j];
    }
    diagonal_.data<float>()[i] = row[i];
    divideRow(i, std::sqrt(row[i]));
  }
  addProducts(rowAt(top), factored_ - top, factored_, -1);
  for (size_t i = top; i < factored_; ++i) divideRow(i, rowAt(i)[i]);
  return true;
}

}  // namespace heddle::quantizing
