// The graph: nodes in topological order over values with inferred types. A Builder makes one, and
// a pass makes a new one from it; nothing edits nodes in place.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attributes.h"
#include "graph/condition.h"
#include "graph/value_type.h"
#include "graph/variable.h"

namespace heddle {

class OpRegistry;
struct OpDef;
using OpRef = std::shared_ptr<const OpDef>;

using ValueId = uint32_t;
using NodeId = uint32_t;

/// An omitted optional operand or result.
inline constexpr ValueId kNoValue = std::numeric_limits<ValueId>::max();
inline constexpr NodeId kNoNode = std::numeric_limits<NodeId>::max();

/// The most elements for which an integer tensor's contents are tracked.
inline constexpr size_t kMaxContents = 2 * kMaxRank;

/// A graph input, a constant, a variable, or the result of a node.
struct ValueInfo {
  bool isConstant() const { return static_cast<bool>(constant); }
  bool isInput() const { return producer == kNoNode && !isConstant() && !variable; }
  /// The contents, if each is a constant.
  std::optional<Ints> knownElements() const { return contents ? toInts(*contents) : std::nullopt; }

  /// Unique in its graph, or empty.
  std::string name;
  ValueType type;
  NodeId producer = kNoNode;
  Tensor constant;
  VariableRef variable;
  /// The elements of a small integer or bool tensor, where they follow from shapes and constants.
  /// Such a value is computed when shapes are bound, and the nodes that spell it out never run.
  std::optional<Dims> contents;
  /// Whether this float32 value is float16 in the model, so that a device may store it as that.
  bool isWidened = false;
};

/// Fails because a value that has no producer is needed and has not been given.
[[noreturn]] void failForMissingInput(const ValueInfo& input);

/// When the shapes of a node's results become known. Each level includes what is done for the last.
enum class Resolution : uint8_t {
  /// The inferred expressions are exact, and every condition on the operands is proved.
  Static,
  /// The shape rule runs again on concrete shapes, to check a condition or to fix a new symbol.
  Shapes,
  /// The rule also needs the values of operands, so it runs only when they have been computed.
  Values,
  /// Nothing could be inferred, for want of a rank or of a constant parameter. The node is compiled
  /// on its own when it is reached.
  Deferred,
};

struct Node {
  /// Whether this is the built-in or backend operator of that name, rather than a user's.
  bool is(std::string_view opName) const;
  /// The same for a literal, which makes each call smaller.
  [[gnu::noinline]] bool is(const char* opName) const { return is(std::string_view(opName)); }
  /// Whether it is Static, or would be if sizes of one name were equal.
  bool fitsAsNamed() const;
  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  ValueId output(size_t index = 0) const {
    return index < outputs.size() ? outputs[index] : kNoValue;
  }

  OpRef op;
  /// For messages. The nodes that a pass puts in a node's place inherit its name.
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  Resolution resolution = Resolution::Static;
  /// What its rule, or for a composite its expansion, took on trust.
  Conditions conditions;
};

/// The graphs among a node's attributes.
std::vector<const Graph*> subgraphsOf(const Node& node);
bool hasSubgraph(const Node& node);

/// Prints `Conv node "stem"`.
void appendText(std::string& out, const Node& node);

/// A value under the name by which callers ask for it.
struct GraphOutput {
  std::string name;
  ValueId value;
};

/// Every read in a run sees the variable as it was before; assignments take effect together, when
/// the run has succeeded.
struct Assignment {
  VariableRef variable;
  ValueId value;
};

/// What a model says about itself. Nothing that is computed depends on it.
struct Metadata {
  std::string docString;
  /// ONNX's `metadata_props`.
  std::map<std::string, std::string> properties;
};

/// A subgraph, as held by a control-flow node, is a Graph like any other: the outer values that it
/// uses are further inputs of it, and further operands of the node.
class Graph {
 public:
  Graph() = default;
  /// By assignment, since libc++'s deque leaks all that its constructor has copied if a copy fails.
  Graph(const Graph& other) { *this = other; }
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): libstdc++'s deque allocates to move.
  Graph(Graph&&) = default;
  Graph& operator=(const Graph&) = default;
  Graph& operator=(Graph&&) = default;

