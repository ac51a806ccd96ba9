// Picks the next token from a decoder's logits. The options have the meanings and the order of the
// logits processors in Hugging Face's transformers.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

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

class Sampler {
 public:
  /// Fails if an option is out of its range.
  Sampler(SamplingOptions options, int64_t vocabulary);

  /// Whether the token is always that of the model's largest logit.
  bool takesLargest() const;

  /// The logits with the bias and the penalty for `ids`. The caller may change them before pick().
  std::span<float> score(std::span<const float> logits, std::span<const int64_t> ids);
  /// Those again.
  std::span<float> scores() { return scores_; }

  /// Fails if a score is NaN, or all are minus infinity.
  int64_t pick();

 private:
  struct Candidate {
    float weight;
    int32_t id;
    bool operator<(const Candidate& other) const { return weight < other.weight; }
  };

  size_t findLargest() const;
  float lowestOfTopK();
  void keepTopP(double total);

  SamplingOptions options_;
  uint32_t draws_ = 0;
  std::vector<float> scores_;
  std::vector<Candidate> candidates_;
};

}  // namespace generate
}  // namespace heddle
