// Builds a graph node by node, inferring types as it goes, so that an error arrives at the call
// that caused it. Importers, expansions and passes all build through this.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/in_register.h"
#include "base/list.h"
#include "graph/graph.h"
#include "graph/op_call.h"
#include "graph/op_def.h"

namespace heddle {

class Builder;

/// A value of a graph under construction. A default-constructed one is an omitted operand.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : fields_({&builder, id}) {}

  explicit operator bool() const { return fields_.get().builder != nullptr; }
  bool operator==(const Value&) const = default;

  Builder& builder() const { return *fields_.get().builder; }
  ValueId id() const { return fields_.get().id; }
  const ValueInfo& info() const;
  const ValueType& type() const { return info().type; }
  DType dtype() const { return type().dtype; }

  /// These throw Deferral if the rank is unknown. A negative axis counts from the end.
  const Dims& shape() const;
  size_t rank() const { return shape().size(); }
  const Dim& dim(int64_t axis) const { return shape()[normalizeAxis(axis, rank())]; }

  /// The node that computes it; null for an input, a constant or a variable.
  const Node* producer() const;
  /// The same if that node is this operator; else null.
  const Node* producer(std::string_view op) const;
  /// An operand of the producer, which there must be.
  Value operand(size_t index = 0) const;

 private:
  struct Fields {
    bool operator==(const Fields&) const = default;

    Builder* builder;
    ValueId id;
  };

  InRegister<Fields> fields_{{nullptr, kNoValue}};
};

using Values = std::vector<Value>;

/// Asks for as many results as the operator's signature requires.
inline constexpr size_t kDefaultOutputCount = 0;

class Builder {
 public:
  /// The registry, which must outlive the builder, resolves operators' names.
  explicit Builder(const OpRegistry& registry) { graph_.registry_ = &registry; }
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const OpRegistry& registry() const { return *graph_.registry_; }
  /// All that has been added so far, with no outputs.
  const Graph& graph() const { return graph_; }

  /// The symbol of this name, the same each time.
  Dim dimension(std::string_view name);

  /// Each dimension is a constant or a lone symbol. The name may be empty in a subgraph.
  Value input(std::string_view name, ValueType type);

