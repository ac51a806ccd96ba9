// The loop that continues a sequence, token by token.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "generate/decoder.h"
#include "generate/sampler.h"

namespace heddle {

struct GenerationOptions {
  int64_t maxTokens = 256;
  /// The loop stops when the sequence ends in one of these.
  std::vector<Ints> stop;
  SamplingOptions sampling;
  /// The encoder's feeds.
  NamedData encode;
};

struct GenerationStats {
  /// The reused tokens are among the prompt's.
  size_t promptTokens = 0;
  size_t reusedTokens = 0;
  size_t newTokens = 0;
  /// The time up to the first token, and that of the others.
  double promptMs = 0;
  double decodeMs = 0;
};

/// It gives the decoder its whole sequence at each step, so several can take turns on one decoder.
class Generation {
 public:
  /// Fails if the prompt or an option is bad. Each step has to be given the same decoder.
  Generation(const Decoder& decoder, Ints prompt, GenerationOptions options = {});

  /// The next token, or nothing once the loop has stopped. It cannot wait for a GPU.
  std::optional<int64_t> next(Decoder& decoder);

  // The same in parts: start(), resume() until it is Done, and pick().

  /// With `showsScores`, the caller may read and change scores() before pick().
  void start(Decoder& decoder, bool showsScores);
  Status resume(Decoder& decoder, TimeSlice& slice);
  /// The logits, after the bias and the repetition penalty.
  std::span<float> scores() { return sampler_.scores(); }
  /// Gives nothing for the token that stops the loop.
  std::optional<int64_t> pick(const Decoder& decoder);

  bool hasStopped() const { return hasStopped_; }
  const GenerationStats& stats() const { return stats_; }

 private:
  /// Adds the time since the last call to the stats.
  void countTime();

  Ints ids_;
  int64_t maxTokens_;
  std::vector<Ints> stop_;
  generate::Sampler sampler_;
  Decoder::Encode encode_;
  bool hasStopped_;
  GenerationStats stats_;

  // The present step.
  /// The token, if a GPU has picked it.
  std::optional<int64_t> picked_;
  double countedUntil_ = 0;
};

}  // namespace heddle
