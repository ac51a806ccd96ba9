// A parameter that takes any callable, for a function that only calls it before it returns. Unlike
// std::function it copies nothing and never allocates, and it adds far less code for each lambda.
#pragma once

#include <type_traits>
#include <utility>

namespace heddle {

template <class Signature>
class FunctionRef;

/// Refers to the callable, which has to outlive it.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  using Function = Result (*)(Arguments...);

  FunctionRef(Function function)
      : callee_{.function = function}, call_([](Callee callee, Arguments... arguments) -> Result {
          return callee.function(std::forward<Arguments>(arguments)...);
        }) {}

  template <class Object>
    requires std::is_class_v<Object> && std::is_invocable_r_v<Result, const Object&, Arguments...>
  FunctionRef(const Object& object)
      : callee_{.object = &object}, call_([](Callee callee, Arguments... arguments) -> Result {
          const Object& callable = *static_cast<const Object*>(callee.object);
          return callable(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(callee_, std::forward<Arguments>(arguments)...);
  }

 private:
  union Callee {
    const void* object;
    Function function;
  };

  Callee callee_;
  Result (*call_)(Callee, Arguments...);
};

}  // namespace heddle
