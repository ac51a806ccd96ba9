// What a gradient rule is given: one node, and the gradients of its results.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// A rule returns a gradient for each operand. It may omit one that is zero or not wanted, but need
/// not, since nodes that nothing reads are dropped. For an elementwise or custom operator, a
/// gradient may have the broadcast shape; for any other, any shape of the operand's size.
///
/// Only a result of known rank shows that the shape rule has checked the operands.
class Backward : public OpCall {
 public:
  /// What the sweep knows of a node's values.
  struct Ports {
    Values inputs;
    std::vector<const ValueInfo*> infos;
    std::vector<bool> wanted;
    Values results;
    /// Omitted where none has arrived.
    Values gradients;
  };

  /// `forward` must not be the builder's own copy, which repeatAs() replaces.
  Backward(Builder& target, const Node& forward, const Ports& ports)
      : OpCall(ports.infos, forward.attributes, ports.results.size()),
        builder(target),
        node(forward),
        x(ports.inputs[0]),
        y(ports.results[0]),
        g(ports.gradients[0]),
        ports_(ports) {}

  /// An operand, which is false if it was omitted.
  Value operator[](size_t input) const { return has(input) ? ports_.inputs[input] : Value(); }
  const Values& inputs() const { return ports_.inputs; }
  const Values& results() const { return ports_.results; }
  bool wants(size_t input) const { return has(input) && ports_.wanted[input]; }

  bool hasGradient(size_t result) const;
  /// Zeros where none has arrived.
  Value gradient(size_t result) const;

  /// For a rule to return: has the results' gradients flow back through other values, which the
  /// rule has built to vary with the operands as the results do.
  Values through(Values standIns);
  Values throughExpansion();
  const Values& standIns() const { return standIns_; }

  /// Has the newest node, which repeats this one with further results, run in its place. That is
  /// how a rule learns what an impure node drew. See Builder::supersede.
  void repeatAs(const Values& repeated) const { builder.supersede(y.info().producer, repeated); }

  Builder& builder;
  const Node& node;
  /// The first operand, the first result, and that result's gradient.
  const Value x;
  const Value y;
  const Value g;

 private:
  const Ports& ports_;
  Values standIns_;
};

}  // namespace heddle
