// NonMaxSuppression.
#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/ops/ordering.h"
#include "cpu/ops/keys.h"

namespace heddle::cpu {
namespace {

/// From two edges in either order, or from a centre and a size.
std::pair<float, float> edgesOf(float a, float b, bool centred) {
  if (centred) return {a - b / 2, a + b / 2};
  return {std::min(a, b), std::max(a, b)};
}

void placeBox(const float* box, bool centred, BoxLanes& lanes, size_t lane) {
  std::tie(lanes.left[lane], lanes.right[lane]) = edgesOf(box[0], box[2], centred);
  std::tie(lanes.top[lane], lanes.bottom[lane]) = edgesOf(box[1], box[3], centred);
}

/// The boxes whose scores are above `tooLow`, which may be NaN, from the best down. Of equal scores
/// the first is the best. `room` holds twice `count` items.
std::span<const Keyed> rankBoxes(const float* scores, size_t count, float tooLow, Keyed* room) {
  size_t found = 0;
  for (size_t i = 0; i < count; ++i) {
    if (scores[i] <= tooLow) i = findAbove(scores, i, count, 1, tooLow);
    if (i < count && !std::isnan(scores[i])) room[found++] = {~keyOf(scores[i]), i};
  }
  sortByKey({room, found}, found, room + count);
  return {room, found};
}

void nonMaxSuppression(const Operands& operands, const Attributes& attributes) {
  const Tensor& scores = operands.in(1);
  const int64_t mostPerClass = operands.has(2) ? operands.in(2).intAt(0) : 0;
  const double mostOverlap = operands.has(3) ? operands.in(3).doubleAt(0) : 0;
  const double tooLow = operands.has(4) ? operands.in(4).doubleAt(0) : std::nan("");
  if (!(mostOverlap >= 0 && mostOverlap <= 1)) {
    fail(ErrorCode::InvalidArgument, "iou_threshold must be from 0 to 1, not ", mostOverlap);
  }
  const bool centred = attributes.flag("center_point_box");
  const size_t classes = scores.sizeBetween(1, 2);
  const size_t count = scores.sizeBetween(2, 3);
  const size_t rows = scores.size() > 0 ? scores.size() / count : 0;

  Ints selected;
  const Storage room(rows > 0 ? checkedProduct({2, count, sizeof(Keyed)}) : 0);
  std::vector<BoxLanes> kept;
  for (size_t row = 0; row < rows; ++row) {
    const size_t image = row / classes;
    kept.clear();
    int64_t keptCount = 0;
    for (const Keyed& candidate :
         rankBoxes(scores.data<float>() + row * count, count, static_cast<float>(tooLow),
                   reinterpret_cast<Keyed*>(room.data()))) {
      if (keptCount >= mostPerClass) break;
      const float* edges = operands.in().data<float>() + (image * count + candidate.position) * 4;
      BoxLanes box;
      placeBox(edges, centred, box, 0);
      if (overlapsAny(box, kept, static_cast<float>(mostOverlap))) continue;
      if (keptCount % 4 == 0) kept.emplace_back();
      placeBox(edges, centred, kept.back(), keptCount++ % 4);
      for (const size_t index : {image, row % classes, candidate.position})
        selected.push_back(static_cast<int64_t>(index));
    }
  }
  operands.setOutput(0, Tensor::fromInts(DType::Int64, {std::ssize(selected) / 3, 3}, selected));
}

}  // namespace

void addNonMaxSuppressionKernels(KernelTable& table) {
  table.add("NonMaxSuppression", allocatingKernel(nonMaxSuppression));
}

}  // namespace heddle::cpu
