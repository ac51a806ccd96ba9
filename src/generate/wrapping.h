// Wraps the files of a decoder in the graphs that a Decoder runs. Those take one sequence, have the
// branch of a merged decoder inlined, and share one symbol among sizes that are equal, so they
// compile to the same plans as a model without such options.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generate/roles.h"

namespace heddle::generate {

/// The first output of a step: float32 [vocabulary].
inline constexpr const char* kLogits = "logits";
/// The last inputs and the last output of a step that picks tokens, as webgpu::pickToken has them.
inline constexpr const char* kPickSettings = "heddle.settings";
inline constexpr const char* kScoreAdjustments = "heddle.adjustments";
inline constexpr const char* kToken = "heddle.token";

/// What a Decoder knows of its model.
struct DecoderLayout {
  /// The inputs of a step that are no state. Those that come from the encoder are its outputs, in
  /// the same order.
  std::vector<DecoderInput> feeds;
  /// The caches that gain a row for each token, and never lose one.
  std::vector<std::string> growing;
  int64_t vocabulary = 0;
  /// How long a sequence the model has positions for.
  int64_t positions = 0;
  /// Whether one run can read several tokens.
  bool readsSeveral = false;
  /// Whether a step also picks the next token.
  bool picksTokens = false;
};

struct DecoderGraphs {
  /// Reads some tokens.
  Graph step;
  std::map<std::string, std::string> state;
  /// The encoder, followed by the nodes of the decoder that compute the cross-attention caches.
  std::optional<Graph> encoder;
  DecoderLayout layout;
};

DecoderGraphs wrapDecoder(const Graph& model, const Graph* encoder, bool isForGpu);

}  // namespace heddle::generate
