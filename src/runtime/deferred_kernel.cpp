// The slow path that makes every graph runnable: a node whose operands' ranks or parameters are
// known only at run time is compiled as a graph of its own when it is reached. Shape rules and
// expansions can therefore assume known ranks and constant parameters.
#include <algorithm>
#include <list>

#include "graph/builder.h"
#include "graph/signature.h"
#include "runtime/executor.h"
#include "runtime/planner.h"

namespace heddle {
namespace {

constexpr size_t kMostPlans = 4;

/// How much of the operands a plan is compiled for, beyond the values of the parameters.
enum class Detail : uint8_t { Ranks, Shapes, Integers };

class DeferredKernel final : public Kernel {
 public:
  explicit DeferredKernel(const KernelRequest& request)
      : node_(request.node), target_(request.target), registry_(*request.graph.registry()) {
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      declared_.push_back(request.has(i) ? request.input(i) : ValueInfo());
    }
    // An error is no longer put off.
    node_.resolution = Resolution::Static;
  }

  bool allocatesResults() const override { return true; }
  Place place() const override { return Place::Nested; }
  bool readsOnHost(size_t input) const override {
    return node_.op->parsed().input(input).parameter || isInteger(declared_[input].type.dtype);
  }

  Status run(const Operands& operands, TimeSlice& slice) override {
    if (!running_) start(operands);
    Executor& executor = specializations_.front().executor;
    const Status status = executor.resume(slice);
    running_ = status != Status::Done;
    if (running_) return status;
    std::vector<Datum> results = executor.finish();
    for (size_t i = 0; i < results.size(); ++i) operands.setOutput(i, std::move(results[i]));
    return Status::Done;
  }

  void reset() override {
    if (std::exchange(running_, false)) specializations_.front().executor.abandon();
  }

 private:
  struct Specialization {
    std::string key;
    Executor executor;
  };

  bool isCompiledIn(const Operands& operands, size_t i) const {
    if (declared_[i].isConstant()) return true;
    return operands.datum(i).isTensor() &&
           (node_.op->parsed().input(i).parameter ||
            (detail_ == Detail::Integers && isInteger(operands.in(i).dtype())));
  }

  std::string keyOf(const Operands& operands) const {
    std::string key;
    for (size_t i = 0; i < declared_.size(); ++i) {
      if (!operands.has(i) || declared_[i].isConstant()) continue;
      const Tensor& tensor = operands.in(i);
      if (isCompiledIn(operands, i)) {
        key += text(tensor, std::string_view(tensor.data<char>(), tensor.bytes()));
      } else {
        key += detail_ == Detail::Ranks ? text(tensor.rank(), " ") : text(tensor);
      }
    }
    return key;
  }

  void start(const Operands& operands) {
    const std::string key = keyOf(operands);
    const auto known = std::ranges::find(specializations_, key, &Specialization::key);
    if (known != specializations_.end()) {
      specializations_.splice(specializations_.begin(), specializations_, known);
    } else {
      specialize(operands);
    }
    std::vector<Datum> inputs;
    for (size_t i = 0; i < declared_.size(); ++i) {
      if (operands.has(i) && !isCompiledIn(operands, i)) inputs.push_back(operands.datum(i));
    }
    specializations_.front().executor.start(inputs);
  }

  void specialize(const Operands& operands) {
    std::optional<Graph> graph;
    while (!(graph = buildFor(operands))) {
      if (detail_ == Detail::Integers) {
        fail(ErrorCode::Unsupported, "its shapes cannot be found from its operands");
      }
      detail_ = detail_ == Detail::Ranks ? Detail::Shapes : Detail::Integers;
      specializations_.clear();
    }
    if (specializations_.size() == kMostPlans) specializations_.pop_back();
    specializations_.emplace_front(keyOf(operands), Executor(compile(std::move(*graph), target_)));
  }

  /// The node as a graph, unless at this detail it would be deferred again.
  std::optional<Graph> buildFor(const Operands& operands) const {
    Builder builder(registry_);
    Values inputs;
    for (size_t i = 0; i < declared_.size(); ++i) {
      if (!operands.has(i)) {
        inputs.emplace_back();
      } else if (isCompiledIn(operands, i)) {
        inputs.push_back(builder.constant(operands.in(i)));
      } else if (!declared_[i].type.isTensor()) {
        inputs.push_back(builder.input("", declared_[i].type));
      } else {
        ValueType type = ValueType::of(operands.in(i));
        if (detail_ == Detail::Ranks)
          std::ranges::generate(type.shape.value(), [] { return Dim::symbol(); });
        inputs.push_back(builder.input("", std::move(type)));
      }
    }
    const Values results = builder.addCopy(node_, inputs);
    const Node& node = builder.graph().nodes().back();
    if (node.resolution == Resolution::Deferred) return std::nullopt;
    try {
      if (node.op->expand) builder.addExpansion(node, inputs);
    } catch (const Deferral&) {
      return std::nullopt;
    }
    return builder.build(results);
  }

  Node node_;
  Target target_;
  const OpRegistry& registry_;
  std::vector<ValueInfo> declared_;
  Detail detail_ = Detail::Ranks;
  /// The most recently used first.
  std::list<Specialization> specializations_;
  bool running_ = false;
};

}  // namespace

KernelFactory deferredKernel(KernelRequest& request) { return copiesOf(DeferredKernel(request)); }

}  // namespace heddle
