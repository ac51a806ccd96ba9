// The half of Device that records commands and ends turns.
#include "webgpu/device/device.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "webgpu/device/memory.h"
#include "webgpu/device/uniforms.h"

namespace heddle::webgpu {
namespace {

/// Dynamic offsets are multiples of 256 bytes.
constexpr size_t kUniformAlignmentWords = 64;

/// A turn's first submit comes early, so that the GPU starts, and later ones are larger, since each
/// costs the host as much as some ten dispatches.
constexpr size_t kFirstBatch = 8;
constexpr size_t kLargestBatch = 64;
/// What a phone's GPU gets through in a tenth of a second, well short of any watchdog.
constexpr double kMostBatchWork = 1e10;

/// More workgroups than this are rounded up to whole rows. In a piece of a dispatch, the extra ones
/// would repeat the next piece's work.
constexpr double kMostGroupsInRow = 65535;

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
      capabilities_(std::move(capabilities)),
      pool_(*driver_, capabilities_.maxBytes) {}

/// Not before they are needed, since only in a turn is a failure to create them seen.
void Device::createOwnBuffers() {
  if (faultBuffer_) return;
  uniformBuffer_ = driver_->createBuffer(kLargestBatch * kUniformWindowBytes, Usage::Uniforms);
  emptyBuffer_ = driver_->createBuffer(sizeof(Fault), Usage::Tensor);
  faultBuffer_ = driver_->createBuffer(sizeof(Fault), Usage::Tensor);
}

Object Device::pipeline(const ShaderUse& use) {
  Object& known = pipelines_[use.key()];
  if (!known) {
    busy_ = true;
    known = driver_->createPipeline(use);
  }
  return known;
}

bool Device::isCompiled(const Object& pipeline) {
  if (driver_->isCompiled(pipeline.get())) return true;
  busy_ = true;
  return false;
}

void* Device::bindGroupFor(const Command& command) {
  std::array<void*, 10> key{command.pipeline, uniformBuffer_.get()};
  size_t count = 2;
  for (const Tensor* tensor : command.tensors) {
    // No write has shown the buffer of an empty tensor to be valid.
    const bool isEmptyOperand = count - 2 < command.readCount && tensor->size() == 0;
    key.at(count++) = isEmptyOperand ? emptyBuffer_.get() : bufferOf(*tensor);
  }
  if (command.check) key.at(count++) = faultBuffer_.get();
  if (bindGroups_.size() == kMaxBindGroups) {
    encodeDispatches();
    bindGroups_.clear();
  }
  bindGroupKey_.assign(reinterpret_cast<const char*>(key.data()), count * sizeof(void*));
  Object& group = bindGroups_[bindGroupKey_];
  if (!group) group = driver_->createBindGroup(key[0], std::span(key).subspan(1, count - 1));
  return group.get();
}

void Device::dispatch(const Command& command) {
  createOwnBuffers();
  uint32_t most = command.groups;
  if (const double share = capabilities_.variants.dispatchWork / command.work; share < 1)
    most = static_cast<uint32_t>(std::clamp<double>(share * command.groups, 1, kMostGroupsInRow));
  for (uint32_t first = 0; first < command.groups; first += most)
    record(command, first, std::min(most, command.groups - first));
}

void Device::record(const Command& command, uint32_t firstGroup, uint32_t groups) {
  const double work = command.work * groups / command.groups;
  // A batch is as large as all before it. It is submitted only once there is more, so that the last
  // goes with the read-back.
  const size_t submitted = turnDispatches_ - batchDispatches_;
  if (batchDispatches_ >= std::clamp(submitted, kFirstBatch, kLargestBatch) ||
      (batchDispatches_ > 0 && batchWork_ + work > kMostBatchWork)) {
    submit();
  }

  void* group = bindGroupFor(command);
  if (command.check) {
    turn_.checks.push_back(command.check);
    turn_.relay =
        command.relaysFaults ? memoryOf(*command.tensors.back())->shared_from_this() : nullptr;
  }
  const size_t offset = uniforms_.size();
  uniforms_.resize((offset + command.uniforms.size() + kUniformAlignmentWords - 1) &
                   ~(kUniformAlignmentWords - 1));
  std::ranges::copy(command.uniforms, &uniforms_[offset]);
  uniforms_[offset + kCheck] = static_cast<uint32_t>(turn_.checks.size());
  uniforms_[offset + kFirstGroup] = firstGroup;
  uniforms_[offset + kRound] = command.round;

  calls_.push_back(
      {command.pipeline, group, static_cast<uint32_t>(offset * sizeof(uint32_t)), groups});
  recorded_ = busy_ = true;
  ++batchDispatches_;
  ++turnDispatches_;
  batchWork_ += work;
  if (timings_ != nullptr) {
    ++timings_->dispatches;
    ++timedCount_;
  }
}

void Device::encodeDispatches() {
  if (!calls_.empty()) driver_->dispatch(calls_, timings_ != nullptr);
  calls_.clear();
}

void Device::copy(void* source, void* target, size_t targetOffset, size_t bytes) {
  encodeDispatches();
  if (bytes > 0) driver_->copy(source, target, targetOffset, wholeWords(bytes));
  recorded_ = true;
}

void Device::timeInto(Timings* timings) {
  encodeDispatches();
  if (timings_ != nullptr) submit();
  timings_ = capabilities_.timestamps ? timings : nullptr;
}

void Device::submit() {
  encodeDispatches();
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
  batchDispatches_ = 0;
  batchWork_ = 0;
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
  for (const auto& memory : turn_.wanted) {
    copy(use(memory->block), spareReadback_.get(), offset, memory->bytes);
    offset += wholeWords(memory->bytes);
    memory->wanted = false;
  }
  copy(faultBuffer_.get(), spareReadback_.get(), offset, sizeof(Fault));
  if (!turn_.checks.empty()) copy(emptyBuffer_.get(), faultBuffer_.get(), 0, sizeof(Fault));
  if (turn_.wanted.empty() || turn_.wanted.front() != turn_.relay) turn_.relay.reset();
  submit();
  turnDispatches_ = 0;
  trim(turnStarts_.front());
  std::shift_left(turnStarts_.begin(), turnStarts_.end(), 1);
  turnStarts_.back() = submit_;

  auto ended = std::make_unique<Turn>();
  std::swap(*ended, turn_);
  ended->readback = std::move(spareReadback_);
  if (!ended->relay) ended->bytes = bytes;
  ended->capacity = spareBytes_;
  busy_ = false;
  return ended;
}

bool Device::receive(Turn& turn, const std::function<void(void*, size_t, size_t)>& read) {
  Fault fault{};
  if (turn.relay) {
    uint32_t first = 0;
    read(&first, 0, sizeof first);
    if (first == kRelayedFault) {
      turn.relay.reset();
      turn.bytes += sizeof fault;
      return false;
    }
  } else {
    read(&fault, turn.bytes - sizeof fault, sizeof fault);
  }
  if (fault.check > 0) {
    fail(ErrorCode::InvalidArgument, *turn.checks.at(fault.check - 1), ": index ", fault.index,
         " is out of range for an axis of size ", fault.size);
  }
  size_t offset = 0;
  for (const auto& memory : turn.wanted) {
    // Another turn may have brought it meanwhile, and tensors then point to that copy.
    if (!memory->hostCopy) {
      Tensor bytes = Tensor::allocate(DType::Uint8, {static_cast<int64_t>(memory->bytes)});
      read(bytes.data(), offset, memory->bytes);
      memory->hostCopy = std::move(bytes);
    }
    offset += wholeWords(memory->bytes);
  }
  if (!spareReadback_ && sessions_ > 0) {
    spareReadback_ = turn.readback;
    spareBytes_ = turn.capacity;
  }
  return true;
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
