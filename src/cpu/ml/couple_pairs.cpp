// heddle.CouplePairs: the classes' probabilities from those of each pair of classes, by the second
// method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise
// coupling" (2004). It minimises pᵀQp over probabilities p, one coordinate at a time. It stops
// where libsvm does, well short of the minimum, since that is what the model was trained with.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

/// Fills Q from the probability, for each pair i < j in turn, that it is class i.
void fillObjective(const float* pairs, size_t classes, std::vector<double>& q) {
  constexpr double kLeast = 1e-7;
  q.assign(classes * classes, 0);
  for (size_t i = 0; i < classes; ++i) {
    for (size_t j = i + 1; j < classes; ++j) {
      const double first = std::clamp<double>(*pairs++, kLeast, 1 - kLeast);
      const double second = 1 - first;
      q[i * classes + i] += second * second;
      q[j * classes + j] += first * first;
      q[i * classes + j] = q[j * classes + i] = -first * second;
    }
  }
}

/// Sets `slope` to Qp - pᵀQp, which is zero at the minimum.
void findSlope(const std::vector<double>& q, const std::vector<double>& p,
               std::vector<double>& slope) {
  double objective = 0;
  for (size_t i = 0; i < p.size(); ++i) {
    slope[i] = 0;
    for (size_t j = 0; j < p.size(); ++j) slope[i] += q[i * p.size() + j] * p[j];
    objective += p[i] * slope[i];
  }
  for (double& each : slope) each -= objective;
}

void couplePairs(const Operands& operands, const Attributes& /*attributes*/) {
  constexpr int kMostSweeps = 100;
  const auto classes = static_cast<size_t>(operands.out().dim(1));
  const double share = 1 / static_cast<double>(classes);
  const auto isSteep = [=](double each) { return std::abs(each) >= 0.005 * share; };
  const float* pairs = operands.in().data<float>();
  float* out = operands.out().data<float>();
  std::vector<double> q;
  std::vector<double> p;
  std::vector<double> slope(classes);
  for (int64_t row = 0; row < operands.in().dim(0); ++row, pairs += operands.in().dim(1)) {
    fillObjective(pairs, classes, q);
    p.assign(classes, share);
    findSlope(q, p, slope);
    for (int sweep = 0; sweep < kMostSweeps && std::ranges::any_of(slope, isSteep); ++sweep) {
      for (size_t i = 0; i < classes; ++i) {
        const double change = -slope[i] / q[i * classes + i];
        p[i] += change;
        for (double& each : p) each /= 1 + change;
        findSlope(q, p, slope);
      }
    }
    for (const double each : p) *out++ = static_cast<float>(each);
  }
}

}  // namespace

void addCouplingKernels(KernelTable& table) {
  table.add("heddle.CouplePairs", plainKernel(couplePairs));
}

}  // namespace heddle::cpu
