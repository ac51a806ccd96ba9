// The logits are cut into parts, one for each workgroup. Each pass joins what the last one found in
// the parts, and then goes over them again. shaders/reductions/pick_token.wgsl describes the
// passes.
#include "webgpu/planners/token_pick.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/expressions.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

/// As in shaders/library/picking.wgsl.
constexpr int64_t kPickThreads = 256;
constexpr int64_t kStateWords = 8;
enum class Pass : uint8_t { Score, Count, Weigh, Sum, Choose };

/// The bytes of a score, each of which takes a pass to find where a filter cuts.
constexpr int64_t kDigits = 4;

void planPick(Launch& launch) {
  constexpr int64_t kLeastStretch = 16;
  const PickSettings& settings = *launch.in(1).data<const PickSettings>();
  const int64_t count = launch.in().dim(0);
  const int64_t stretch = std::max(kLeastStretch, ceilDiv(count, kPickThreads * kPickThreads));
  const int64_t parts = ceilDiv(count, stretch * kPickThreads);
  const auto findings = [&] {
    return launch.temporary({kStateWords + parts * kPickThreads}, DType::Int32);
  };
  const std::array<Slot, 2> alternating{findings(), findings()};
  const Slot scores = launch.temporary({count});
  launch.dispatch("score_tokens", {0, 2}, {alternating[0], scores})
      .parameters({count, stretch, launch.in(2).dim(0)})
      .workgroups(parts);

  size_t passes = 0;
  Pass last = Pass::Score;
  const auto add = [&](Pass pass) {
    const Slot from = alternating[passes % 2];
    const Slot to = pass == Pass::Choose ? launch.result() : alternating[++passes % 2];
    launch.dispatch("pick_token", {from, scores}, {to})
        .parameters({count, stretch, parts, static_cast<int64_t>(std::exchange(last, pass)),
                     static_cast<int64_t>(pass)})
        .parameter({settings.inverseTemperature})
        .parameter({settings.topK})
        .parameter({settings.topP})
        .parameter({settings.minP})
        .parameter({settings.draw})
        .checksIndices()
        .relaysFaults(pass == Pass::Choose)
        .workgroups(pass == Pass::Choose ? 1 : parts);
  };
  if (settings.inverseTemperature >= 0) {
    for (int64_t i = 0; settings.topK > 0 && i < kDigits; ++i) add(Pass::Count);
    for (int64_t i = 0; settings.topP < 1 && i < kDigits; ++i) add(Pass::Weigh);
    add(Pass::Sum);
  }
  add(Pass::Choose);
}

/// The CPU runs this if the logits are past the device's limits.
Values leaveToHost(Expansion& call) { return {full(call.builder, {1}, DType::Int32, -1)}; }

}  // namespace

Value pickToken(Value logits, Value settings, Value adjustments) {
  static const OpRef kOp =
      makeOp({.name = std::string(kPickToken),
              .signature = "logits:float32, settings:float32, adjustments:int32 -> token:int32",
              .shape = [](ShapeCall& call) { call.setShape({1}); },
              .expand = leaveToHost});
  return logits.builder().add(kOp, {logits, settings, adjustments}, {})[0];
}

std::span<const Shaded> tokenShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = kPickToken,
       .plan = planPick,
       .hostOperands = "settings",
       .accepts = readsFloat32},
  };
  return kTable;
}

}  // namespace heddle::webgpu
