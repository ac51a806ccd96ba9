// How strings cross the boundary: as handles of JavaScript strings, which library.js converts.
//
// This replaces Embind's own binding, which copies a string through a block from malloc. If the
// heap is full, that one writes the string at address 0, over the engine's static data.
#pragma once

#include <emscripten/val.h>

#include <string>
#include <string_view>
#include <utility>

namespace heddle::js {

/// A JavaScript string. It is a `val` that Embind's TypeScript declares as `string`, not as `any`.
struct String : emscripten::val {
  explicit String(emscripten::val&& string) : emscripten::val(std::move(string)) {}
};

/// Makes a JavaScript string without allocating on the heap.
emscripten::val stringFor(std::string_view text);

std::string stringOf(const emscripten::val& string);

}  // namespace heddle::js

template <>
struct emscripten::internal::TypeID<std::string> : TypeID<heddle::js::String> {};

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
