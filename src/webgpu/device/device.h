// One GPUDevice: the tensors on it, its pipelines, and the commands that are being recorded.
//
// The engine never blocks, so it works in turns. In a turn it records all that it can, and submits
// it in batches, so that the GPU works meanwhile. endTurn() submits the rest together with one copy
// of everything that the host has asked for; the caller waits until that can be mapped, calls
// receive(), and gives the engine its next turn.
//
// Only then is it known whether the turn has failed, and not which of its objects are invalid. So
// nothing that a turn computes may outlive its run before receive(), and the caller passes a failed
// turn to recover(), which has all else that it made be made again.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/tensor.h"
#include "webgpu/device/buffer_pool.h"
#include "webgpu/device/variants.h"

namespace heddle::webgpu {

struct Block;
class Memory;

/// The WGSL, which is no part of the binary.
struct ShaderLibrary {
  /// Whether it has a function of this name.
  std::function<bool(const std::string&)> has;
};

struct Capabilities {
  /// The largest buffer that can be bound. A multiple of 256, and that much below the largest.
  size_t maxBytes = 0;
  bool timestamps = false;
  /// Whether a shader can store a float16 without atomics: the feature `shader-f16`.
  bool halves = false;
  Variants variants;
};

/// The name of a node whose shader checks indices.
using Label = std::shared_ptr<const std::string>;

/// What a shader that relays faults stores after a bad index. It is RELAYED_FAULT in WGSL.
inline constexpr uint32_t kRelayedFault = 0x80000000;

/// What a turn has asked of the device.
struct Turn {
  /// One that outlives the run. Its elements are kept until it is known to have arrived.
  struct Upload {
    std::weak_ptr<Block> block;
    Tensor elements;
  };

  /// What will be mapped, and its size: the wanted tensors, and then a report of any bad index.
  Object readback;
  size_t bytes = 0;
  /// The size of that buffer, which may have been made for a larger read-back.
  size_t capacity = 0;
  std::vector<std::shared_ptr<Memory>> wanted;
  std::vector<Label> checks;
  /// The result of the last check, if that relays faults. If it is also the first that is wanted,
  /// `bytes` leaves the report out until this says that there is one to read.
  std::shared_ptr<Memory> relay;
  std::vector<Upload> uploads;
  uint64_t uploadedBytes = 0;
};

/// One dispatch, ready to be recorded.
struct Command {
  void* pipeline;
  /// They are on the device or empty. The first `readCount` are only read.
  std::span<const Tensor* const> tensors;
  size_t readCount;
  std::span<const uint32_t> uniforms;
  uint32_t groups;
  /// How often it has been dispatched before, if it is repeated.
  uint32_t round;
  /// Roughly, the multiply-adds that it does, or the elements that it moves.
  double work;
  /// If set, the shader has one more binding, in which it reports a bad index.
  const Label& check;
  /// Whether it also reads that binding, and starts its last tensor with kRelayedFault if it is
  /// set.
  bool relaysFaults;
};

/// When the dispatches of a profiled run began and ended.
struct Timings {
  size_t dispatches = 0;
  /// Two uint64 for each dispatch, in nanoseconds.
  std::vector<Tensor> stamps;
};

class Device : public std::enable_shared_from_this<Device> {
 public:
  Device(std::unique_ptr<Driver> driver, ShaderLibrary library, Capabilities capabilities);

  const ShaderLibrary& library() const { return library_; }
  const Capabilities& capabilities() const { return capabilities_; }

  // Tensors, in device_tensors.cpp.

  /// In the buffers that hold tensors or are kept for them.
  uint64_t bytes() const { return pool_.bytes(); }
  /// Whether a tensor of this dtype and size can be here.
  bool fits(const Tensor& tensor) const;
  /// The buffer of a tensor that is here; otherwise null. Only in a turn, since it repeats an
  /// upload that has failed.
  void* bufferOf(const Tensor& tensor);

  /// A tensor like `layout`, which fits, for a dispatch to fill.
  Tensor allocate(const Tensor& layout);
  /// A tensor like `layout` that begins with the bytes of `start`, which is here or empty. If it
  /// `mayShare`, it is in the same buffer, provided that has room which no tensor covers.
  Tensor grow(const Tensor& start, const Tensor& layout, bool mayShare);

  /// A vector of the bytes of some tensors, one after another. Gives none unless all are here, are
  /// whole words and fit together.
  Tensor join(std::span<const Tensor> items);

