// A parameter that takes a braced list or a vector, and copies neither. Like a span, it is not for
// keeping. A temporary vector in its place would need code to make and free it at every call.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

namespace heddle {

template <class T>
class ListOf : public std::span<const T> {
 public:
  ListOf() = default;
  ListOf(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  ListOf(const std::vector<T>& items) : std::span<const T>(items) {}

  std::vector<T> toVector() const { return {this->begin(), this->end()}; }
};

}  // namespace heddle
