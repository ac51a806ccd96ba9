#include "cpu/ops/interpolation.h"

#include <algorithm>
#include <cmath>

#include "base/element.h"

namespace heddle::cpu {

double linearWeight(double distance) { return std::max(0.0, 1 - std::abs(distance)); }

double cubicWeight(double distance, double a) {
  const double x = std::abs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

void TapTable::add(size_t position, double weight) {
  if (weight == 0) return;
  if (taps_.size() > starts_.back() && taps_.back().position == position) {
    taps_.back().weight += weight;
  } else {
    taps_.push_back({position, weight});
  }
}

void TapTable::addProduct(std::span<const std::vector<Tap>> axes, std::span<const int64_t> lengths,
                          Tap outer) {
  for (const Tap& tap : axes[0]) {
    const Tap both{outer.position * static_cast<size_t>(lengths[0]) + tap.position,
                   outer.weight * tap.weight};
    if (axes.size() == 1) {
      add(both.position, both.weight);
    } else {
      addProduct(axes.subspan(1), lengths.subspan(1), both);
    }
  }
}

void TapTable::clear() {
  taps_.clear();
  starts_.resize(1);
}

void resample(const Resampling& job, DType from, const void* input, DType to, void* output) {
  if (from == DType::Float32 && to == DType::Float32) {
    return resampleFloats(job, static_cast<const float*>(input), static_cast<float*>(output));
  }
  for (size_t outer = 0; outer < job.outer; ++outer) {
    for (size_t sample = 0; sample < job.samples; ++sample) {
      const std::span taps(job.taps + job.starts[sample], job.taps + job.starts[sample + 1]);
      for (size_t i = 0; i < job.inner; ++i) {
        double sum = taps.empty() ? job.fill : 0;
        for (const Tap& tap : taps) {
          const size_t at = outer * job.inputStride + (tap.position - job.origin) * job.inner + i;
          sum += tap.weight * loadDouble(from, input, at);
        }
        storeDouble(to, output, outer * job.outputStride + sample * job.inner + i, sum);
      }
    }
  }
}

}  // namespace heddle::cpu
