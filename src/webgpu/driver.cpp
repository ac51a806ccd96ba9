#include "webgpu/driver.h"

#ifdef __EMSCRIPTEN__

#include <emscripten/html5_webgpu.h>
#include <webgpu/webgpu.h>

#include <algorithm>
#include <array>

namespace heddle::webgpu {
namespace {

/// The uniforms, and the storage buffers that every device offers.
constexpr size_t kMaxBindings = 9;
constexpr uint32_t kMaxGroupsPerDimension = 65535;

/// One deleter type for all objects keeps the code small.
Object own(void* handle, void (*release)(void*)) { return {handle, release}; }

template <auto Release, class Handle>
Object own(Handle handle) {
  return own(handle, [](void* object) { Release(static_cast<Handle>(object)); });
}

template <class Handle>
Handle as(const Object& object) {
  return static_cast<Handle>(object.get());
}

WGPUBuffer asBuffer(void* buffer) { return static_cast<WGPUBuffer>(buffer); }

void destroyBuffer(WGPUBuffer buffer) {
  wgpuBufferDestroy(buffer);
  wgpuBufferRelease(buffer);
}

class EmscriptenDriver final : public Driver {
 public:
  EmscriptenDriver(int device, int queue)
      : device_(emscripten_webgpu_import_device(device)),
        queue_(emscripten_webgpu_import_queue(queue)) {}

  ~EmscriptenDriver() override {
    wgpuQueueRelease(queue_);
    wgpuDeviceRelease(device_);
  }

  Object createBuffer(size_t bytes, Usage usage) override {
    const WGPUBufferUsageFlags flags =
        usage == Usage::Uniforms ? WGPUBufferUsage_Uniform
        : usage == Usage::Readback
            ? WGPUBufferUsage_MapRead
            : WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_QueryResolve;
    const WGPUBufferDescriptor descriptor{.usage = flags | WGPUBufferUsage_CopyDst, .size = bytes};
    return own<destroyBuffer>(wgpuDeviceCreateBuffer(device_, &descriptor));
  }

  Pipeline createPipeline(const std::string& source, size_t readCount, size_t writeCount) override {
    std::array<WGPUBindGroupLayoutEntry, kMaxBindings> entries{};
    const size_t count = 1 + readCount + writeCount;
    for (uint32_t i = 0; i < count; ++i) {
      const WGPUBufferBindingType type = i == 0           ? WGPUBufferBindingType_Uniform
                                         : i <= readCount ? WGPUBufferBindingType_ReadOnlyStorage
                                                          : WGPUBufferBindingType_Storage;
      entries.at(i) = {.binding = i,
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = type, .hasDynamicOffset = i == 0}};
    }
    const WGPUBindGroupLayoutDescriptor group{.entryCount = count, .entries = entries.data()};
    WGPUBindGroupLayout groupLayout = wgpuDeviceCreateBindGroupLayout(device_, &group);
    const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1,
                                              .bindGroupLayouts = &groupLayout};
    const WGPUShaderModuleWGSLDescriptor code{
        .chain = {.sType = WGPUSType_ShaderModuleWGSLDescriptor}, .code = source.c_str()};
    const WGPUShaderModuleDescriptor module{.nextInChain = &code.chain};
    const WGPUComputePipelineDescriptor descriptor{
        .layout = wgpuDeviceCreatePipelineLayout(device_, &groups),
        .compute = {.module = wgpuDeviceCreateShaderModule(device_, &module),
                    .entryPoint = "main"}};
    WGPUComputePipeline pipeline = wgpuDeviceCreateComputePipeline(device_, &descriptor);
    wgpuShaderModuleRelease(descriptor.compute.module);
    wgpuPipelineLayoutRelease(descriptor.layout);
    return {own<wgpuComputePipelineRelease>(pipeline), own<wgpuBindGroupLayoutRelease>(groupLayout),
            readCount};
  }

