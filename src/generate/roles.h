// What each input of a decoder's file is for, judged by the names that exporters give them.
#pragma once

#include <cstdint>
#include <vector>

#include "api/port.h"

namespace heddle::generate {

enum class Role : uint8_t {
  /// The tokens that the caches do not hold yet.
  Ids,
  /// The positions of those tokens.
  Positions,
  /// A one for each token so far.
  Mask,
  /// Whether a merged decoder takes its branch that reads the caches.
  UsesCache,
  /// For how many of the last positions the model computes logits.
  LogitCount,
  /// What an output of the last run feeds: keys and values, or any other state.
  Cache,
  // These three follow from the encoder's feeds, and stay the same from token to token.
  Encoded,
  EncoderMask,
  CrossCache,
};

inline bool comesFromEncoder(Role role) { return role >= Role::Encoded; }

struct DecoderInput {
  Port port;
  Role role;
  /// For either kind of cache, the position of the output that gives it.
  size_t output = 0;
};

struct DecoderPorts {
  /// In the graph's order.
  std::vector<DecoderInput> inputs;
  /// The position of that output.
  size_t logits = 0;

  /// The first input that has the role, or null.
  const DecoderInput* find(Role role) const;
};

/// Fails with `invalid-model` if the graph is no decoder, and says what a decoder has.
DecoderPorts findRoles(const Graph& model);

}  // namespace heddle::generate
