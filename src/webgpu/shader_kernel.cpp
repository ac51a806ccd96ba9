#include "webgpu/shader_kernel.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/backend.h"
#include "runtime/executor.h"
#include "webgpu/device/uniforms.h"
#include "webgpu/host_form.h"
#include "webgpu/programs.h"
#include "webgpu/uploads.h"

namespace heddle::webgpu {
namespace {

/// The share of a time slice that recording one dispatch is assumed to use.
constexpr uint64_t kDispatchWork = TimeSlice::kWorkBetweenClockReads / 32;

/// What the copies of a kernel share.
struct Compiled {
  std::shared_ptr<Device> device;
  const Shaded* shaded;
  const OpRegistry* registry;
  Node node;
  Label label;
  std::optional<PrintedProgram> program;
  /// Each operand's type, and its value if it is a constant. A constant is on the device unless
  /// the host reads it.
  std::vector<ValueInfo> operands;
  /// For each operand, whether it is read on the host. A run asks this, so it is worked out once.
  std::vector<bool> hostOperands;
  /// Whether the planner reads elements that may differ from run to run.
  bool readsValues = false;
  /// Whether an operand's size may change, so that a shader which has no work now may get some.
  bool varies = false;
};

}  // namespace

class ShaderKernel final : public Kernel {
 public:
  explicit ShaderKernel(std::shared_ptr<const Compiled> compiled)
      : compiled_(std::move(compiled)), device_(*compiled_->device) {}

  Place place() const override { return Place::Device; }
  bool readsOnHost(size_t input) const override { return compiled_->hostOperands[input]; }

  /// All the steps of a segment are bound before any runs, so their pipelines compile together.
  void bind(const Operands& operands) override {
    planned_ = false;
    if (!compiled_->readsValues && allFit(operands)) plan(operands);
  }

  Status run(const Operands& operands, TimeSlice& slice) override {
    if (!recording_) {
      if (onHost_ || !isAllOnDevice(operands) || !plan(operands)) return runOnHost(operands, slice);
      if (!isCompiled()) return Status::Waiting;
      startRecording(operands);
    }
    return record(operands, *recording_, slice);
  }

  void reset() override {
    recording_.reset();
    if (std::exchange(onHost_, false)) host_.value().abandon();
  }

 private:
  /// How far a run has got. It may pause between the rounds of a dispatch.
  struct Recording {
    /// As `extras_`, but the temporaries have memory.
    std::vector<Tensor> extras;
    size_t dispatch = 0;
    uint32_t round = 0;
  };

  const Tensor& operand(const Operands& operands, size_t input) const {
    const Tensor& constant = compiled_->operands[input].constant;
    return constant ? constant : operands.in(input);
  }

  bool allFit(const Operands& operands) const {
    for (size_t i = 0; i < operands.inputCount(); ++i) {
      if (operands.has(i) && !readsOnHost(i) && !device_.fits(operand(operands, i))) return false;
    }
    return resultsFit(operands);
  }

  bool resultsFit(const Operands& operands) const {
    for (size_t i = 0; i < operands.outputCount(); ++i) {
      if (!device_.fits(operands.out(i))) return false;
    }
    return true;
  }

  bool isAllOnDevice(const Operands& operands) const {
    for (size_t i = 0; i < operands.inputCount(); ++i) {
      if (!operands.has(i) || readsOnHost(i)) continue;
      const Tensor& tensor = operand(operands, i);
      if (tensor.size() > 0 && device_.bufferOf(tensor) == nullptr) return false;
    }
    return resultsFit(operands);
  }

  /// The tensor in a slot. Slots are numbered as in Launch: operands, results, then extras.
  const Tensor& tensorIn(const Operands& operands, std::span<const Tensor> extras,
                         Slot slot) const {
    if (slot < operands.inputCount()) return operand(operands, slot);
    slot -= operands.inputCount() + kMaxRank;
    return slot < operands.outputCount() ? operands.out(slot)
                                         : extras[slot - operands.outputCount()];
  }

