#include "webgpu/shader_kernel.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/backend.h"
#include "runtime/executor.h"
#include "webgpu/host_form.h"
#include "webgpu/programs.h"
#include "webgpu/uploads.h"

namespace heddle::webgpu {
namespace {

/// What recording a dispatch is taken to cost.
constexpr uint64_t kDispatchWork = TimeSlice::kWorkBetweenClockReads / 32;

/// What the copies of a kernel share.
struct Compiled {
  std::shared_ptr<Device> device;
  const Shaded* shaded;
  const OpRegistry* registry;
  Node node;
  Label label;
  std::optional<PrintedProgram> program;
  /// Each operand's type and, if it is one, the constant: on the device unless the host reads it.
  std::vector<ValueInfo> operands;
  /// Whether the planner reads elements that may differ from run to run.
  bool readsValues = false;
  /// Whether an operand's size may, so that a shader which has no work now may get some.
  bool varies = false;
};

}  // namespace

class ShaderKernel final : public Kernel {
 public:
  explicit ShaderKernel(std::shared_ptr<const Compiled> compiled)
      : compiled_(std::move(compiled)), device_(*compiled_->device) {}

  Place place() const override { return Place::Device; }
  bool readsOnHost(size_t input) const override { return isHostOperand(*compiled_->shaded, input); }
  void bind(const Operands& /*operands*/) override { planned_ = false; }

  Status run(const Operands& operands, TimeSlice& slice) override {
    if (!onHost_ && isAllOnDevice(operands) && plan(operands)) {
      record(operands);
      slice.spend(kDispatchWork);
      return Status::Done;
    }
    return runOnHost(operands, slice);
  }

  void reset() override {
    if (std::exchange(onHost_, false)) host_.value().abandon();
  }

 private:
  const Tensor& operand(const Operands& operands, size_t input) const {
    const Tensor& constant = compiled_->operands[input].constant;
    return constant ? constant : operands.in(input);
  }

  bool isAllOnDevice(const Operands& operands) const {
    for (size_t i = 0; i < operands.inputCount(); ++i) {
      if (!operands.has(i) || readsOnHost(i)) continue;
      const Tensor& tensor = operand(operands, i);
      if (tensor.size() > 0 && device_.bufferOf(tensor) == nullptr) return false;
    }
    for (size_t i = 0; i < operands.outputCount(); ++i) {
      if (!device_.fits(operands.out(i))) return false;
    }
    return true;
  }

  /// The slots are numbered as Launch does.
  const Tensor& tensorIn(const Operands& operands, std::span<const Tensor> extras,
                         Slot slot) const {
    if (slot < operands.inputCount()) return operand(operands, slot);
    slot -= operands.inputCount() + kMaxRank;
    return slot < operands.outputCount() ? operands.out(slot)
                                         : extras[slot - operands.outputCount()];
  }

  /// Tells whether the shaders can take these sizes.
  bool plan(const Operands& operands) try {
    if (planned_ && !compiled_->readsValues && recoveries_ == device_.recoveries()) return true;
    planned_ = false;
    recoveries_ = device_.recoveries();
    Launch launch(compiled_->node, operands, device_);
    compiled_->shaded->plan(launch);
    extras_ = std::move(launch.extras_);
    dispatches_ = std::move(launch.dispatches_);
    for (Dispatch& dispatch : dispatches_) {
      if (dispatch.groups_ == 0 && !compiled_->varies) continue;
      compile(dispatch, operands, dispatch.writes_[0] == launch.result());
    }
    return planned_ = true;
  } catch (const Declined&) {
    return false;
  }

  /// Describes the shader in the lines that bindings/js/webgpu/linker.ts reads.
  void compile(Dispatch& dispatch, const Operands& operands, bool givesResult) const {
    std::string description = text(dispatch.shader_, "\n", dispatch.defines_);
    const auto bind = [&](const std::vector<Slot>& slots) {
      description += '\n';
      for (const Slot slot : slots) {
        if (slot == Launch::kAbsent) {
          description += "absent ";
        } else {
          description += text(tensorIn(operands, extras_, slot).dtype(), " ");
          dispatch.bindings_.push_back(slot);
        }
      }
    };
    const PrintedProgram none;
    const PrintedProgram& program = givesResult && compiled_->program ? *compiled_->program : none;
    bind(dispatch.reads_);
    bind(program.terms);
    const size_t readCount = dispatch.bindings_.size();
    bind(dispatch.writes_);
    description += text("\n", dispatch.viewCount_, "\n", program.code);
    for (const size_t term : program.terms) {
      dispatch.view(ops::broadcastView(operands.in(term).shape(), operands.out().shape()));
    }
    const size_t writeCount = dispatch.bindings_.size() - readCount + (dispatch.checks_ ? 1 : 0);
    dispatch.pipeline_ = device_.pipeline(description, readCount, writeCount);
  }

  /// The result in the buffer of the first operand, if the plan and that buffer allow it.
  Tensor extend(const Operands& operands) const {
    if (dispatches_.empty() || !dispatches_[0].copiesStart_) return {};
    const Tensor& start = operand(operands, 0);
    // A dispatch may not read the buffer that it writes.
    if (device_.bufferOf(start) == device_.bufferOf(operand(operands, 1))) return {};
    return device_.extend(start, operands.out());
  }

  void record(const Operands& operands) {
    const Tensor extended = extend(operands);
    for (size_t i = 0; i < operands.outputCount(); ++i) {
      operands.setOutput(i, i == 0 && extended ? extended : device_.allocate(operands.out(i)));
    }
    std::vector<Tensor> extras = extras_;
    for (Tensor& extra : extras) {
      if (extra.device() == nullptr) extra = device_.allocate(extra);
    }
    for (const Dispatch& dispatch : dispatches_) {
      if (dispatch.groups_ == 0 || (dispatch.copiesStart_ && extended)) continue;
      bound_.clear();
      for (const Slot slot : dispatch.bindings_)
        bound_.push_back(&tensorIn(operands, extras, slot));
      device_.dispatch(dispatch.pipeline_, bound_, dispatch.uniforms_, dispatch.groups_,
                       dispatch.checks_ ? compiled_->label : nullptr);
    }
  }

  Status runOnHost(const Operands& operands, TimeSlice& slice) {
    if (!host_) {
      host_.emplace(heddle::compile(hostForm(*compiled_->registry, compiled_->node,
                                             compiled_->operands, operands, *compiled_->shaded),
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
  /// The device's, when the plan was made.
  uint32_t recoveries_ = 0;
  std::vector<Dispatch> dispatches_;
  std::vector<Tensor> extras_;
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
  compiled.program = printProgram(request.graph, node, shaded.epiloguePosition, device->library());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    ValueInfo& operand = compiled.operands.emplace_back();
    if (!request.has(i)) continue;
    operand.type = request.input(i).type;
    compiled.varies |= !toInts(operand.type.shape.value());
    if (isHostOperand(shaded, i)) {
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
