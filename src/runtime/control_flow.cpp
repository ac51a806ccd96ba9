#include "runtime/control_flow.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "base/finally.h"
#include "base/join.h"
#include "ops/control/control_flow.h"
#include "runtime/executor.h"

namespace heddle {
namespace {

/// A compiled body. One that does not fit its operands fails when it is started, since it may never
/// be.
class Body {
 public:
  Body(KernelRequest& request, std::string_view name, const std::function<Graph()>& make) {
    try {
      executor_.emplace(compile(make(), request.target));
      request.bodies.push_back({name, &executor_->plan()});
    } catch (const Error& error) {
      if (!isAboutOperands(error)) throw;
      error_ = error;
    }
  }

  /// Starts a run on `inputs` unless one is under way, and goes on with it. It is done once the
  /// host can read its first output too, if that `isCondition`.
  /// The run takes over the inputs in `given`, so that its steps may reuse their memory.
  Status run(std::span<const Datum> inputs, TimeSlice& slice, bool isCondition = false,
             std::span<Datum> given = {}) {
    if (!executor_) throw Error(error_.value());
    if (!running_) executor_->start(inputs);
    releaseElements(given);
    running_ = true;
    Status status = executor_->resume(slice);
    if (status == Status::Done && isCondition && !executor_->fetchOutput(0))
      status = Status::Waiting;
    return status;
  }

  /// Ends a run that is done. `results` keeps the memory of its shapes from call to call.
  void finish(std::vector<Datum>& results) {
    executor_.value().collect(results);
    executor_.value().commit();
    running_ = false;
  }

  void reset() {
    if (std::exchange(running_, false)) executor_.value().abandon();
  }

 private:
  std::optional<Executor> executor_;
  std::optional<Error> error_;
  bool running_ = false;
};

std::vector<ValueInfo> operandsOf(const KernelRequest& request) {
  std::vector<ValueInfo> operands;
  for (const ValueId id : request.node.inputs)
    operands.push_back(id != kNoValue ? request.graph.value(id) : ValueInfo());
  return operands;
}

/// A body's constant captures are compiled into it, so the node itself no longer needs them.
void absorbConstants(KernelRequest& request, size_t first) {
  for (size_t i = first; i < request.node.inputs.size(); ++i) {
    if (request.constant(i) != nullptr) request.absorb(i);
  }
}

/// Lets go of the operands from `first` on that only a body still needs, once that holds them. The
/// body may then edit them in place.
void releaseSpent(const Operands& operands, size_t first) {
  for (size_t i = first; i < operands.inputCount(); ++i) {
    if (Datum* spent = operands.spent(i)) releaseElements(*spent);
  }
}

int64_t onlyElement(const Tensor& tensor, const char* what) {
  if (tensor.size() != 1)
    fail(ErrorCode::ShapeMismatch, what, " must have one element, not ", tensor);
  return tensor.intAt(0);
}

class IfKernel final : public Kernel {
 public:
  explicit IfKernel(KernelRequest& request)
      : then_(branch(request, "then_branch")), else_(branch(request, "else_branch")) {
    absorbConstants(request, 1);
  }

  bool allocatesResults() const override { return true; }
  Place place() const override { return Place::Nested; }
  bool readsOnHost(size_t input) const override { return input == 0; }

  Status run(const Operands& operands, TimeSlice& slice) override {
    Body& taken = onlyElement(operands.in(0), "the condition") != 0 ? then_ : else_;
    const Finally release([this] { releaseElements(captures_); });
    captures_.resize(operands.inputCount() - 1);
    for (size_t i = 0; i < captures_.size(); ++i) captures_[i] = operands.datum(i + 1);
    releaseSpent(operands, 1);
    const Status status = taken.run(captures_, slice, false, captures_);
    if (status != Status::Done) return status;
    std::vector<Datum> results;
    taken.finish(results);
    for (size_t i = 0; i < results.size(); ++i) operands.setOutput(i, std::move(results[i]));
    return Status::Done;
  }

  void reset() override {
    then_.reset();
    else_.reset();
  }

 private:
  static Body branch(KernelRequest& request, std::string_view name) {
    const std::vector<ValueInfo> operands = operandsOf(request);
    return {request, name, [&] {
              return specialize(*request.attributes.graph(name), std::span(operands).subspan(1));
            }};
  }

  Body then_;
  Body else_;
  /// Kept between runs for the memory of their shapes.
  std::vector<Datum> captures_;
};

/// Stacks the items without fetching them, if they are alike and their device can; else gives none.
Tensor stackOnDevice(std::span<const Tensor> items) {
  const auto isLikeFirst = [&](const Tensor& item) {
    return item.device() != nullptr && item.dtype() == items[0].dtype() &&
           item.shape() == items[0].shape();
  };
  if (items.empty() || !std::ranges::all_of(items, isLikeFirst)) return {};
  std::shared_ptr<Storage> storage = items[0].device()->join(items);
  if (!storage) return {};
  Shape shape = items[0].shape();
  shape.insert(shape.begin(), std::ssize(items));
  return {items[0].dtype(), std::move(shape), std::move(storage)};
}

class LoopKernel final : public Kernel {
 public:
  explicit LoopKernel(KernelRequest& request)
      : body_(request, "body",
              [&] { return ops::fitLoopBody(request.attributes, operandsOf(request)); }),
        attributes_(request.attributes),
        carried_(ops::carriedCount(attributes_)) {
    absorbConstants(request, 2 + carried_);
  }

