// The edge between JavaScript and the engine. bindings/js/engine/native.ts declares what crosses
// it, and check-native.ts makes the build fail if those declarations are wrong.
//
// No exception crosses in either direction. One that unwound into JavaScript would leave the stack
// pointer low and the exception object allocated, so each exposed function reports its failure and
// returns normally, and so does each callback.
#pragma once

#include <emscripten/bind.h>
#include <emscripten/val.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "api/port.h"
#include "string_binding.h"

namespace heddle::js {

using emscripten::val;

/// Hands the exception that is being handled to JavaScript, which throws once the call is over.
void reportFailure() noexcept;

/// Takes what a JavaScript callback returned. If it failed, unwinds; JavaScript holds the error.
void expectSuccess(const val& succeeded);

/// How an argument arrives. Embind converts arguments where no exception is caught, so the copying
/// of a string is put off until one is.
template <class Argument>
struct Crossing {
  using Type = Argument;
  static Argument&& receive(Argument& argument) { return std::forward<Argument>(argument); }
};

template <>
struct Crossing<const std::string&> {
  using Type = const String&;
  static std::string receive(const val& string) { return stringOf(string); }
};

template <auto Function>
struct Guarded;

template <class Result, class... Arguments, Result (*Function)(Arguments...)>
struct Guarded<Function> {
  static Result call(typename Crossing<Arguments>::Type... arguments) {
    try {
      return Function(Crossing<Arguments>::receive(arguments)...);
    } catch (...) {
      reportFailure();
      return Result();
    }
  }
};

/// Makes a function callable from JavaScript.
template <auto Function>
void expose(const char* name) {
  emscripten::function(name, &Guarded<Function>::call);
}

/// A JavaScript array of what `convert` gives for each item.
template <class Items, class Convert>
val arrayOf(const Items& items, Convert convert) {
  val array = val::array();
  for (const auto& item : items) array.call<void>("push", val(convert(item)));
  return array;
}

val arrayOf(const std::vector<std::string>& strings);
std::vector<val> itemsOf(const val& array);
std::vector<std::string> stringsOf(const val& array);

/// Gives an object a `dtype` and a `shape`, whose free sizes are as `describeFree` gives them.
void describeType(val& description, const ValueType& type,
                  const std::function<val(const Dim&)>& describeFree);

/// The reverse. `freeDim` is given each entry of the shape that is no number.
ValueType typeOf(int dtype, const val& shape, const std::function<Dim(const val&)>& freeDim);

/// An object with `name`, `dtype` and `shape`, and `sequence`, `optional` and `key` where they
/// hold.
val describe(const std::string& name, const ValueType& type);

}  // namespace heddle::js