  /// Tells whether the shaders can take these sizes.
  bool plan(const Operands& operands) try {
    if (recoveries_ != device_.recoveries()) {
      recoveries_ = device_.recoveries();
      dispatches_.clear();
    } else if (planned_ && !compiled_->readsValues) {
      return true;
    }
    planned_ = false;
    Launch launch(compiled_->node, operands, compiled_->operands, device_,
                  compiled_->varies && dispatches_.empty());
    compiled_->shaded->plan(launch);
    extras_ = std::move(launch.extras_);
    starts_ = std::move(launch.starts_);
    for (Dispatch& dispatch : launch.dispatches_) {
      if (dispatch.groups_ == 0 && !launch.foresees) continue;
      const bool givesResult = dispatch.slots_[dispatch.firstWrite()] == launch.result();
      if (givesResult && compiled_->program) addEpilogue(dispatch, *compiled_->program, operands);
      fillInDtypes(dispatch, operands);
      dispatch.pipeline_ = pipelineFor(dispatch.use_);
    }
    dispatches_ = std::move(launch.dispatches_);
    std::erase_if(dispatches_, [](const Dispatch& dispatch) { return dispatch.groups_ == 0; });
    return planned_ = true;
  } catch (const Declined&) {
    return false;
  }

  static void addEpilogue(Dispatch& dispatch, const PrintedProgram& program,
                          const Operands& operands) {
    dispatch.use_.program = program.code;
    dispatch.use_.firstTermView = dispatch.viewCount_;
    std::ranges::copy(program.constants, &dispatch.uniforms_[kConstants]);
    for (const size_t term : program.terms) {
      dispatch.addTerm(term, ops::broadcastView(operands.in(term).shape(), operands.out().shape()));
    }
  }

  void fillInDtypes(Dispatch& dispatch, const Operands& operands) const {
    ShaderUse& use = dispatch.use_;
    auto slot = dispatch.slots_.begin();
    for (std::vector<Binding>* bindings : {&use.reads, &use.terms, &use.writes}) {
      for (Binding& binding : *bindings) {
        if (*slot != Launch::kAbsent) binding.dtype = tensorIn(operands, extras_, *slot).dtype();
        ++slot;
      }
    }
  }

  /// A plan for new sizes usually needs the previous plan's pipelines. Searching those is quicker
  /// than building a key for the device's cache.
  Object pipelineFor(const ShaderUse& use) {
    for (const Dispatch& earlier : dispatches_) {
      if (earlier.use_ == use) return earlier.pipeline_;
    }
    mayBeCompiling_ = true;
    return device_.pipeline(use);
  }

  bool isCompiled() {
    mayBeCompiling_ =
        mayBeCompiling_ && std::ranges::any_of(dispatches_, [&](const Dispatch& dispatch) {
          return !device_.isCompiled(dispatch.pipeline_);
        });
    return !mayBeCompiling_;
  }

  /// A result that begins with an operand's bytes, in that operand's own buffer if it can.
  Tensor grow(const Operands& operands, size_t input, size_t output) const {
    const Tensor& start = operand(operands, input);
    // A dispatch may not read the buffer that it writes.
    bool isReadToo = false;
    for (size_t other = 0; other < operands.inputCount(); ++other) {
      if (other == input || !operands.has(other) || readsOnHost(other)) continue;
      isReadToo |= device_.bufferOf(operand(operands, other)) == device_.bufferOf(start);
    }
    return device_.grow(start, operands.out(output), !isReadToo);
  }

  /// Gives the results and the temporaries their memory.
  void startRecording(const Operands& operands) {
    for (size_t i = 0; i < operands.outputCount(); ++i) {
      const bool grows = !starts_.empty() && starts_[i] != Launch::kAbsent;
      operands.setOutput(i,
                         grows ? grow(operands, starts_[i], i) : device_.allocate(operands.out(i)));
    }
    std::vector<Tensor> extras = extras_;
    for (Tensor& extra : extras) {
      if (extra.device() == nullptr) extra = device_.allocate(extra);
    }
    recording_ = Recording{std::move(extras)};
  }