  bool allocatesResults() const override { return true; }
  Place place() const override { return Place::Nested; }
  bool readsOnHost(size_t input) const override { return input < 2; }

  Status run(const Operands& operands, TimeSlice& slice) override {
    if (inputs_.empty()) begin(operands);
    while (iteration_ < limit_ && going_) {
      const Status status =
          body_.run(inputs_, slice, true, std::span(inputs_).subspan(2, carried_));
      if (status != Status::Done) return status;
      body_.finish(results_);
      advance();
      if (slice.spend(kIterationWork)) return Status::Yield;
    }
    bool fetched = true;
    stackedOnDevice_.resize(stacks_.size());
    for (size_t i = 0; i < stacks_.size(); ++i) {
      if (!stackedOnDevice_[i]) stackedOnDevice_[i] = stackOnDevice(stacks_[i]);
      if (stackedOnDevice_[i]) continue;
      for (Tensor& item : stacks_[i]) fetched &= item.fetch();
    }
    if (!fetched) return Status::Waiting;
    for (size_t i = 0; i < operands.outputCount(); ++i) {
      operands.setOutput(i, i < carried_ ? inputs_[2 + i].owned() : stack(operands, i));
    }
    reset();
    return Status::Done;
  }

  void reset() override {
    body_.reset();
    inputs_.clear();
    results_.clear();
    stacks_.clear();
    stackedOnDevice_.clear();
  }

 private:
  /// So that a body with no steps at all still lets the clock be read.
  static constexpr uint64_t kIterationWork = 4096;

  void begin(const Operands& operands) {
    iteration_ = 0;
    limit_ = operands.has(0) ? onlyElement(operands.in(0), "the trip count")
                             : std::numeric_limits<int64_t>::max();
    going_ = !operands.has(1) || onlyElement(operands.in(1), "the condition") != 0;
    // The body runs only while the condition is true. If it passes that on, nothing is copied.
    inputs_ = {Tensor::borrow(DType::Int64, {}, &iteration_), Tensor::scalar(DType::Bool, 1)};
    for (size_t i = 2; i < operands.inputCount(); ++i) inputs_.push_back(operands.datum(i));
    stacks_.resize(operands.outputCount() - carried_);
    // Without any iteration, the operands give the shapes of the stacks.
    if (going_ && limit_ > 0) releaseSpent(operands, 2);
  }

  void advance() {
    ++iteration_;
    going_ = onlyElement(results_[0].tensor, "the body's condition") != 0;
    releaseElements(results_[0]);
    for (size_t i = 0; i < carried_; ++i) std::swap(inputs_[2 + i], results_[1 + i]);
    for (size_t i = 0; i < stacks_.size(); ++i)
      stacks_[i].push_back(std::move(results_[1 + carried_ + i].tensor));
  }

  Datum stack(const Operands& operands, size_t output) const {
    if (stackedOnDevice_[output - carried_]) return stackedOnDevice_[output - carried_];
    if (iteration_ > 0) return join(stacks_[output - carried_], 0, true);
    // With no item to go by, the other dimensions are what inference can tell, or else 0.
    const Graph& stored = *attributes_.graph("body");
    std::vector<ValueInfo> infos(operands.inputCount());
    for (size_t i = 2; i < infos.size(); ++i) {
      const Datum& datum = operands.datum(i);
      infos[i].type =
          datum.isTensor() ? ValueType::of(datum.tensor) : stored.value(stored.inputs()[i]).type;
      if (datum.tensor.size() <= kMaxContents && datum.tensor.device() == nullptr)
        infos[i].constant = datum.tensor;
    }
    const Graph body = ops::fitLoopBody(attributes_, infos);
    const ValueType& item = body.value(body.outputs()[output + 1].value).type;
    Shape shape{0};
    for (const Dim& dim : item.shape.value_or(Dims()))
      shape.push_back(dim.isConstant() ? dim.value() : 0);
    return Tensor::allocate(item.dtype, std::move(shape));
  }

  Body body_;
  Attributes attributes_;
  size_t carried_;

  /// The body's inputs; empty between runs.
  std::vector<Datum> inputs_;
  std::vector<Datum> results_;
  std::vector<std::vector<Tensor>> stacks_;
  std::vector<Tensor> stackedOnDevice_;
  int64_t iteration_ = 0;
  int64_t limit_ = 0;
  bool going_ = false;
};

}  // namespace

void addControlFlowKernels(KernelTable& table) {
  table.add("If", [](KernelRequest& request) { return copiesOf(IfKernel(request)); });
  table.add("Loop", [](KernelRequest& request) { return copiesOf(LoopKernel(request)); });
}

}  // namespace heddle
