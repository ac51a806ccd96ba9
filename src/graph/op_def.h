// The record that holds everything device-independent about an operator, and the registry of them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace heddle {

class Backward;
class Expansion;
class ShapeCall;
class Signature;
class Value;

enum OpTraits : uint16_t {
  /// Each element of the result depends on the same element of each operand, after broadcasting.
  kElementwise = 1 << 0,
  kCommutative = 1 << 1,
  /// The result is the first operand's memory under another shape, so no kernel is needed.
  kView = 1 << 2,
  /// Elements are copied and never computed with, so only their width matters.
  kMovesData = 1 << 3,
  /// Operands and results must keep their dtypes. Without this or kMovesData, float16 and bfloat16
  /// are widened to float32 before an expansion or a kernel sees them.
  kExactDtypes = 1 << 4,
  /// Two runs may differ, so the node is never folded or merged with its like.
  kImpure = 1 << 5,
  /// Turns quantised data into floats. Folding that would undo the compression.
  kDequantizes = 1 << 6,
  /// The shape rule and the kernel accept operands of unknown rank, so those do not defer the node.
  kAnyRank = 1 << 7,
  /// Registered by a user. No pass takes it for the built-in of the same name.
  kCustom = 1 << 8,
  /// Its kernel cannot tell from sizes how long it will take, so the node is never folded.
  kUnboundedWork = 1 << 9,
  /// A backend's own operator that its device computes, rather than the host.
  kOnDevice = 1 << 15,
};

/// A primitive has a shape rule, and a kernel in each backend. A composite has only an expansion,
/// from which its shapes follow. A fused operator has both, and a kernel where that pays.
struct OpDef {
  /// "Conv", or with its domain, "com.microsoft.Attention". Semantics are the newest opset's.
  std::string name;

  /// The first opset that has the operator, if that is later than 21.
  int since = 21;

  /// Operands and results, as in "X:F, axes?:index!, rest*:T -> Y:F, count?:int64". After a name,
  /// `?` marks it optional, `*` any number and `+` at least one. After the colon stands a dtype or:
  ///   F, I, N, T    a variable over floats of 16 bits or more; integers of 8 bits or more; either
  ///                 of those; or every dtype. A digit makes another variable: T2.
  ///   index         int32 or int64
  ///   any           any type, unrelated to the others; a result's is set by the shape rule
  ///   seq(T)        a sequence
  ///   @to, @to|T    for a result: the dtype in that attribute or, if it is absent or 0, the next
  ///   N|F           for a result: the first variable or, if no given operand has it, the second
  /// A final `!` marks a parameter, an operand that the rule or expansion reads with ints() or
  /// reals(). While a parameter is not a constant, the node is deferred.
  std::string_view signature;

  /// As in "axis:int=-1, alpha:float=0.5, pads?:ints, to:int, mode:edge|wrap=edge". The kinds are
  /// int, float, string, ints, floats, strings, tensor, graph, or the strings allowed. A list's
  /// default is separated by spaces. With neither `?` nor a default, the attribute is required.
  /// "*" alone accepts any attributes as they come.
  std::string_view attributes;

  uint16_t traits = 0;

  /// Checks the operands and sets the results' shapes. Their dtypes follow from the signature.
  std::function<void(ShapeCall&)> shape;

  /// Builds the results from simpler operators. It may leave out results that the node lacks.
  std::function<std::vector<Value>(Expansion&)> expand;

  /// Builds the operands' gradients from the results'. Without it, those of the expansion serve.
  std::function<std::vector<Value>(Backward&)> gradient;

  /// Computes a custom operator that has a shape rule. An omitted operand is an empty Tensor; the
  /// others are borrowed for the call.
  std::function<std::vector<Tensor>(std::span<const Tensor>, const Attributes&)> compute;

  bool has(OpTraits trait) const { return (traits & trait) != 0; }

  /// Lets this copy of a record take further operands, such as "terms*:any", and any attributes. A
  /// backend does that to fuse more work into an operator.
  void extend(std::string_view furtherInputs);

  /// `signature` and `attributes`, parsed at first use.
  const Signature& parsed() const;
  mutable std::shared_ptr<const Signature> parsedCache;
};

/// For operators that belong to a backend and to no registry.
OpRef makeOp(OpDef definition);

class OpRegistry {
 public:
  /// Replaces any operator of the same name.
  void add(OpDef definition);

  /// Null if there is none.
  OpRef find(std::string_view name) const;

  const std::map<std::string_view, OpRef>& all() const { return ops_; }

 private:
  std::map<std::string_view, OpRef> ops_;
};

}  // namespace heddle
