// WebAssembly has no prefetch instruction. But a processor fetches ahead of a steady stream of
// loads, so reading a little between other work brings memory into the cache without a long wait.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace heddle::cpu {

class ReadAhead {
 public:
  ReadAhead() = default;
  /// Spreads the reading over so many steps. No other thread may be writing the elements.
  ReadAhead(std::span<const float> elements, size_t steps)
      : elements_(elements), stepSize_(elements.size() / steps + 1) {}

  void step() {
    constexpr size_t kCacheLineElements = 16;
    end_ = std::min(end_ + stepSize_, elements_.size());
    for (; next_ < end_; next_ += kCacheLineElements) sink_ = elements_[next_];
  }

 private:
  std::span<const float> elements_;
  size_t stepSize_ = 0;
  size_t next_ = 0;
  size_t end_ = 0;
  /// Keeps compilers from dropping the loads.
  volatile float sink_ = 0;
};

}  // namespace heddle::cpu
