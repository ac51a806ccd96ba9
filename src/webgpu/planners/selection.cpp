// TopK, as a merge sort that drops all but the best k of each sorted run. A workgroup sorts a span
// of a line, and each later pass merges several runs into one. Every pass writes values and
// positions as TopK does, so the last one gives the results.
#include <algorithm>
#include <array>
#include <bit>

#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

/// What a workgroup sorts, in 8 KiB.
constexpr int64_t kSortedSlots = 1024;
/// With this many, a vocabulary of 262,144 takes two merges.
constexpr int64_t kMergedRuns = 16;

class TopKPlanner {
 public:
  explicit TopKPlanner(Launch& launch)
      : launch_(launch),
        k_(launch.out().shape()[launch.axis()]),
        stride_(sizeBetween(launch.in(), launch.axis() + 1)),
        lines_(sizeBetween(launch.in(), 0, launch.axis()) * stride_),
        length_(launch.in().shape()[launch.axis()]) {}

  void plan() {
    int64_t span =
        std::min(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length_))), kSortedSlots);
    const int64_t slots = lines_ * ceilDiv(length_, span) * span;
    addPass("top_sort", span).workgroups(ceilDiv(slots, kSortedSlots));
    while (!isDone_) {
      const int64_t candidates = lines_ * length_;
      span = std::min(k_, span) * kMergedRuns;
      addPass("top_merge", span).elements(candidates);
    }
  }

 private:
  /// Adds `RankingParameters`, and leaves the lines as short as the pass makes them.
  Dispatch& addPass(std::string_view shader, int64_t span) {
    const int64_t kept = std::min(k_, span);
    const int64_t before = length_;
    length_ = before / span * kept + std::min(before % span, kept);
    isDone_ = before <= span;
    const std::array<Slot, 2> from = latest_;
    latest_ = {launch_.result(), launch_.result(1)};
    if (!isDone_) {
      latest_ = {launch_.temporary({lines_, length_}, launch_.in().dtype()),
                 launch_.temporary({lines_, length_}, DType::Int64)};
    }
    return launch_.dispatch(shader, {from[0], from[1]}, {latest_[0], latest_[1]})
        .flag("LARGEST", launch_.attributes.flag("largest"))
        .define("SLOTS", text(kSortedSlots, "u"))
        .define("RUNS", text(kMergedRuns, "u"))
        .parameters({lines_, stride_, before, length_, span, kept});
  }

  Launch& launch_;
  int64_t k_;
  int64_t stride_;
  int64_t lines_;
  /// The candidates that each line still has, and their values and positions.
  int64_t length_;
  std::array<Slot, 2> latest_ = {0, Launch::kAbsent};
  bool isDone_ = false;
};

void planTopK(Launch& launch) { TopKPlanner(launch).plan(); }

}  // namespace

std::span<const Shaded> selectionShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "TopK", .plan = planTopK, .hostOperands = "K"},
  };
  return kTable;
}

}  // namespace heddle::webgpu
