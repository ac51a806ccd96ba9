#include "generate/generation.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/finally.h"

namespace heddle {
namespace {

double millisecondsNow() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}

}  // namespace

Generation::Generation(const Decoder& decoder, Ints prompt, GenerationOptions options)
    : ids_(std::move(prompt)),
      maxTokens_(options.maxTokens),
      stop_(std::move(options.stop)),
      sampler_(std::move(options.sampling), decoder.vocabulary()),
      hasStopped_(maxTokens_ == 0),
      stats_{.promptTokens = ids_.size()} {
  decoder.check(ids_, options.encode);
  if (maxTokens_ < 0)
    fail(ErrorCode::InvalidArgument, "maxTokens must be 0 or more, not ", maxTokens_);
  for (const Ints& ending : stop_) {
    if (ending.empty()) fail(ErrorCode::InvalidArgument, "each of stop must have at least one id");
    for (const int64_t id : ending) generate::checkId(id, decoder.vocabulary(), "stop");
  }
  for (const int64_t id : ids_) sampler_.append(id);
  // The decoder keeps the feeds to compare them with later ones, so nobody else may change them.
  for (auto& [name, feed] : options.encode) {
    if (!feed.isTensor()) continue;
    if (!feed.tensor.fetch()) failToWait();
    feed.tensor = feed.tensor.clone();
  }
  encode_ = std::make_shared<const NamedData>(std::move(options.encode));
}

std::optional<int64_t> Generation::next(Decoder& decoder) {
  if (hasStopped_) return std::nullopt;
  const Finally end([&] { decoder.abandon(); });
  start(decoder, false);
  TimeSlice endless;
  if (resume(decoder, endless) != Status::Done) failToWait();
  return pick(decoder);
}

void Generation::start(Decoder& decoder, bool showsScores) {
  countedUntil_ = millisecondsNow();
  decoder.start(ids_, encode_, showsScores ? nullptr : &sampler_);
  if (stats_.newTokens == 0) stats_.reusedTokens = decoder.reused();
}

Status Generation::resume(Decoder& decoder, TimeSlice& slice) {
  const Status status = decoder.resume(slice);
  if (status == Status::Done) {
    picked_ = decoder.picked();
    if (!picked_) sampler_.score(decoder.logits().elements<const float>());
  }
  countTime();
  return status;
}

std::optional<int64_t> Generation::pick(const Decoder& decoder) {
  // After a failure, too, there is no next token.
  hasStopped_ = true;
  // What the caller has done with the scores is not counted.
  countedUntil_ = millisecondsNow();
  const int64_t token = picked_ ? *picked_ : sampler_.pick();
  countTime();
  ids_.push_back(token);
  sampler_.append(token);
  for (const Ints& ending : stop_) {
    if (ending.size() <= ids_.size() && std::equal(ending.rbegin(), ending.rend(), ids_.rbegin()))
      return std::nullopt;
  }
  decoder.checkLength(ids_.size());
  hasStopped_ = std::cmp_equal(++stats_.newTokens, maxTokens_);
  return token;
}

void Generation::countTime() {
  const double since = std::exchange(countedUntil_, millisecondsNow());
  (stats_.newTokens == 0 ? stats_.promptMs : stats_.decodeMs) += countedUntil_ - since;
}

}  // namespace heddle
