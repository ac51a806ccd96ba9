// How the targets judge the engine. The sanitizers and libFuzzer's limits find all else.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "base/error.h"

namespace heddle::fuzz {

/// Any Error but `internal` is a proper refusal. Any other exception ends the program.
template <class Action>
void allowingRefusal(const Action& action) try {
  action();
} catch (const Error& error) {
  if (error.code() != ErrorCode::Internal) return;
  std::fprintf(stderr, "An internal error: %s\n", error.what());
  std::abort();
}

}  // namespace heddle::fuzz
