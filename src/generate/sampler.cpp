#include "generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "cpu/ops/philox.h"

namespace heddle::generate {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

void expectOption(bool isValid, const char* name, const char* expected, double value) {
  if (!isValid) fail(ErrorCode::InvalidArgument, name, " must be ", expected, ", not ", value);
}

}  // namespace

void checkId(int64_t id, int64_t vocabulary, const char* what) {
  if (id >= 0 && id < vocabulary) return;
  fail(ErrorCode::InvalidArgument, "the id ", id, " in ", what,
       " is outside the vocabulary: ids are from 0 to ", vocabulary - 1);
}

Sampler::Sampler(SamplingOptions options, int64_t vocabulary) : options_(std::move(options)) {
  const auto& [bias, penalty, temperature, topK, topP, minP, seed] = options_;
  // Each condition is false of NaN.
  expectOption(penalty > 0 && penalty < kInfinity, "repetitionPenalty", "a finite number above 0",
               penalty);
  expectOption(temperature >= 0 && temperature < kInfinity, "temperature",
               "a finite number of 0 or more", temperature);
  expectOption(topK >= 0, "topK", "0 or more", static_cast<double>(topK));
  expectOption(topP >= 0 && topP <= 1, "topP", "from 0 to 1", topP);
  expectOption(minP >= 0 && minP <= 1, "minP", "from 0 to 1", minP);
  for (const auto& [id, added] : bias) {
    checkId(id, vocabulary, "bias");
    expectOption(added < kInfinity, "each bias", "a finite number or -Infinity", added);
  }
}

bool Sampler::takesLargest() const {
  return options_.temperature == 0 && options_.repetitionPenalty == 1 && options_.bias.empty();
}

std::span<float> Sampler::score(std::span<const float> logits, std::span<const int64_t> ids) {
  scores_.assign(logits.begin(), logits.end());
  for (const auto& [id, added] : options_.bias) scores_[id] += static_cast<float>(added);
  if (options_.repetitionPenalty == 1) return scores_;

  // All are read before any is written, so an id that occurs twice is penalised once.
  const auto penalty = static_cast<float>(options_.repetitionPenalty);
  candidates_.clear();
  for (const int64_t id : ids) candidates_.push_back({scores_[id], static_cast<int32_t>(id)});
  for (const auto [score, id] : candidates_)
    scores_[id] = score < 0 ? score * penalty : score / penalty;
  return scores_;
}

size_t Sampler::findLargest() const {
  const float* const scores = scores_.data();
  const size_t count = scores_.size();
  size_t best = 0;
  float largest = -kInfinity;
  for (size_t id = 0; id < count; ++id) {
    if (scores[id] <= largest) continue;
    if (std::isnan(scores[id])) fail(ErrorCode::InvalidArgument, "the logit of id ", id, " is NaN");
    best = id;
    largest = scores[id];
  }
  if (largest == -kInfinity)
    fail(ErrorCode::InvalidArgument, "every logit is -Infinity, so no token can be picked");
  return best;
}

float Sampler::lowestOfTopK() {
  if (options_.topK == 0 || std::cmp_greater_equal(options_.topK, scores_.size()))
    return -kInfinity;
  // A heap of the largest so far. They are negated, which puts the lowest on top.
  candidates_.assign(static_cast<size_t>(options_.topK), {kInfinity, 0});
  float lowest = -kInfinity;
  for (const float score : scores_) {
    if (score <= lowest) continue;
    std::pop_heap(candidates_.begin(), candidates_.end());
    candidates_.back().weight = -score;
    std::push_heap(candidates_.begin(), candidates_.end());
    lowest = -candidates_.front().weight;
  }
  return lowest;
}

void Sampler::keepTopP(double total) {
  // The tokens below this weight cannot add up to what is dropped, so they need no sorting. That is
  // nearly all of them. The likeliest has a weight of 1.
  const double negligible = (1 - options_.topP) * total / static_cast<double>(candidates_.size());
  auto heapEnd = candidates_.begin();
  for (const Candidate candidate : candidates_) {
    if (candidate.weight < negligible && candidate.weight < 1) continue;
    *heapEnd = candidate;
    std::push_heap(candidates_.begin(), ++heapEnd);
  }
  const auto keptEnd = heapEnd;
  double kept = 0;
  do {
    kept += candidates_.front().weight;
    std::pop_heap(candidates_.begin(), heapEnd--);
  } while (heapEnd != candidates_.begin() && kept < options_.topP * total);
  candidates_.erase(keptEnd, candidates_.end());
  candidates_.erase(candidates_.begin(), heapEnd);
}

int64_t Sampler::pick() {
  const size_t best = findLargest();
  const float largest = scores_[best];
  if (options_.temperature == 0 || largest == kInfinity) return static_cast<int64_t>(best);

  const float lowest = lowestOfTopK();
  candidates_.clear();
  double total = 0;
  int32_t id = 0;
  for (const float score : scores_) {
    if (score >= lowest) {
      const float weight = std::exp(static_cast<float>((score - largest) / options_.temperature));
      candidates_.push_back({weight, id});
      total += weight;
    }
    ++id;
  }
  if (options_.topP < 1) keepTopP(total);

  total = 0;
  for (Candidate& candidate : candidates_) {
    if (candidate.weight < options_.minP) candidate.weight = 0;
    total += candidate.weight;
  }
  const uint64_t counter = (options_.seed & ~uint64_t{UINT32_MAX}) | draws_++;
  const uint64_t bits = cpu::philox(static_cast<uint32_t>(options_.seed), counter);
  double rest = static_cast<double>(bits >> 11) * 0x1p-53 * total;
  for (const Candidate candidate : candidates_) {
    rest -= candidate.weight;
    if (rest < 0) return candidate.id;
  }
  return static_cast<int64_t>(best);
}

}  // namespace heddle::generate
