// Picks a decoder's next token on the GPU, so that its logits need not be read back. The settings
// mean what SamplingOptions do, and generate/sampler.h picks the same token from the same draw.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/builder.h"

namespace heddle::webgpu {

inline constexpr std::string_view kPickToken = "heddle.PickToken";

/// The most logits that the shaders can add up.
inline constexpr int64_t kLargestVocabulary = int64_t{1} << 23;

/// As an operand, this is a vector of float32. The default takes the largest score.
struct PickSettings {
  /// Negative for a temperature of 0.
  float inverseTemperature = -1;
  /// 0 keeps all.
  float topK = 0;
  float topP = 1;
  float minP = 0;
  /// A random number from 0 to 1.
  float draw = 0;
};

/// What turns one logit into its score. As an operand, these are rows of int32, sorted by id.
struct ScoreAdjustment {
  int32_t id = 0;
  float bias = 0;
  float penalty = 1;
};

/// The token as int32 [1], from a vector of float32 logits. It is -1 if the host has to look at the
/// logits itself, as it does when a score is NaN or all are minus infinity. After a bad index
/// it is kRelayedFault, and the run fails.
Value pickToken(Value logits, Value settings, Value adjustments);

}  // namespace heddle::webgpu
