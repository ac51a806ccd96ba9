// The order of the passes.
#include "runtime/compile.h"

#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/lazy.h"
#include "passes/passes.h"
#include "passes/prepare/flags.h"
#include "passes/recognize/cache_appends.h"
#include "runtime/constant_evaluator.h"
#include "runtime/executor.h"
#include "runtime/planner.h"

namespace heddle {
namespace {

class Compiler final : public Job<std::shared_ptr<const Plan>> {
 public:
  Compiler(Graph graph, Target target) : graph_(std::move(graph)), target_(std::move(target)) {
    const bool isDevice = target_.backend->host() != nullptr;
    const std::shared_ptr<const Backend> host =
        isDevice ? target_.backend->host() : target_.backend;
    const bool isOutermost = !evaluator_;
    if (isOutermost) {
      target_.evaluator = evaluator_ = std::make_shared<ConstantEvaluator>(graph_, host);
    }
    // Only a device gains from weights that stay in files. The host has to load them in the end.
    if (!isDevice) thenLoadLazyConstants();
    const auto computeLater = [host](Graph part) {
      return Executor(compile(std::move(part), {host, false})).run({});
    };
    const Stage fold = [this, laziness = Laziness{computeLater, /*halfMatrices=*/!isDevice}] {
      folding_ = startFolding(std::move(graph_), std::ref(*evaluator_), laziness);
    };
    const Stage expand = [this] {
      graph_ = expandOperators(std::move(graph_), [this](const Graph& owner, const Node& node) {
        return target_.backend->supports(owner, node);
      });
    };
    const Stage gatherConditions = [this] { conditions_.gather(graph_); };

    then([this] { graph_ = graph_.extract(graph_.inputs(), graph_.outputs()); });
    then(gatherConditions);
    if (target_.optimize) {
      // In subgraphs too, each further flag would double the number of plans.
      if (isOutermost) thenApply(specializeOnFlag);
      thenApply(widenNarrowTypes);
      then(fold);
      // Nodes that were deferred, or in a branch that is now inlined, have conditions only now.
      then(gatherConditions);
      thenApply(simplify);
      thenApply(mergeDuplicates);
      // A mask that is expanded to the shape of the scores would count as a reader of them.
      thenApply(dropExpands);
      then([this] {
        graph_ = recognizeFusedOps(std::move(graph_), {.fusedAttention = true}, report_.get());
      });
      then(expand);
      // The expansion of an attention operator may extend a cache too.
      thenApply(recognizeCacheAppends);
      thenApply(growAlongOutermostAxes);
      thenApply(dropExpands);
      then(fold);
      thenApply(simplify);
      thenApply(mergeDuplicates);
      then([this] { graph_ = foldWeightOnlyFilters(std::move(graph_), std::ref(*evaluator_)); });
      thenApply(foldAffineIntoWeights);
      thenApply(formWeightOnlyProducts);
      thenApply(formWeightOnlyLookUps);
      // It adds steps to save arithmetic, which is a good trade only on the CPU.
      if (!isDevice) thenApply(pickRowsEarly);
      then(fold);
    }
    // After folding, this also reaches the nodes that were deferred for want of a constant.
    then(expand);
    then([this] {
      graph_ = target_.backend->lower(std::move(graph_), target_.optimize, report_.get());
    });
    if (target_.optimize) then(fold);
    then([this] { graph_ = target_.backend->partition(std::move(graph_), target_.optimize); });
    then([this] { makingSteps_ = startMakingSteps(std::move(graph_), target_); });
  }

  bool advance() override {
    if (makingSteps_) return makingSteps_->advance();
    if (!folding_) {
      renamedSizes_.merge(graph_.renamedSizes());
      stages_[nextStage_++]();
    } else if (!folding_->advance()) {
      graph_ = std::exchange(folding_, nullptr)->finish();
    }
    return true;
  }

  std::shared_ptr<const Plan> finish() override {
    Plan plan = std::exchange(makingSteps_, nullptr)->finish();
    // The conditions speak of the symbols that the graph had when they were gathered.
    for (const auto& [old, successor] : std::views::reverse(renamedSizes_)) {
      if (const auto dim = plan.symbols.find(successor); dim != plan.symbols.end())
        plan.symbols.emplace(old, dim->second);
    }
    std::set<SymbolId> found;
    for (const auto& [symbol, dim] : plan.symbols) found.insert(symbol);
    conditions_.restrictTo(std::move(found));
    plan.conditions = std::move(conditions_);
    planMemory(plan);
    return std::make_shared<const Plan>(std::move(plan));
  }

 private:
  /// Replaces the graph, or hands it to one of the two jobs below.
  using Stage = std::function<void()>;

  void then(Stage stage) { stages_.push_back(std::move(stage)); }
  void thenApply(Graph (*pass)(Graph)) {
    then([this, pass] { graph_ = pass(std::move(graph_)); });
  }
  void thenApply(Graph (*pass)(Graph, NearMisses*)) {
    then([this, pass] { graph_ = pass(std::move(graph_), report_.get()); });
  }
  void thenLoadLazyConstants() {
    for (ValueId id = 0; id < graph_.values().size(); ++id) {
      if (graph_.value(id).constant.isLazy() && !halvesOf(graph_.value(id).constant))
        then([this, id] { graph_.value(id).constant.load(); });
    }
  }

  Graph graph_;
  Target target_;
  /// A subgraph shares the evaluator of the graph around it, and so its limits on folding.
  std::shared_ptr<ConstantEvaluator> evaluator_ = target_.evaluator.lock();
  std::shared_ptr<NearMisses> report_ = target_.nearMisses.lock();
  InputConditions conditions_;
  std::map<SymbolId, SymbolId> renamedSizes_;
  std::vector<Stage> stages_;
  size_t nextStage_ = 0;
  JobPtr<Graph> folding_;
  JobPtr<Plan> makingSteps_;
};

}  // namespace

JobPtr<std::shared_ptr<const Plan>> startCompiling(Graph graph, const Target& target) {
  return std::make_unique<Compiler>(std::move(graph), target);
}

std::shared_ptr<const Plan> compile(Graph graph, const Target& target) {
  return startCompiling(std::move(graph), target)->complete();
}

}  // namespace heddle