  Status record(const Operands& operands, Recording& at, TimeSlice& slice) {
    for (; at.dispatch < dispatches_.size(); ++at.dispatch, at.round = 0) {
      const Dispatch& dispatch = dispatches_[at.dispatch];
      size_t readCount = 0;
      bound_.clear();
      for (size_t i = 0; i < dispatch.slots_.size(); ++i) {
        if (i == dispatch.firstWrite()) readCount = bound_.size();
        const Slot slot = dispatch.slots_[i];
        if (slot != Launch::kAbsent) bound_.push_back(&tensorIn(operands, at.extras, slot));
      }
      const Label none;
      while (at.round < dispatch.rounds_) {
        device_.dispatch({dispatch.pipeline_.get(), bound_, readCount, dispatch.uniforms_,
                          dispatch.groups_, at.round++, dispatch.work_,
                          dispatch.use_.checksIndices ? compiled_->label : none,
                          dispatch.relaysFaults_});
        if (slice.spend(kDispatchWork) && at.round < dispatch.rounds_) return Status::Yield;
      }
    }
    recording_.reset();
    return Status::Done;
  }

  Status runOnHost(const Operands& operands, TimeSlice& slice) {
    if (!host_) {
      host_.emplace(heddle::compile(
          hostForm(*compiled_->registry, compiled_->node, compiled_->operands, operands),
          {cpuBackend(), false}));
    }
    if (!onHost_) {
      std::vector<Datum> inputs;
      for (size_t i = 0; i < operands.inputCount(); ++i) {
        if (operands.has(i) && !isOnHost(compiled_->operands[i].constant))
          inputs.emplace_back(operand(operands, i));
      }
      host_->start(inputs);
    }
    onHost_ = true;
    const Status status = host_->resume(slice);
    if (status != Status::Done) return status;
    onHost_ = false;
    size_t output = 0;
    for (Datum& result : host_->finish()) {
      if (!result.tensor.fetch()) return Status::Waiting;
      operands.setOutput(output++, device_.upload(result.tensor));
    }
    return Status::Done;
  }

  std::shared_ptr<const Compiled> compiled_;
  Device& device_;
  bool planned_ = false;
  bool mayBeCompiling_ = false;
  /// How often the device had recovered from an error when the plan was made.
  uint32_t recoveries_ = 0;
  std::vector<Dispatch> dispatches_;
  std::vector<Tensor> extras_;
  std::vector<Slot> starts_;
  std::optional<Recording> recording_;
  std::vector<const Tensor*> bound_;
  std::optional<Executor> host_;
  /// Whether host_ is in the middle of a run.
  bool onHost_ = false;
};

KernelFactory shaderKernel(KernelRequest& request, const Shaded& shaded,
                           const std::shared_ptr<Device>& device) {
  const Node& node = request.node;
  Compiled compiled{device, &shaded, request.graph.registry(), node,
                    std::make_shared<const std::string>(text(node))};
  compiled.program = printProgram(request.graph, node, device->library());
  compiled.hostOperands.resize(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    ValueInfo& operand = compiled.operands.emplace_back();
    if (!request.has(i)) continue;
    operand.type = request.input(i).type;
    compiled.varies |= !toInts(operand.type.shape.value());
    if (isHostOperand(shaded, node, i)) {
      compiled.hostOperands[i] = true;
      operand.constant = request.input(i).constant;
      compiled.readsValues |= !operand.isConstant();
    } else if (request.constant(i) != nullptr) {
      operand.constant = uploadConstant(request, i, *device);
    }
  }
  return [shared = std::make_shared<const Compiled>(std::move(compiled))] {
    return std::make_unique<ShaderKernel>(shared);
  };
}

}  // namespace heddle::webgpu