  // Deques, so that references stay valid while a Builder appends.
  const std::deque<Node>& nodes() const { return nodes_; }
  const std::deque<ValueInfo>& values() const { return values_; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  const ValueInfo& value(ValueId id) const { return values_[id]; }

  /// The operators that expansions and rewrites of this graph build from.
  const OpRegistry* registry() const { return registry_; }

  /// The node that computes a value; null for inputs and constants.
  const Node* producer(ValueId id) const;

  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<GraphOutput>& outputs() const { return outputs_; }
  const std::vector<Assignment>& assignments() const { return assignments_; }

  /// The values that a run must compute: the outputs, then what is assigned.
  std::vector<ValueId> roots() const;

  /// Changes what the graph is run for, and keeps every node.
  void setOutputs(std::vector<GraphOutput> outputs) { outputs_ = std::move(outputs); }
  void dropAssignments() { assignments_.clear(); }

  /// Records the shape that a model states for an output. Models often state stale ones, so nothing
  /// is inferred from it.
  void declareShape(const std::string& output, Dims shape);
  /// An output's type as users and exported models are told it: what was inferred, with the rank
  /// and the names of dimensions filled in from its declared shape where they are unknown.
  ValueType describedType(const GraphOutput& output) const;

  /// A pass builds a new graph, which has no metadata until it is given some.
  const Metadata& metadata() const { return metadata_; }
  void setMetadata(Metadata metadata) { metadata_ = std::move(metadata); }

  /// A pass that infers a node again gives new symbols to its sizes that depend on data. This maps
  /// each symbol that was replaced so to its successor, which is a later one.
  std::map<SymbolId, SymbolId>& renamedSizes() { return renamedSizes_; }

  /// The value or output of this name, or kNoValue. Takes time in proportion to the graph.
  ValueId find(std::string_view name) const;

  /// Lets go of a constant's elements and keeps its layout. For the last reader of a graph, so that
  /// weights do not exist twice while they are transformed or packed.
  void releaseConstant(ValueId id) { values_[id].constant.setData(nullptr); }

  /// The nodes that `outputs` and the assignments need. The inputs are those listed, which may be
  /// values in the middle of this graph; needing any other input of it is a `missing-input` error.
  Graph extract(std::span<const ValueId> inputs, std::vector<GraphOutput> outputs) const;

  /// The inputs that `outputs` and the assignments depend on, in the graph's order, where `cuts`
  /// depend on nothing.
  std::vector<ValueId> inputsNeededFor(std::span<const GraphOutput> outputs,
                                       std::span<const ValueId> cuts = {}) const;

 private:
  friend class Builder;

  std::vector<bool> valuesNeededFor(std::span<const GraphOutput> outputs,
                                    std::span<const ValueId> cuts) const;

  const OpRegistry* registry_ = nullptr;
  std::deque<Node> nodes_;
  std::deque<ValueInfo> values_;
  std::vector<ValueId> inputs_;
  std::vector<GraphOutput> outputs_;
  std::vector<Assignment> assignments_;
  std::map<std::string, Dims> declaredShapes_;
  Metadata metadata_;
  std::map<SymbolId, SymbolId> renamedSizes_;
};

/// Who reads each value of a graph.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  /// In order; a node appears once for each operand that is this value.
  std::span<const NodeId> readers(ValueId id) const;
  /// Whether the value is among the graph's roots.
  bool isOutput(ValueId id) const { return isOutput_[id]; }
  /// The one node that reads a value that is no output; otherwise kNoNode.
  NodeId onlyReader(ValueId id) const;

 private:
  std::vector<uint32_t> starts_;
  std::vector<NodeId> readers_;
  std::vector<bool> isOutput_;
};

/// Checks the invariants that passes and the runtime rely on, and fails with `internal`.
void verify(const Graph& graph);

}  // namespace heddle
