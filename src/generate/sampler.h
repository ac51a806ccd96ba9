// Picks the next token from a decoder's logits. The options have the meanings and the order of the
// logits processors in Hugging Face's transformers.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "webgpu/planners/token_pick.h"

namespace heddle {

struct SamplingOptions {
  /// Numbers that are added to the logits of some ids. Minus infinity forbids a token.
  std::vector<std::pair<int64_t, double>> bias;
  /// Divides the positive logits of the ids in the sequence, and multiplies their negative ones.
  double repetitionPenalty = 1;
  /// Divides the logits. At 0 the largest wins, and the options below have no effect.
  double temperature = 0;
  /// Keeps the tokens with the largest logits, and any that tie with the last. 0 keeps all.
  int64_t topK = 0;
  /// Keeps the fewest likely tokens that have this much probability together.
  double topP = 1;
  /// Keeps the tokens that are at least this likely, relative to the likeliest.
  double minP = 0;
  uint64_t seed = 0;
};

namespace generate {

/// Fails unless the id is in the vocabulary. `what` says where it came from.
void checkId(int64_t id, int64_t vocabulary, const char* what);

/// What a GPU needs to pick one token.
struct PickRequest {
  webgpu::PickSettings settings;
  std::vector<webgpu::ScoreAdjustment> adjustments;
};

class Sampler {
 public:
  /// Fails if an option is out of its range.
  Sampler(SamplingOptions options, int64_t vocabulary);

  /// Adds an id to the sequence, for the repetition penalty.
  void append(int64_t id);

  /// Has a GPU pick the token that score() and pick() would.
  PickRequest request() const;

  /// Applies the bias and the penalty to the logits.
  void score(std::span<const float> logits);
  /// The result, which the caller may change before pick().
  std::span<float> scores() { return scores_; }

  /// Fails if a score is NaN, or all are minus infinity.
  int64_t pick();

 private:
  struct Candidate {
    float weight;
    int32_t id;
    /// Of two that weigh the same, topP keeps the lower id.
    bool operator<(const Candidate& other) const {
      return weight != other.weight ? weight < other.weight : id > other.id;
    }
  };

  webgpu::ScoreAdjustment& adjustmentOf(int64_t id);
  /// A number from 0 up to 1, which depends only on the seed and on the length of the sequence.
  double draw() const;
  size_t findLargest() const;
  float lowestOfTopK();
  Candidate lastOfTopP(double total);

  SamplingOptions options_;
  uint32_t length_ = 0;
  /// Sorted by id.
  std::vector<webgpu::ScoreAdjustment> adjustments_;
  std::vector<float> scores_;
  std::vector<Candidate> candidates_;
  std::vector<Candidate> heap_;
};

}  // namespace generate
}  // namespace heddle
