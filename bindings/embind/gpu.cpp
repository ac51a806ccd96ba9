// GPUs, for bindings/js/webgpu/.

#include "gpu.h"

#include "boundary.h"
#include "gpu_driver.h"
#include "graph_handle.h"
#include "parcel.h"
#include "webgpu/backend.h"

namespace heddle::js {
namespace {

using webgpu::Turn;

webgpu::Tile tileOf(const val& tile) {
  const auto count = [&](const char* name) { return tile[name].as<int>(); };
  return {count("rowThreads"),      count("columnThreads"), count("rowQuads"),
          count("columnQuads"),     count("depth"),         tile["latency"].as<double>(),
          tile["cost"].as<double>()};
}

std::vector<webgpu::Tile> tilesOf(const val& array) {
  std::vector<webgpu::Tile> tiles;
  for (const val& tile : itemsOf(array)) tiles.push_back(tileOf(tile));
  return tiles;
}

/// From an object that has the members of both Capabilities and Variants.
webgpu::Capabilities capabilitiesOf(const val& given) {
  webgpu::Variants variants{.productTiles = tilesOf(given["productTiles"]),
                            .matrixTiles = tilesOf(given["matrixTiles"]),
                            .matrixSize = given["matrixSize"].as<int>(),
                            .subgroupSize = given["subgroupSize"].as<int>(),
                            .attentionTile = tileOf(given["attentionTile"]),
                            .cores = given["cores"].as<int>(),
                            .dispatchWork = given["dispatchWork"].as<double>(),
                            .packedDot = given["packedDot"].isTrue()};
  for (const val& parts : itemsOf(given["productParts"])) {
    variants.productParts.push_back(parts.as<int>());
  }
  return {.maxBytes = given["maxBytes"].as<size_t>(),
          .timestamps = given["timestamps"].isTrue(),
          .halves = given["halves"].isTrue(),
          .variants = std::move(variants)};
}

std::unique_ptr<GpuHandle> gpuCreate(const val& driver, const val& isInLibrary,
                                     const val& capabilities) {
  const webgpu::ShaderLibrary library{
      [isInLibrary](const std::string& name) { return isInLibrary(name).isTrue(); }};
  return std::make_unique<GpuHandle>(
      std::make_shared<webgpu::Device>(driverOf(driver), library, capabilitiesOf(capabilities)));
}

double gpuBytes(const GpuHandle& gpu) { return static_cast<double>(gpu.device->bytes()); }

void gpuRecover(const GpuHandle& gpu, Turn& turn) { gpu.device->recover(turn); }

std::unique_ptr<Turn> gpuEndTurn(const GpuHandle& gpu) { return gpu.device->endTurn(); }

uintptr_t gpuReadbackBuffer(const Turn& turn) { return idOf(turn.readback.get()); }

size_t gpuReadbackBytes(const Turn& turn) { return turn.bytes; }

bool gpuReceive(const GpuHandle& gpu, Turn& turn, const val& copy) {
  return gpu.device->receive(turn, [&](void* target, size_t offset, size_t bytes) {
    expectSuccess(copy(reinterpret_cast<uintptr_t>(target), offset, bytes));
  });
}

/// Moves the parcel's last tensor to the GPU, or if `blank`, replaces it by one there that is yet
/// to be filled. Gives its buffer, or 0 if it cannot be there.
uintptr_t gpuPlace(const GpuHandle& gpu, Parcel& parcel, bool blank) {
  webgpu::Device& device = *gpu.device;
  Tensor& tensor = parcel.data.back().tensor;
  if (blank && device.fits(tensor)) {
    tensor = device.allocate(tensor);
  } else if (!blank && (tensor.device() == nullptr || tensor.data() != nullptr)) {
    tensor = device.upload(tensor);
  }
  return idOf(device.bufferOf(tensor));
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
  expose<gpuReadbackBytes>("gpuReadbackBytes");
  expose<gpuReceive>("gpuReceive");
  expose<gpuPlace>("gpuPlace");
  expose<graphGainsFromGpu>("graphGainsFromGpu");
}

}  // namespace heddle::js
