// Values whose lifetimes do not overlap share a slot. A slot is a whole buffer that grows to the
// largest of its values, so one assignment holds for every input shape.
#include <algorithm>
#include <limits>
#include <map>

#include "base/error.h"
#include "graph/op_def.h"
#include "runtime/planner.h"

namespace heddle {
namespace {

using Home = PlanValue::Home;

constexpr size_t kForever = std::numeric_limits<size_t>::max();

/// What a symbol is taken to be when sizes are compared. It decides only which values share.
constexpr int64_t kTypicalSize = 64;

/// A value does not take a slot this many times its size, which a larger value could have used.
constexpr double kMostWaste = 8;

/// For each value that has memory of its own, the last step that reads it or a view of it.
std::vector<size_t> findLastUses(const Plan& plan) {
  std::vector<size_t> last(plan.values.size());
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Node& node = plan.steps[index].node;
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id != kNoValue) last[plan.values[id].base] = index;
      }
    }
  }
  for (const Plan::Port& output : plan.outputs) last[plan.values[output.value].base] = kForever;
  for (const Assignment& assignment : plan.assignments)
    last[plan.values[assignment.value].base] = kForever;
  return last;
}

/// Other tensors may point to a tensor's strings for as long as the run lasts.
bool outlivesReaders(const PlanValue& value) { return value.type.dtype == DType::String; }

double typicalSize(const Dim& dim) {
  try {
    return static_cast<double>(dim.evaluate([](SymbolId) { return kTypicalSize; }));
  } catch (const Error&) {
    return kTypicalSize;
  }
}

class MemoryPlanner {
 public:
  explicit MemoryPlanner(Plan& plan) : plan_(plan), lastUse_(findLastUses(plan)) {
    for (const PlanDim& dim : plan.dims)
      dimSizes_.push_back(std::max(typicalSize(dim.expression), 1.0));
  }

  void run() {
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      Step& step = plan_.steps[index];
      step.endsOperand.resize(step.place == Place::Nested ? step.node.inputs.size() : 1);
      for (size_t i = 0; i < step.endsOperand.size(); ++i) {
        step.endsOperand[i] = endsOperand(step, i, index);
      }
      for (const ValueId output : step.node.outputs) {
        PlanValue& value = plan_.values[output];
        // A view holds a share of a device's memory.
        if (value.home == Home::View && plan_.values[value.base].home == Home::Kernel &&
            lastUse_[value.base] != kForever) {
          plan_.steps[lastUse_[value.base]].releases.push_back(output);
        }
        if (value.home != Home::Slot) continue;
        // An output's slot is handed to the caller, so it is no larger than it needs to be.
        const bool isOutput = lastUse_[output] == kForever;
        value.slot = isOutput ? newSlot(0) : takeOverOperand(step.node, index);
        if (value.slot == kNoSlot) value.slot = takeFreeSlot(typicalBytes(value));
      }
      for (const auto* ids : {&step.node.inputs, &step.node.outputs}) {
        for (const ValueId id : *ids) {
          if (id != kNoValue) releaseIfDead(plan_.values[id].base, index);
        }
      }
    }
    plan_.slotCount = static_cast<SlotId>(slotSizes_.size());
  }

 private:
  double typicalBytes(const PlanValue& value) const {
    double bytes = bitsOf(value.type.dtype) / 8.0;
    for (const DimId dim : value.shape) bytes *= dimSizes_[dim];
    return bytes;
  }

  bool endsOperand(const Step& step, size_t operand, size_t index) const {
    const Node& node = step.node;
    if (node.input(operand) == kNoValue) return false;
    const ValueId base = plan_.values[node.inputs[operand]].base;
    // A step that runs other plans frees what it ends.
    if (step.place == Place::Nested && outlivesReaders(plan_.values[base])) return false;
    const Home home = plan_.values[base].home;
    const auto reads = [&](ValueId id) { return id != kNoValue && plan_.values[id].base == base; };
    return (home == Home::Input || home == Home::Kernel) && lastUse_[base] == index &&
           std::ranges::count_if(node.inputs, reads) == 1;
  }

  SlotId newSlot(double bytes) {
    slotSizes_.push_back(bytes);
    return static_cast<SlotId>(slotSizes_.size() - 1);
  }

  /// An elementwise result overwrites an operand that nothing reads afterwards.
  SlotId takeOverOperand(const Node& node, size_t index) {
    if (!node.op->has(kElementwise) || node.outputs.size() != 1) return kNoSlot;
    const PlanValue& result = plan_.values[node.output()];
    const auto isLikeResult = [&](const PlanValue& operand) {
      return operand.type.shape && operand.shape == result.shape &&
             operand.type.dtype == result.type.dtype;
    };
    for (const ValueId input : node.inputs) {
      if (input == kNoValue) continue;
      const ValueId base = plan_.values[input].base;
      // Another operand may be the same memory under another shape, and so be read in another
      // order.
      const bool readInStep = std::ranges::all_of(node.inputs, [&](ValueId other) {
        return other == kNoValue || plan_.values[other].base != base ||
               isLikeResult(plan_.values[other]);
      });
      if (plan_.values[base].home == Home::Slot && lastUse_[base] == index && readInStep) {
        lastUse_[base] = kForever;
        return plan_.values[base].slot;
      }
    }
    return kNoSlot;
  }

  SlotId takeFreeSlot(double bytes) {
    auto best = free_.lower_bound(bytes);
    if (best == free_.end() || best->first > bytes * kMostWaste) {
      if (best == free_.begin()) return newSlot(bytes);
      --best;
    }
    const SlotId slot = best->second;
    free_.erase(best);
    slotSizes_[slot] = std::max(slotSizes_[slot], bytes);
    return slot;
  }

  void releaseIfDead(ValueId id, size_t index) {
    if (lastUse_[id] != index) return;
    lastUse_[id] = kForever;
    const PlanValue& value = plan_.values[id];
    if (value.home == Home::Slot) free_.emplace(slotSizes_[value.slot], value.slot);
    if (value.home == Home::Kernel && !outlivesReaders(value)) {
      plan_.steps[index].releases.push_back(id);
    }
  }

  Plan& plan_;
  /// kForever once a value's memory has been released or handed on.
  std::vector<size_t> lastUse_;
  std::vector<double> dimSizes_;
  std::vector<double> slotSizes_;
  std::multimap<double, SlotId> free_;
};

}  // namespace

void planMemory(Plan& plan) { MemoryPlanner(plan).run(); }

}  // namespace heddle