  Object createBindGroup(const Pipeline& pipeline, std::span<void* const> buffers) override {
    std::array<WGPUBindGroupEntry, kMaxBindings> entries{};
    for (uint32_t i = 0; i < buffers.size(); ++i) {
      entries.at(i) = {.binding = i,
                       .buffer = asBuffer(buffers[i]),
                       .size = i == 0 ? kUniformWindowBytes : WGPU_WHOLE_SIZE};
    }
    const WGPUBindGroupDescriptor descriptor{.layout = as<WGPUBindGroupLayout>(pipeline.layout),
                                             .entryCount = buffers.size(),
                                             .entries = entries.data()};
    return own<wgpuBindGroupRelease>(wgpuDeviceCreateBindGroup(device_, &descriptor));
  }

  void write(void* buffer, size_t offset, const void* data, size_t bytes) override {
    wgpuQueueWriteBuffer(queue_, asBuffer(buffer), offset, data, bytes);
  }

  void copy(void* source, void* target, size_t targetOffset, size_t bytes) override {
    wgpuCommandEncoderCopyBufferToBuffer(encoder(), asBuffer(source), 0, asBuffer(target),
                                         targetOffset, bytes);
  }

  void dispatch(const Pipeline& pipeline, void* bindGroup, uint32_t uniformOffset, uint32_t groups,
                bool timed) override {
    if (timed) {
      // Only a whole pass can be timed.
      const WGPUComputePassTimestampWrites writes{queries(), queryCount_, queryCount_ + 1};
      const WGPUComputePassDescriptor descriptor{.timestampWrites = &writes};
      WGPUCommandEncoder commands = encoder();
      pass_ = wgpuCommandEncoderBeginComputePass(commands, &descriptor);
      queryCount_ += 2;
    } else if (pass_ == nullptr) {
      WGPUCommandEncoder commands = encoder();
      pass_ = wgpuCommandEncoderBeginComputePass(commands, nullptr);
    }
    wgpuComputePassEncoderSetPipeline(pass_, as<WGPUComputePipeline>(pipeline.pipeline));
    wgpuComputePassEncoderSetBindGroup(pass_, 0, static_cast<WGPUBindGroup>(bindGroup), 1,
                                       &uniformOffset);
    const uint32_t rows = (groups - 1) / kMaxGroupsPerDimension + 1;
    wgpuComputePassEncoderDispatchWorkgroups(pass_, (groups - 1) / rows + 1, rows, 1);
  }

  void resolveTimes(void* target) override {
    wgpuCommandEncoderResolveQuerySet(encoder(), queries(), 0, queryCount_, asBuffer(target), 0);
    queryCount_ = 0;
  }

  void submit() override {
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder(), nullptr);
    wgpuQueueSubmit(queue_, 1, &commands);
    wgpuCommandBufferRelease(commands);
    encoder_.reset();
  }

  void recover() override { queries_.reset(); }

  int exportBuffer(void* buffer) override {
    return emscripten_webgpu_export_buffer(asBuffer(buffer));
  }

 private:
  /// The encoder, outside any pass.
  WGPUCommandEncoder encoder() {
    if (pass_ != nullptr) {
      wgpuComputePassEncoderEnd(pass_);
      wgpuComputePassEncoderRelease(pass_);
      pass_ = nullptr;
    }
    if (!encoder_) {
      encoder_ = own<wgpuCommandEncoderRelease>(wgpuDeviceCreateCommandEncoder(device_, nullptr));
    }
    return as<WGPUCommandEncoder>(encoder_);
  }

  WGPUQuerySet queries() {
    const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp,
                                            .count = 2 * kMaxTimed};
    if (!queries_) {
      queries_ = own<wgpuQuerySetRelease>(wgpuDeviceCreateQuerySet(device_, &descriptor));
    }
    return as<WGPUQuerySet>(queries_);
  }

  WGPUDevice device_;
  WGPUQueue queue_;
  Object encoder_;
  WGPUComputePassEncoder pass_ = nullptr;
  Object queries_;
  uint32_t queryCount_ = 0;
};

}  // namespace

std::unique_ptr<Driver> importDriver(int device, int queue) {
  return std::make_unique<EmscriptenDriver>(device, queue);
}

}  // namespace heddle::webgpu

#endif