  Value constant(Tensor tensor);
  Value scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }
  /// An int64 vector, and an int64 scalar.
  Value ints(ListOf<int64_t> values);
  Value integer(int64_t value);

  /// The variable's value at the start of each run.
  Value variable(VariableRef variable);
  /// Has every run that succeeds end by giving the variable this value. A later assignment to the
  /// same variable replaces this one.
  void assign(const VariableRef& variable, Value value);

  /// Adds a node with one result.
  Value op(std::string_view name, ListOf<Value> inputs, const Attributes& attributes = {});
  Values multiOp(std::string_view name, ListOf<Value> inputs, const Attributes& attributes,
                 size_t outputCount);

  /// The general form. If it fails, the builder is as it was.
  Values add(const OpRef& op, ListOf<Value> inputs, const Attributes& attributes,
             size_t outputCount = kDefaultOutputCount);

  /// Adds a node like one of another graph, name included, on other operands.
  Values addCopy(const Node& node, ListOf<Value> inputs);

  /// The same, where all that is known of the operands is as it was in `source`, so that the types
  /// of the results carry over. At most once for a node, since it may define symbols.
  Values addUnchanged(const Graph& source, const Node& node, const Values& inputs);

  /// Fails if the node was deferred because its operands do not fit; see deferShapeErrors().
  /// Expansions and gradient rules take it for granted that they do.
  void raiseDeferredError(const Node& node, const Values& inputs);

  /// Adds a node's expansion in its place. Throws Deferral if it cannot be expanded yet.
  Values addExpansion(const Node& node, const Values& inputs);

  /// Adds a copy of `graph`'s nodes, with `arguments` for its inputs, and returns its outputs.
  /// Its assignments come along.
  Values inlineGraph(const Graph& graph, const Values& arguments);

  /// Moves the newest node into the place of an earlier one that it repeats with further results,
  /// so that those come from the very run that gives the old: a Dropout's mask, say. `repeated`,
  /// its results that equal the earlier node's, become invalid. Its operands are the earlier
  /// node's, or constants.
  void supersede(NodeId earlier, const Values& repeated);

  /// Names the nodes that are added from now on. With an empty name, each gets one of its own.
  const std::string& nodeName() const { return nodeName_; }
  void setNodeName(std::string name) { nodeName_ = std::move(name); }

  /// Fails if another value has the name. A value may have several; it shows the last.
  void setName(Value value, std::string_view name);
  /// For a pass, whose names are unique already: names a value without the cost of letting find()
  /// know of it.
  void passOnName(Value value, const std::string& name) { graph_.values_[value.id()].name = name; }
  /// For a pass: sets ValueInfo::isWidened.
  void markWidened(Value value) { graph_.values_[value.id()].isWidened = true; }
  /// For a device's last pass: has a result that nothing reads yet be stored in another dtype.
  void storeAs(Value value, DType dtype) { graph_.values_[value.id()].type.dtype = dtype; }
  /// For a body that is built again: frees the names of what was made for it, from `first` on.
  /// Inputs and variables keep theirs, since they outlive it.
  void releaseNames(ValueId first);
  /// The value of this name, or an omitted one.
  Value find(std::string_view name);

  /// In a subgraph, which may never run, operands whose shapes do not fit can defer the node: the
  /// error then arrives if it is reached. Returns the setting that it replaces.
  bool deferShapeErrors(bool defer) { return std::exchange(deferShapeErrors_, defer); }

  /// Notes that the newest nodes are right only for the shapes that values have now, as a
  /// gradient's are. A loop that changes a carried shape then builds its body again, for a more
  /// general one.
  void relyOnShapes() { ++shapeReliances_; }
  size_t shapeReliances() const { return shapeReliances_; }

  /// A value that stands for an input of a subgraph while that is built; see Region.
  Value placeholder(ValueType type) { return addValue({.type = std::move(type)}); }

  /// A graph of every input, and of the nodes that the outputs and assignments need. The builder
  /// stays usable.
  Graph build(std::vector<GraphOutput> outputs) const;
  /// The same for unnamed outputs, as a subgraph has.
  Graph build(const Values& outputs) const;
  /// The graph as its author wrote it, with the nodes and weights that nothing needs.
  Graph buildWhole(std::vector<GraphOutput> outputs) const;

 private:
  friend struct Region;

  /// Gives the node's results, and sets its resolution and conditions.
  std::vector<ValueInfo> infer(Node& node, const Values& inputs, size_t outputCount,
                               bool deferErrors);
  void inferFromExpansion(Node& node, const Values& inputs, std::span<ValueInfo> results);
  /// `assumed`, if given, receives the conditions that the expansion itself could not decide.
  Values addParts(const Node& node, const Values& inputs, size_t outputCount,
                  Conditions* assumed = nullptr);
  Values addNode(Node node, Values inputs, size_t outputCount, bool deferErrors);
  Values append(Node node, const Values& inputs, std::vector<ValueInfo> results);
  std::vector<const ValueInfo*> infosOf(const Values& values) const;
  Value addValue(ValueInfo info);

  Graph graph_;
  std::map<std::string, Dim, std::less<>> dimensions_;
  std::unordered_map<std::string, ValueId> names_;
  std::string nodeName_;
  bool deferShapeErrors_ = false;
  int expansionDepth_ = 0;
  int bodyDepth_ = 0;
  size_t shapeReliances_ = 0;
  /// The ranges of values that were added for the bodies of control-flow nodes.
  std::vector<std::pair<ValueId, ValueId>> bodies_;
};

/// What OpDef::expand is given. Operand `i` is `call[i]`, which is false if it was omitted.
/// The operators that it builds must be safe even where a condition that it cannot decide is false.
class Expansion : public OpCall {
 public:
  Expansion(Builder& target, const Values& inputs, std::span<const ValueInfo* const> operands,
            const Attributes& nodeAttributes, size_t outputCount)
      : OpCall(operands, nodeAttributes, outputCount), builder(target), inputs_(inputs) {}

  Value operator[](size_t input) const { return has(input) ? inputs_[input] : Value(); }
  const Values& inputs() const { return inputs_; }

  Builder& builder;

 private:
  const Values& inputs_;
};

}  // namespace heddle
