// How strings cross the boundary: as handles of JavaScript's own, which library.js converts.
//
// This takes the place of Embind's binding. That copies a string through a block from malloc, and
// if the heap is full, writes it at address 0, over the engine's static data.
#pragma once

#include <emscripten/val.h>

#include <string>
#include <string_view>

namespace heddle::js {

/// Takes nothing from the heap.
emscripten::val stringFor(std::string_view text);

std::string stringOf(const emscripten::val& string);

}  // namespace heddle::js

template <>
struct emscripten::internal::TypeID<std::string> : TypeID<val> {};

template <>
struct emscripten::internal::BindingType<std::string> {
  using WireType = EM_VAL;

  static WireType toWireType(const std::string& text, rvp::default_tag /*policy*/) {
    return heddle::js::stringFor(text).release_ownership();
  }
  static std::string fromWireType(WireType string) {
    return heddle::js::stringOf(val::take_ownership(string));
  }
};
