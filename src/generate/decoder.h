// A language model that gives the logits of the token after a sequence. It keeps what it has read,
// and reads only the part of each new sequence that differs. generate/generation.h draws tokens.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "api/session.h"
#include "generate/sampler.h"
#include "generate/wrapping.h"

namespace heddle {

struct DecoderOptions {
  /// How to compile. The decoder sets `state` itself.
  SessionOptions session;
  /// The longest sequence. The model's positions may allow less.
  int64_t maxLength = INT64_MAX;
};

class Decoder {
 public:
  /// An encoder's feeds. They never change, so that the same pointer proves them the same.
  using Encode = std::shared_ptr<const NamedData>;

  /// Consumes the graphs, and keeps only their packed weights.
  static Decoder create(Graph model, std::optional<Graph> encoder = {},
                        const DecoderOptions& options = {});
  /// The same as a job, for a caller that must not block.
  static JobPtr<Decoder> startCreating(Graph model, std::optional<Graph> encoder,
                                       const DecoderOptions& options);

  int64_t vocabulary() const { return layout_.vocabulary; }
  /// Fails with `limit-exceeded` if a sequence cannot be this long.
  void checkLength(size_t length) const;
  /// Fails unless the decoder can read this sequence, with these feeds or none for an encoder.
  void check(std::span<const int64_t> ids, const NamedData& encode) const;

  /// Begins to read a sequence that has passed check(), abandoning any other. With a
  /// `sampler`, a GPU may pick the next token in its place, and then keeps the logits.
  void start(const Ints& ids, const Encode& encode, const generate::Sampler* sampler);
  /// If this fails, the decoder still holds the chunks that it had finished.
  Status resume(TimeSlice& slice);
  /// Ends the reading wherever it is.
  void abandon();

  /// How many of the sequence's tokens start() found to be read already.
  size_t reused() const { return reused_; }
  // Once the sequence is Done:
  const Tensor& logits() const { return results_.front().tensor; }
  /// The next token, if a GPU has picked one. Otherwise logits() can be read.
  std::optional<int64_t> picked() const;

  /// Forgets the sequence, and frees its caches.
  void reset();
  /// A decoder that shares this one's weights, and has read the same.
  Decoder fork() const;

  /// The caches, as the session holds them.
  const State& state() { return step_.state(); }

 private:
  friend class DecoderMaker;

  enum class Running : uint8_t { Nothing, Encoder, Step };

  Decoder(Session step, std::optional<Session> encoder, generate::DecoderLayout layout,
          int64_t maxLength, bool isOnGpu);

  void startEncoder(const Encode& encode);
  void goBackTo(size_t length);
  void startChunk();
  void finishChunk();

  Session step_;
  std::optional<Session> encoder_;
  generate::DecoderLayout layout_;
  int64_t maxLength_;
  bool isOnGpu_;

  /// The tokens in the caches, and the outputs of the run that read the last of them, if kept.
  Ints read_;
  std::vector<Datum> results_;
  /// The encoder's last feeds, and its outputs once it has finished.
  Encode encode_;
  std::vector<Datum> encoded_;

  // The sequence that is being read.
  Ints wanted_;
  size_t reused_ = 0;
  size_t chunkEnd_ = 0;
  /// Absent if the host needs the logits.
  std::optional<generate::PickRequest> pick_;
  Running running_ = Running::Nothing;
  /// Whether the selected run leaves the logits on the device. Absent before any is selected.
  std::optional<bool> keepsLogits_;
};

}  // namespace heddle
