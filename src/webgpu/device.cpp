// The half of Device that records commands and ends turns.
#include "webgpu/device.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "webgpu/memory.h"

namespace heddle::webgpu {
namespace {

/// Dynamic offsets are multiples of 256 bytes.
constexpr size_t kUniformAlignmentWords = 64;
/// A submit follows when these are used up, which takes some hundreds of dispatches.
constexpr size_t kUniformWords = size_t{64} << 10;
static_assert(kUniformWords / kUniformAlignmentWords <= Driver::kMaxTimed);

constexpr size_t kMaxBindGroups = 4096;

/// The first bad index of a turn, as shaders/library/indices.wgsl writes it.
struct Fault {
  /// Counts from 1 among the turn's checks; 0 if all is well.
  uint32_t check;
  uint32_t size;
  int64_t index;
};

size_t wholeWords(size_t bytes) { return (bytes + 3) & ~size_t{3}; }

}  // namespace

Device::Device(std::unique_ptr<Driver> driver, ShaderLibrary library, Capabilities capabilities)
    : driver_(std::move(driver)),
      library_(std::move(library)),
      capabilities_(capabilities),
      pool_(*driver_, capabilities.maxBytes) {}

/// Not before they are needed, since only in a turn is a failure to create them seen.
void Device::createOwnBuffers() {
  if (faultBuffer_) return;
  uniformBuffer_ = driver_->createBuffer(kUniformWords * sizeof(uint32_t) + kUniformWindowBytes,
                                         Usage::Uniforms);
  emptyBuffer_ = driver_->createBuffer(sizeof(Fault), Usage::Tensor);
  faultBuffer_ = driver_->createBuffer(sizeof(Fault), Usage::Tensor);
}

Pipeline Device::pipeline(const std::string& description, size_t readCount, size_t writeCount) {
  Pipeline& known = pipelines_[description];
  if (!known.pipeline) {
    busy_ = true;
    known = driver_->createPipeline(library_.link(description), readCount, writeCount);
  }
  return known;
}

void Device::dispatch(const Pipeline& pipeline, std::span<const Tensor* const> tensors,
                      std::span<const uint32_t> uniforms, uint32_t groups, const Label& check) {
  createOwnBuffers();
  if (uniforms_.size() >= kUniformWords) submit();
  const size_t offset = uniforms_.size();
  uniforms_.insert(uniforms_.end(), uniforms.begin(), uniforms.end());
  uniforms_.resize((uniforms_.size() + kUniformAlignmentWords - 1) & ~(kUniformAlignmentWords - 1));

  // Emscripten never gives an object the handle of an earlier one.
  std::array<void*, 10> key{pipeline.pipeline.get(), uniformBuffer_.get()};
  size_t count = 2;
  for (const Tensor* tensor : tensors) {
    // No write has shown the buffer of an empty tensor to be valid.
    const bool isEmptyOperand = count - 2 < pipeline.readCount && tensor->size() == 0;
    key.at(count++) = isEmptyOperand ? emptyBuffer_.get() : bufferOf(*tensor);
  }
  if (check) {
    key.at(count++) = faultBuffer_.get();
    turn_.checks.push_back(check);
    uniforms_[offset + 1] = static_cast<uint32_t>(turn_.checks.size());
  }
  if (bindGroups_.size() == kMaxBindGroups) bindGroups_.clear();
  Object& group = bindGroups_[{reinterpret_cast<const char*>(key.data()), count * sizeof(void*)}];
  if (!group) group = driver_->createBindGroup(pipeline, std::span(key).subspan(1, count - 1));

  driver_->dispatch(pipeline, group.get(), static_cast<uint32_t>(offset * sizeof(uint32_t)), groups,
                    timings_ != nullptr);
  recorded_ = busy_ = true;
  if (timings_ != nullptr) {
    ++timings_->dispatches;
    ++timedCount_;
  }
}

void Device::timeInto(Timings* timings) {
  if (timings_ != nullptr) submit();
  timings_ = capabilities_.timestamps ? timings : nullptr;
}

void Device::submit() {
  if (const int64_t count = std::exchange(timedCount_, 0); count > 0) {
    timings_->stamps.push_back(allocate(Tensor::borrow(DType::Uint64, {2 * count}, nullptr)));
    driver_->resolveTimes(bufferOf(timings_->stamps.back()));
  }
  if (!uniforms_.empty()) {
    driver_->write(uniformBuffer_.get(), 0, uniforms_.data(), uniforms_.size() * sizeof(uint32_t));
    uniforms_.clear();
  }
  if (std::exchange(recorded_, false)) driver_->submit();
  ++submit_;
}

void Device::want(Memory& memory) {
  busy_ = true;
  // What does not fit into this turn's read-back is asked for again in the next.
  if (memory.wanted || memory.bytes > capabilities_.maxBytes - turn_.bytes) return;
  turn_.wanted.push_back(memory.shared_from_this());
  turn_.bytes += wholeWords(memory.bytes);
  memory.wanted = true;
}

std::unique_ptr<Turn> Device::endTurn() {
  if (!busy_) return nullptr;
  createOwnBuffers();
  const size_t bytes = sizeof(Fault) + turn_.bytes;
  if (!spareReadback_ || spareBytes_ < bytes) {
    spareReadback_ = driver_->createBuffer(bytes, Usage::Readback);
    spareBytes_ = bytes;
  }

  size_t offset = 0;
  const auto copy = [&](void* source, size_t length) {
    if (length > 0) driver_->copy(source, spareReadback_.get(), offset, wholeWords(length));
    offset += wholeWords(length);
  };
  recorded_ = true;
  copy(faultBuffer_.get(), sizeof(Fault));
  for (const auto& memory : turn_.wanted) {
    copy(use(memory->block), memory->bytes);
    memory->wanted = false;
  }
  if (!turn_.checks.empty()) {
    driver_->copy(emptyBuffer_.get(), faultBuffer_.get(), 0, sizeof(Fault));
  }
  submit();
  trim(submit_ - kIdleSubmits);

  auto ended = std::make_unique<Turn>();
  std::swap(*ended, turn_);
  ended->readback = std::move(spareReadback_);
  ended->bytes = spareBytes_;
  busy_ = false;
  return ended;
}

void Device::receive(Turn& turn, const std::function<void(void*, size_t, size_t)>& copy) {
  Fault fault{};
  copy(&fault, 0, sizeof fault);
  if (fault.check > 0) {
    fail(ErrorCode::InvalidArgument, *turn.checks.at(fault.check - 1), ": index ", fault.index,
         " is out of range for an axis of size ", fault.size);
  }
  size_t offset = sizeof fault;
  for (const auto& memory : turn.wanted) {
    // Another turn may have brought it meanwhile, and tensors then point to that copy.
    if (!memory->hostCopy) {
      Tensor bytes = Tensor::allocate(DType::Uint8, {static_cast<int64_t>(memory->bytes)});
      copy(bytes.data(), offset, memory->bytes);
      memory->hostCopy = std::move(bytes);
    }
    offset += wholeWords(memory->bytes);
  }
  if (!spareReadback_ && sessions_ > 0) {
    spareReadback_ = turn.readback;
    spareBytes_ = turn.bytes;
  }
}

void Device::recover(Turn& turn) {
  ++recoveries_;
  pool_.distrust();
  for (auto& [uploaded, elements] : turn.uploads) {
    if (const std::shared_ptr<Block> block = uploaded.lock()) {
      block->unsent = std::move(elements);
      release(std::exchange(block->buffer, {}));
    }
  }
  trim(kAnySubmit);
  driver_->recover();
  pipelines_.clear();
  bindGroups_.clear();
  for (Object* buffer : {&uniformBuffer_, &emptyBuffer_, &faultBuffer_, &spareReadback_}) {
    buffer->reset();
  }
}

}  // namespace heddle::webgpu
