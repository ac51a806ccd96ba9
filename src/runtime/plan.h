// A compiled graph: a flat list of steps over numbered values. It holds for all input shapes, never
// changes, and is shared by the executors that run it.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "runtime/backend.h"
#include "runtime/input_conditions.h"

namespace heddle {

/// An index into Plan::dims.
using DimId = uint32_t;
using SlotId = uint32_t;
inline constexpr SlotId kNoSlot = std::numeric_limits<SlotId>::max();

struct PlanValue {
  /// Where the elements are.
  enum class Home : uint8_t {
    /// Nowhere: no step reads them.
    Unused,
    /// With the caller.
    Input,
    /// In `constant`.
    Constant,
    /// In `variable`, as it was when the run began.
    Variable,
    /// In a small buffer, written from `contents` when shapes are bound.
    Contents,
    /// In a slot of the executor's memory, shared with values that live at other times.
    Slot,
    /// Wherever the first operand of its step is.
    View,
    /// In memory that its kernel allocates, on the host or on a device.
    Kernel,
  };

  Home home = Home::Unused;
  ValueType type;
  std::vector<DimId> shape;
  std::vector<DimId> contents;
  Tensor constant;
  VariableRef variable;
  SlotId slot = kNoSlot;
  /// The value whose memory this is: itself, unless it is a view.
  ValueId base = kNoValue;
};

struct PlanDim {
  Dim expression;
  /// For a lone symbol, the axis from which it is read. Wherever else it stands, it is checked.
  ValueId source = kNoValue;
  size_t axis = 0;
};

struct Step {
  /// Its attributes are kept only if the shape rule has to run again.
  Node node;
  /// Empty for a view.
  KernelFactory kernel;
  /// Those of an If or a Loop, less any that could not be compiled for its operands.
  std::vector<CompiledBody> bodies;
  bool allocatesResults = false;
  Place place = Place::Host;
  /// The values that may be on a device, and that the host needs from this step on.
  std::vector<ValueId> fetches;
  /// Whether this step needs earlier ones to have run before it can be bound.
  bool startsSegment = false;
  /// Whether nothing reads an operand's memory after this step, or as another operand of it. This
  /// is known of the first operand, and of all those of a step that runs other plans.
  std::vector<uint8_t> endsOperand;
  /// The values in memory of kernels that no later step reads, and their views.
  std::vector<ValueId> releases;
};

struct Plan {
  struct Port {
    std::string name;
    ValueId value;
  };

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Assignment> assignments;
  std::vector<PlanValue> values;
  std::vector<Step> steps;

  /// Each distinct dimension expression once, and where among them each lone symbol is.
  std::vector<PlanDim> dims;
  std::unordered_map<SymbolId, DimId> symbols;

  InputConditions conditions;
  SlotId slotCount = 0;
};

/// Optimises, expands and lowers a graph, creates its kernels and plans its memory. Weights that
/// only this graph holds are freed one by one, as they are packed.
std::shared_ptr<const Plan> compile(Graph graph, const Target& target);

}  // namespace heddle
