#include "webgpu/backend.h"

#include <algorithm>

#include "cpu/backend.h"
#include "cpu/lower/recurrent.h"
#include "ops/nn/recurrent.h"
#include "runtime/planner.h"
#include "webgpu/lower/half_storage.h"
#include "webgpu/lower/lower.h"
#include "webgpu/lower/partition.h"
#include "webgpu/lower/quantized.h"
#include "webgpu/lower/split_weights.h"
#include "webgpu/shader_kernel.h"
#include "webgpu/uploads.h"

namespace heddle {
namespace {

using namespace webgpu;

class WebGpuBackend final : public Backend {
 public:
  WebGpuBackend(std::shared_ptr<Device> device, bool roundsActivations)
      : device_(std::move(device)), roundsActivations_(roundsActivations) {
    device_->addSession();
  }
  ~WebGpuBackend() override { device_->removeSession(); }

  std::shared_ptr<const Backend> host() const override { return cpuBackend(); }

  bool supports(const Graph& graph, const Node& node) const override {
    if (findShaded(graph, node, device_->library()) != nullptr) return true;
    if (cpu::hasRecurrenceKernel(graph, node)) {
      // Its shader binds R whole. The expansion is a loop of products, whose weights can be split.
      const Tensor& weights = graph.value(node.input(ops::RecurrentOperand::kR)).constant;
      return !weights || device_->fits(weights) || device_->fits(storedForm(weights));
    }
    // Shaders for the parts of a float32 operator beat a CPU kernel for the whole.
    const bool isFloat32 =
        node.input(0) != kNoValue && graph.value(node.input(0)).type.dtype == DType::Float32;
    return !(node.op->expand && isFloat32) && host()->supports(graph, node);
  }

  Graph lower(Graph graph, bool optimize, NearMisses* report) const override {
    graph = cpu::lowerRecurrent(std::move(graph));
    if (!optimize) return lowerQuantized(std::move(graph), false, report);
    return webgpu::lower(std::move(graph), device_->capabilities().maxBytes, report);
  }

  Graph partition(Graph graph, bool optimize) const override {
    graph = splitWeights(std::move(graph), *device_);
    graph = webgpu::partition(std::move(graph), optimize, device_->library());
    if (!optimize) return graph;
    return storeAsHalves(std::move(graph), *device_, roundsActivations_);
  }

  KernelFactory createKernel(KernelRequest& request) const override {
    if (!request.node.op->has(kOnDevice)) return hostKernel(request);
    if (request.node.is(kUpload)) return uploadKernel(device_);
    const Shaded* shaded = findShaded(request.graph, request.node, device_->library());
    return shaderKernel(request, *shaded, device_);
  }

 private:
  /// The CPU's heavier operators have kernels only in the forms that it lowers them to, so each
  /// gets a plan of its own.
  KernelFactory hostKernel(KernelRequest& request) const {
    const OpDef& op = *request.node.op;
    if (hasSubgraph(request.node) || op.has(kElementwise) || op.has(kMovesData) ||
        op.has(kImpure)) {
      return host()->createKernel(request);
    }
    const Target target{host(), request.target.optimize, request.target.weights};
    KernelRequest alone(request.graph, request.node, target);
    return deferredKernel(alone);
  }

  std::shared_ptr<Device> device_;
  bool roundsActivations_;
};

}  // namespace

std::shared_ptr<const Backend> webgpuBackend(std::shared_ptr<Device> device,
                                             bool roundsActivations) {
  return std::make_shared<const WebGpuBackend>(std::move(device), roundsActivations);
}

bool gainsFromGpu(const Graph& graph) {
  // About what the CPU gets through in the few milliseconds of a read-back. The size of the weights
  // and of the activations stands in for the work, with any free dimension at its least.
  constexpr double kLeastElements = 4 << 20;
  double elements = 0;
  for (const ValueInfo& value : graph.values()) {
    double size = 1;
    for (const Dim& dim : value.type.shape.value_or(Dims())) {
      size *= static_cast<double>(std::max<int64_t>(dim.lowerBound(), 1));
    }
    if (isFloat(value.type.dtype) || value.isConstant()) elements += size;
  }
  const auto holdsLargeBody = [](const Node& node) {
    return std::ranges::any_of(node.attributes, [](const Attributes::Entry& entry) {
      const auto* body = entry.value.as<GraphRef>();
      return body != nullptr && gainsFromGpu(**body);
    });
  };
  return elements >= kLeastElements || std::ranges::any_of(graph.nodes(), holdsLargeBody);
}

}  // namespace heddle
