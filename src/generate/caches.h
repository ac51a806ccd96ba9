// Shortens the key/value caches that a session holds as state, and sets memory aside for them.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "api/state.h"

namespace heddle::generate {

/// Cuts each cache back from `length` tokens to the first `kept`, which is at least 1. It gives
/// false, and changes nothing, unless all the state is among the `growing` caches. If it fails,
/// some caches may have been cut.
bool cutBack(State& state, std::span<const std::string> growing, int64_t length, int64_t kept);

/// Gives each growing cache on the CPU room for `length` tokens. A run that had to find the room
/// would hold every cache twice, where this moves one at a time.
void makeRoom(State& state, std::span<const std::string> growing, int64_t length);

}  // namespace heddle::generate
