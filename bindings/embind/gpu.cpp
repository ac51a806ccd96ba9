// GPUs, for bindings/js/webgpu/. WebGPU objects cross as handles of Emscripten's JsValStore.

#include "gpu.h"

#include "boundary.h"
#include "graph_handle.h"
#include "parcel.h"
#include "webgpu/backend.h"

namespace heddle::js {
namespace {

using webgpu::Turn;

/// `library` has the functions of a ShaderLibrary.
std::unique_ptr<GpuHandle> gpuCreate(int device, int queue, const val& library, size_t maxBytes,
                                     bool timestamps, bool halves) {
  const webgpu::ShaderLibrary shaders{
      [library](const std::string& name) { return library["has"](name).isTrue(); },
      [library](const std::string& shader) { return library["link"](shader).as<std::string>(); }};
  return std::make_unique<GpuHandle>(
      std::make_shared<webgpu::Device>(webgpu::importDriver(device, queue), shaders,
                                       webgpu::Capabilities{maxBytes, timestamps, halves}));
}

double gpuBytes(const GpuHandle& gpu) { return static_cast<double>(gpu.device->bytes()); }

void gpuRecover(const GpuHandle& gpu, Turn& turn) { gpu.device->recover(turn); }

std::unique_ptr<Turn> gpuEndTurn(const GpuHandle& gpu) { return gpu.device->endTurn(); }

int gpuReadbackBuffer(const GpuHandle& gpu, const Turn& turn) {
  return gpu.device->driver().exportBuffer(turn.readback.get());
}

void gpuReceive(const GpuHandle& gpu, Turn& turn, const val& copy) {
  gpu.device->receive(turn, [&](void* target, size_t offset, size_t bytes) {
    expectSuccess(copy(reinterpret_cast<uintptr_t>(target), offset, bytes));
  });
}

/// Moves the parcel's last tensor to the GPU, or if `blank`, replaces it by one there that is yet
/// to be filled. Gives its buffer, or 0 if it cannot be there.
int gpuPlace(const GpuHandle& gpu, Parcel& parcel, bool blank) {
  webgpu::Device& device = *gpu.device;
  Tensor& tensor = parcel.data.back().tensor;
  if (blank && device.fits(tensor)) {
    tensor = device.allocate(tensor);
  } else if (!blank && (tensor.device() == nullptr || tensor.data() != nullptr)) {
    tensor = device.upload(tensor);
  }
  void* buffer = device.bufferOf(tensor);
  return buffer != nullptr ? device.driver().exportBuffer(buffer) : 0;
}

bool graphGainsFromGpu(const GraphHandle& handle) { return gainsFromGpu(*handle.graph); }

}  // namespace

void fetchVariables(const Graph& graph) {
  bool fetched = true;
  for (const ValueInfo& value : graph.values()) {
    if (value.variable) fetched &= value.variable->fetch();
  }
  if (!fetched) failToWait();
}

EMSCRIPTEN_BINDINGS(gpu) {
  emscripten::class_<GpuHandle>("Gpu");
  emscripten::class_<Turn>("Turn");
  expose<gpuCreate>("gpuCreate");
  expose<gpuBytes>("gpuBytes");
  expose<gpuRecover>("gpuRecover");
  expose<gpuEndTurn>("gpuEndTurn");
  expose<gpuReadbackBuffer>("gpuReadbackBuffer");
  expose<gpuReceive>("gpuReceive");
  expose<gpuPlace>("gpuPlace");
  expose<graphGainsFromGpu>("graphGainsFromGpu");
}

}  // namespace heddle::js
