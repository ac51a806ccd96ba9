// The few WebGPU calls that the backend makes. bindings/js/webgpu/driver.ts makes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "webgpu/device/shader_use.h"

namespace heddle::webgpu {

/// A share of a WebGPU object. The pointer is only a name, which no later object is given.
using Object = std::shared_ptr<void>;

enum class Usage : uint8_t { Tensor, Uniforms, Readback };

/// Binding 0 is a window of this size onto the uniforms. The tensors follow, those that are only
/// read first.
inline constexpr size_t kUniformWindowBytes = 2304;

/// JavaScript reads this from the heap, as four words.
struct DispatchCall {
  void* pipeline;
  void* bindGroup;
  uint32_t uniformOffset;
  uint32_t groups;
};

/// Commands are recorded until submit(), but write() takes effect before all that is recorded.
/// Nothing here fails: errors arrive later, in the scopes that JavaScript keeps around each turn.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// Its memory is freed with the last share.
  virtual Object createBuffer(size_t bytes, Usage usage) = 0;
  /// Starts to compile it. The turn lasts until that is done.
  virtual Object createPipeline(const ShaderUse& use) = 0;
  /// If it is not, the turn lasts until it is.
  virtual bool isCompiled(void* pipeline) = 0;
  virtual Object createBindGroup(void* pipeline, std::span<void* const> buffers) = 0;

  /// Offsets and sizes are multiples of 4.
  virtual void write(void* buffer, size_t offset, const void* data, size_t bytes) = 0;
  virtual void copy(void* source, void* target, size_t targetOffset, size_t bytes) = 0;
  virtual void dispatch(std::span<const DispatchCall> calls, bool timed) = 0;
  /// Stores two uint64 counts of nanoseconds for each dispatch that was timed since the last call.
  virtual void resolveTimes(void* target) = 0;
  virtual void submit() = 0;
  /// Drops the objects of its own, which an error may have left invalid.
  virtual void recover() = 0;
};

}  // namespace heddle::webgpu
