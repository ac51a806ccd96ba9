#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "base/error.h"
#include "graph/op_def.h"
#include "runtime/planner.h"

namespace heddle {
namespace {

using Home = PlanValue::Home;

/// A constant this small stays even when kernels have absorbed it, since a shape rule may read it.
constexpr size_t kAlwaysKeptBytes = 512;

/// The nodes that have to run. Those that spell out shape arithmetic do not, but one that finds a
/// symbol which that arithmetic uses does.
std::vector<bool> findLiveNodes(const Graph& graph) {
  std::unordered_map<SymbolId, NodeId> finders;
  for (const ValueInfo& value : graph.values()) {
    for (const Dim& dim : value.type.shape.value_or(Dims())) {
      if (const std::optional<SymbolId> symbol = dim.asSymbol())
        finders.emplace(*symbol, value.producer);
    }
  }
  std::vector<bool> live(graph.nodes().size());
  const auto markLive = [&](NodeId id) {
    if (id != kNoNode) live[id] = true;
  };
  const auto need = [&](ValueId id) {
    const ValueInfo& value = graph.value(id);
    if (!value.contents) return markLive(value.producer);
    for (const Dim& element : *value.contents) {
      element.forEachSymbol([&](SymbolId symbol) { markLive(finders.at(symbol)); });
    }
  };
  for (const ValueId root : graph.roots()) need(root);
  for (auto id = static_cast<NodeId>(live.size()); id-- > 0;) {
    if (!live[id]) continue;
    for (const ValueId input : graph.node(id).inputs) {
      if (input != kNoValue) need(input);
    }
  }
  return live;
}

class StepMaker final : public Job<Plan> {
 public:
  StepMaker(Graph graph, const Target& target)
      : graph_(std::move(graph)), target_(target), uses_(graph_), live_(findLiveNodes(graph_)) {
    if (target_.backend->host() && target_.postponed.expired()) target_.postponed = postponed_;
    plan_.values.resize(graph_.values().size());
    for (const ValueId id : graph_.inputs()) {
      place(id, Home::Input);
      plan_.inputs.push_back({graph_.value(id).name, id});
    }
  }

  bool advance() override {
    if (nextPart_ < postponed_->size()) {
      std::exchange((*postponed_)[nextPart_++], nullptr)();
      return true;
    }
    if (nextNode_ == live_.size()) return false;
    const NodeId id = nextNode_++;
    const Node& node = graph_.node(id);
    try {
      if (live_[id]) addStep(node);
    } catch (const Error& error) {
      fail(error.code(), node, ": ", error.what());
    }
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && uses_.readers(input).back() == id && !uses_.isOutput(input)) {
        graph_.releaseConstant(input);
      }
    }
    return true;
  }

  Plan finish() override {
    for (const ValueId root : graph_.roots()) placeOperand(root, false);
    for (const GraphOutput& output : graph_.outputs())
      plan_.outputs.push_back({output.name, output.value});
    plan_.assignments = graph_.assignments();
    if (!target_.backend->host()) fetchAtStart();
    return std::move(plan_);
  }

