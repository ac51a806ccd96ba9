// NonMaxSuppression.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/common/cpu_kernel.h"
#include "cpu/common/tensor_adaptor.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

struct Interval {
  /// From two edges in either order, or from a centre and a size.
  static Interval of(float a, float b, bool centred) {
    return centred ? Interval{a - b / 2, a + b / 2} : Interval{std::min(a, b), std::max(a, b)};
  }
  float overlap(const Interval& other) const {
    return std::max(0.0F, std::min(high, other.high) - std::max(low, other.low));
  }

  float low;
  float high;
};

struct Box {
  float area() const { return (x.high - x.low) * (y.high - y.low); }
  float intersectionOverUnion(const Box& other) const {
    const float shared = x.overlap(other.x) * y.overlap(other.y);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  Interval x;
  Interval y;
};

void nonMaxSuppression(const Operands& operands, const Attributes& attributes) {
  const auto boxes = adapt<float, 3>(operands.in(0));
  const auto scores = adapt<float, 3>(operands.in(1));
  const int64_t mostPerClass = operands.has(2) ? operands.in(2).intAt(0) : 0;
  const double mostOverlap = operands.has(3) ? operands.in(3).doubleAt(0) : 0;
  const double tooLow = operands.has(4) ? operands.in(4).doubleAt(0) : std::nan("");
  if (!(mostOverlap >= 0 && mostOverlap <= 1)) {
    fail(ErrorCode::InvalidArgument, "iou_threshold must be from 0 to 1, not ", mostOverlap);
  }
  const bool centred = attributes.flag("center_point_box");
  const auto [images, classes, count] = scores.shape();

  Ints selected;
  std::vector<size_t> candidates;
  std::vector<Box> kept;
  for (size_t image = 0; count > 0 && image < images; ++image) {
    for (size_t label = 0; label < classes; ++label) {
      const float* score = &scores(image, label, 0);
      candidates.clear();
      for (size_t i = 0; i < count; ++i) {
        if (!std::isnan(score[i]) && !(score[i] <= tooLow)) candidates.push_back(i);
      }
      // A heap, since most candidates are never reached. Of equal scores the first is the best.
      const auto worse = [&](size_t a, size_t b) {
        return score[a] == score[b] ? a > b : score[a] < score[b];
      };
      std::ranges::make_heap(candidates, worse);
      kept.clear();
      for (; !candidates.empty() && std::ssize(kept) < mostPerClass; candidates.pop_back()) {
        std::ranges::pop_heap(candidates, worse);
        const size_t i = candidates.back();
        const Box box{Interval::of(boxes(image, i, 0), boxes(image, i, 2), centred),
                      Interval::of(boxes(image, i, 1), boxes(image, i, 3), centred)};
        const auto hides = [&](const Box& other) {
          return box.intersectionOverUnion(other) > mostOverlap;
        };
        if (std::ranges::any_of(kept, hides)) continue;
        kept.push_back(box);
        for (const size_t index : {image, label, i})
          selected.push_back(static_cast<int64_t>(index));
      }
    }
  }
  operands.setOutput(0, Tensor::fromInts(DType::Int64, {std::ssize(selected) / 3, 3}, selected));
}

}  // namespace

void addNonMaxSuppressionKernels(KernelTable& table) {
  table.add("NonMaxSuppression", allocatingKernel(nonMaxSuppression));
}

}  // namespace heddle::cpu
