// The few WebGPU calls that the backend makes. driver.cpp alone includes WebGPU's headers, which
// only Emscripten has and which its later versions replace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace heddle::webgpu {

/// A share of a WebGPU object.
using Object = std::shared_ptr<void>;

enum class Usage : uint8_t { Tensor, Uniforms, Readback };

/// Binding 0 is a window of this size onto the uniforms. The tensors follow, those that are only
/// read first.
inline constexpr size_t kUniformWindowBytes = 2048;

struct Pipeline {
  Object pipeline;
  Object layout;
  /// How many bindings are only read.
  size_t readCount = 0;
};

/// Commands are recorded until submit(), but write() takes effect before all that is recorded.
/// Nothing here fails: errors arrive later, in the scopes that JavaScript keeps around each turn.
class Driver {
 public:
  /// The most dispatches that can be timed in one submit.
  static constexpr size_t kMaxTimed = 2048;

  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// Its memory is freed with the last share.
  virtual Object createBuffer(size_t bytes, Usage usage) = 0;
  virtual Pipeline createPipeline(const std::string& source, size_t readCount,
                                  size_t writeCount) = 0;
  virtual Object createBindGroup(const Pipeline& pipeline, std::span<void* const> buffers) = 0;

  /// Offsets and sizes are multiples of 4.
  virtual void write(void* buffer, size_t offset, const void* data, size_t bytes) = 0;
  virtual void copy(void* source, void* target, size_t targetOffset, size_t bytes) = 0;
  virtual void dispatch(const Pipeline& pipeline, void* bindGroup, uint32_t uniformOffset,
                        uint32_t groups, bool timed) = 0;
  /// Stores two uint64 counts of nanoseconds for each dispatch that was timed since the last call.
  virtual void resolveTimes(void* target) = 0;
  virtual void submit() = 0;
  /// Drops the objects of its own, which an error may have left invalid.
  virtual void recover() = 0;

  /// Puts the buffer into Emscripten's JsValStore, and gives its handle there.
  virtual int exportBuffer(void* buffer) = 0;
};

/// From the handles of a GPUDevice and its queue in JsValStore. Only under Emscripten.
std::unique_ptr<Driver> importDriver(int device, int queue);

}  // namespace heddle::webgpu
