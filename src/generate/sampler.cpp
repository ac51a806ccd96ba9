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
    adjustmentOf(id).bias += static_cast<float>(added);
  }
  if (topK >= vocabulary) options_.topK = 0;
}

webgpu::ScoreAdjustment& Sampler::adjustmentOf(int64_t id) {
  const auto found = std::ranges::lower_bound(adjustments_, id, {}, &webgpu::ScoreAdjustment::id);
  if (found != adjustments_.end() && found->id == id) return *found;
  return *adjustments_.insert(found, {static_cast<int32_t>(id)});
}

void Sampler::append(int64_t id) {
  if (options_.repetitionPenalty != 1)
    adjustmentOf(id).penalty = static_cast<float>(options_.repetitionPenalty);
  ++length_;
}

double Sampler::draw() const {
  const uint64_t counter = (options_.seed & ~uint64_t{UINT32_MAX}) | length_;
  const uint64_t bits = cpu::philox(static_cast<uint32_t>(options_.seed), counter);
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

PickRequest Sampler::request() const {
  if (options_.temperature == 0) return {{}, adjustments_};
  constexpr double kLargest = std::numeric_limits<float>::max();
  return {{.inverseTemperature = static_cast<float>(std::min(1 / options_.temperature, kLargest)),
           .topK = static_cast<float>(options_.topK),
           .topP = static_cast<float>(options_.topP),
           .minP = static_cast<float>(options_.minP),
           .draw = static_cast<float>(draw())},
          adjustments_};
}

void Sampler::score(std::span<const float> logits) {
  scores_.assign(logits.begin(), logits.end());
  for (const auto [id, bias, penalty] : adjustments_) {
    const float biased = scores_[id] + bias;
    scores_[id] = biased < 0 ? biased * penalty : biased / penalty;
  }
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
  if (options_.topK == 0) return -kInfinity;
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

Sampler::Candidate Sampler::lastOfTopP(double total) {
  // The tokens below this weight cannot add up to what is dropped, so they need no sorting. That is
  // nearly all of them. The likeliest has a weight of 1.
  const double negligible = (1 - options_.topP) * total / static_cast<double>(candidates_.size());
  heap_.clear();
  for (const Candidate candidate : candidates_) {
    if (candidate.weight < negligible && candidate.weight < 1) continue;
    heap_.push_back(candidate);
    std::push_heap(heap_.begin(), heap_.end());
  }
  auto heapEnd = heap_.end();
  double kept = 0;
  do {
    kept += heap_.front().weight;
    std::pop_heap(heap_.begin(), heapEnd--);
  } while (heapEnd != heap_.begin() && kept < options_.topP * total);
  return *heapEnd;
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
  const Candidate last = options_.topP < 1 ? lastOfTopP(total) : Candidate{0, 0};

  total = 0;
  for (Candidate& candidate : candidates_) {
    if (candidate < last || candidate.weight < options_.minP) candidate.weight = 0;
    total += candidate.weight;
  }
  double rest = draw() * total;
  for (const Candidate candidate : candidates_) {
    rest -= candidate.weight;
    if (rest < 0) return candidate.id;
  }
  return static_cast<int64_t>(best);
}

}  // namespace heddle::generate