  enum class Keep : uint8_t { ForRun, ForGood, WithHostCopy };
  /// The tensor itself if it is here or cannot be; otherwise a copy. The host can read it.
  Tensor upload(const Tensor& tensor, Keep keep = Keep::ForRun);
  /// Begins to upload for good a tensor that fits, and reads none of it. The result must not be
  /// used until it is filled, which may take several turns. If one but the first fails, drop it.
  Tensor reserve(const Tensor& tensor);
  /// Writes elements into a reserved tensor, from a multiple of four bytes on.
  void fill(const Tensor& reserved, size_t offset, const Tensor& elements);
  /// Whether a compilation should end this turn, so that its uploads stop taking memory.
  bool hasUploadedEnough() const;

  /// Free buffers are kept only while there are sessions, and none outlives a session's end.
  void addSession() { ++sessions_; }
  void removeSession();

  // Commands and turns, in device.cpp.

  /// A new one compiles in the background, beside any others.
  Object pipeline(const ShaderUse& use);
  /// Whether it can be used yet. If not, it can in the next turn.
  bool isCompiled(const Object& pipeline);

  /// One with more work than Variants::dispatchWork is cut into several.
  void dispatch(const Command& command);

  /// Times the dispatches from now on if the device can, or with null, stops.
  void timeInto(Timings* timings);

  /// Whether this turn has given the device anything to do.
  bool isBusy() const { return busy_; }

  /// Null if there is nothing to wait for.
  std::unique_ptr<Turn> endTurn();

  /// Takes the mapped bytes through `read(target, offset, bytes)`. Fails if an index was bad.
  /// False if it has raised `turn.bytes`: map that many, and call it again.
  bool receive(Turn& turn, const std::function<void(void*, size_t, size_t)>& read);

  /// Stops using the objects that a failed turn may have left invalid.
  void recover(Turn& turn);
  /// Whoever keeps a pipeline or a table must ask for it again when this has changed.
  uint32_t recoveries() const { return recoveries_; }

 private:
  friend struct Block;
  friend class Memory;

  /// A free buffer that this many turns have not used is destroyed.
  static constexpr size_t kIdleTurns = 32;
  static constexpr uint32_t kAnySubmit = ~uint32_t{0};

  Memory* memoryOf(const Tensor& tensor) const;
  Tensor wrap(const Tensor& layout, std::shared_ptr<Block> block);
  void claim(const std::shared_ptr<Block>& block, const Tensor& elements, bool lasting);
  void write(const Block& block, size_t offset, const Tensor& elements);
  void send(const std::shared_ptr<Block>& block, const Tensor& elements, bool lasting);
  void* use(const std::shared_ptr<Block>& block);
  void release(Buffer buffer);
  void trim(uint32_t usedBefore);

  void createOwnBuffers();
  void* bindGroupFor(const Command& command);
  void record(const Command& command, uint32_t firstGroup, uint32_t groups);
  void encodeDispatches();
  void copy(void* source, void* target, size_t targetOffset, size_t bytes);
  void want(Memory& memory);
  void submit();

  std::unique_ptr<Driver> driver_;
  ShaderLibrary library_;
  Capabilities capabilities_;
  BufferPool pool_;
  /// By ShaderUse::key. All sessions share them.
  std::unordered_map<std::string, Object> pipelines_;
  /// By the pipeline and the buffers.
  std::unordered_map<std::string, Object> bindGroups_;
  std::string bindGroupKey_;
  size_t sessions_ = 0;
  uint32_t recoveries_ = 0;

  /// Those that the driver has not been given yet. It takes many in one call.
  std::vector<DispatchCall> calls_;
  /// What all the dispatches of a submit read their parameters from, and its contents.
  Object uniformBuffer_;
  std::vector<uint32_t> uniforms_;
  /// Stands for any empty operand.
  Object emptyBuffer_;
  Object faultBuffer_;
  /// The last read-back's buffer and its size, if nothing has taken it since.
  Object spareReadback_;
  size_t spareBytes_ = 0;

  /// The number of the submit that is being recorded.
  uint32_t submit_ = 1;
  /// The first submit after each of the last turns, from the oldest on.
  std::array<uint32_t, kIdleTurns> turnStarts_{};
  /// What has been recorded since the last submit, and since the last turn.
  size_t batchDispatches_ = 0;
  double batchWork_ = 0;
  size_t turnDispatches_ = 0;
  bool recorded_ = false;
  bool busy_ = false;
  Turn turn_;
  Timings* timings_ = nullptr;
  int64_t timedCount_ = 0;
};

}  // namespace heddle::webgpu
