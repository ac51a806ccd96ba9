// The source of the draws of random operators that have neither a `seed` nor a key.
#pragma once

#include <cstdint>

namespace heddle::cpu {

/// Makes those draws depend on `seed` and on the order in which the nodes run, in every session.
/// Until it is called they start from the system's entropy.
void seedRandomOps(uint64_t seed);

}  // namespace heddle::cpu