 private:
  void addStep(const Node& node) {
    Step step{.node = node};
    KernelRequest request(graph_, node, target_);
    const bool isView = node.op->has(kView) && node.resolution != Resolution::Deferred;
    // An operator that is still unexpanded has an expansion that waits for concrete sizes.
    if (node.resolution == Resolution::Deferred ||
        (node.op->expand && !target_.backend->supports(graph_, node))) {
      step.node.resolution = Resolution::Deferred;
      step.kernel = deferredKernel(request);
    } else if (node.op->compute) {
      step.kernel = customKernel(request);
    } else if (!isView) {
      step.kernel = target_.backend->createKernel(request);
    }
    step.bodies = std::move(request.bodies);
    const std::shared_ptr<PostponedWork> shared = target_.postponed.lock();
    std::ranges::move(request.takePostponed(), std::back_inserter(shared ? *shared : *postponed_));
    const std::unique_ptr<Kernel> kernel = step.kernel ? step.kernel() : nullptr;
    step.allocatesResults = kernel && kernel->allocatesResults();
    step.place = kernel ? kernel->place() : Place::Nested;
    step.startsSegment = plan_.steps.empty() || plan_.steps.back().allocatesResults ||
                         step.node.resolution == Resolution::Values;
    // A subgraph's own checks take the place of its node's rule, and its weights are packed by now.
    if (hasSubgraph(node) && step.node.resolution != Resolution::Deferred) {
      step.node.resolution = Resolution::Static;
    }
    if (step.node.resolution == Resolution::Static ||
        step.node.resolution == Resolution::Deferred) {
      step.node.attributes = {};
    }

    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!request.has(i)) continue;
      placeOperand(node.inputs[i], request.isAbsorbed(i));
      if (target_.backend->host() && (kernel ? kernel->readsOnHost(i) : i > 0))
        step.fetches.push_back(node.inputs[i]);
    }
    const bool ownsMemory = step.allocatesResults || step.place == Place::Device;
    for (const ValueId output : node.outputs) {
      place(output, isView ? Home::View : ownsMemory ? Home::Kernel : Home::Slot);
      if (isView) plan_.values[output].base = plan_.values[node.inputs[0]].base;
    }
    plan_.steps.push_back(std::move(step));
  }

  /// Without a device of its own, a plan fetches all that it is given at once.
  void fetchAtStart() {
    for (ValueId id = 0; id < plan_.values.size() && !plan_.steps.empty(); ++id) {
      const Home home = plan_.values[id].home;
      if (home == Home::Input || home == Home::Variable) plan_.steps[0].fetches.push_back(id);
    }
  }

  /// Places a value that no step produces.
  void placeOperand(ValueId id, bool absorbed) {
    const ValueInfo& info = graph_.value(id);
    PlanValue& value = plan_.values[id];
    if (info.isConstant()) {
      if (value.home == Home::Unused) place(id, Home::Constant);
      if (!absorbed || info.constant.bytes() <= kAlwaysKeptBytes) {
        // A run reads no files, and its tiles cannot allocate.
        info.constant.load();
        value.constant = info.constant;
      } else if (!value.constant) {
        value.constant = Tensor::borrow(info.constant.dtype(), info.constant.shape(), nullptr);
      }
    } else if (value.home == Home::Unused && info.variable) {
      place(id, Home::Variable);
      value.variable = info.variable;
    } else if (value.home == Home::Unused) {
      place(id, Home::Contents);
      for (const Dim& element : info.contents.value()) value.contents.push_back(intern(element));
    }
  }

  void place(ValueId id, Home home) {
    PlanValue& value = plan_.values[id];
    value.home = home;
    value.base = id;
    value.type = graph_.value(id).type;
    for (const Dim& dim : value.type.shape.value_or(Dims())) {
      const DimId dimId = intern(dim);
      const std::optional<SymbolId> symbol = dim.asSymbol();
      if (symbol && plan_.symbols.emplace(*symbol, dimId).second) {
        plan_.dims[dimId].source = id;
        plan_.dims[dimId].axis = value.shape.size();
      }
      value.shape.push_back(dimId);
    }
  }

  DimId intern(const Dim& dim) {
    const auto [entry, added] = dimIds_.try_emplace(dim, static_cast<DimId>(plan_.dims.size()));
    if (added) plan_.dims.push_back({dim});
    return entry->second;
  }

  Graph graph_;
  Target target_;
  Uses uses_;
  std::vector<bool> live_;
  NodeId nextNode_ = 0;
  /// What the kernels have left of their packing. It is done before the next one is created.
  std::shared_ptr<PostponedWork> postponed_ = std::make_shared<PostponedWork>();
  size_t nextPart_ = 0;
  Plan plan_;
  std::map<Dim, DimId, Dim::Order> dimIds_;
};

}  // namespace

JobPtr<Plan> startMakingSteps(Graph graph, const Target& target) {
  return std::make_unique<StepMaker>(std::move(graph), target);
}

}  // namespace heddle
