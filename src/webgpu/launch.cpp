#include "webgpu/launch.h"

#include <algorithm>
#include <bit>
#include <cassert>

#include "webgpu/device/uniforms.h"

namespace heddle::webgpu {
namespace {

/// As in shaders/library/core.wgsl and lanes.wgsl.
constexpr int64_t kElementThreads = 128;
constexpr int64_t kLaneThreads = 256;

/// Enough to keep a large GPU busy.
constexpr int64_t kPlentyOfGroups = 256;
constexpr int64_t kPlentyOfThreads = kPlentyOfGroups * kLaneThreads;

/// A number as a uniform. The limit lets a shader add a few such numbers without overflow.
uint32_t wordOf(int64_t value) {
  if (value >= 1 << 30 || value <= -(1 << 30)) throw Declined();
  return static_cast<uint32_t>(value);
}

struct ViewAxis {
  int64_t size;
  int64_t stride;
};

/// As few axes as can describe the view, and at least one.
std::vector<ViewAxis> mergedAxes(const ops::StridedView& view) {
  std::vector<ViewAxis> axes;
  for (size_t i = 0; i < view.shape.size(); ++i) {
    const ViewAxis axis{view.shape[i], view.strides[i]};
    if (axis.size <= 1) continue;
    if (!axes.empty() && axes.back().stride == axis.stride * axis.size) {
      axes.back() = {axes.back().size * axis.size, axis.stride};
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, 0});
  return axes;
}

}  // namespace

Dispatch& Dispatch::define(std::string_view word, std::string_view replacement) {
  use_.defines.words.push_back(word);
  use_.defines.replacements.push_back(std::string(replacement));
  return *this;
}

Dispatch& Dispatch::parameterBits(uint32_t bits) {
  assert(kParameters + parameterCount_ < kConstants);
  uniforms_[kParameters + parameterCount_++] = bits;
  return *this;
}

Dispatch& Dispatch::parameters(std::initializer_list<int64_t> values) {
  for (const int64_t value : values) parameterBits(wordOf(value));
  return *this;
}

Dispatch& Dispatch::parameter(Real real) {
  return parameterBits(std::bit_cast<uint32_t>(static_cast<float>(real.value)));
}

Dispatch& Dispatch::readsBy(size_t read, int64_t width) {
  use_.reads[read].width = static_cast<uint8_t>(width);
  return *this;
}

Dispatch& Dispatch::writesQuads(size_t write, bool aligned) {
  use_.writes[write].width = aligned ? 4 : 1;
  return *this;
}

void Dispatch::addTerm(Slot slot, const ops::StridedView& broadcast) {
  // The innermost axis decides whether a quad of the result reads four adjacent elements of the
  // term, one element four times, or neither.
  const auto [size, stride] = mergedAxes(broadcast).back();
  const bool isWhole = use_.writes[0].width == 4 && (size % 4 == 0 || size == 1);
  slots_.insert(slots_.begin() + static_cast<ptrdiff_t>(firstWrite()), slot);
  use_.terms.push_back({.width = static_cast<uint8_t>(isWhole && stride == 1 ? 4 : 1),
                        .repeats = isWhole && stride == 0});
  view(broadcast);
}

Dispatch& Dispatch::view(const ops::StridedView& view) {
  Ints numbers;
  for (const auto [size, stride] : mergedAxes(view))
    numbers.insert(numbers.end(), {size, stride, 0, 0});
  return table(view.offset, numbers);
}

Dispatch& Dispatch::table(int64_t offset, const Ints& axes) {
  const size_t header = kViews + 4 * viewCount_++;
  uniforms_[header] = wordOf(offset);
  uniforms_[header + 1] = static_cast<uint32_t>((uniforms_.size() - kViews) / 4);
  uniforms_[header + 2] = static_cast<uint32_t>(axes.size() / 4);
  for (const int64_t number : axes) uniforms_.push_back(wordOf(number));
  if (uniforms_.size() * sizeof(uint32_t) > kUniformWindowBytes) throw Declined();
  return *this;
}

Dispatch& Dispatch::elements(int64_t count) {
  workgroups(ceilDiv(count, kElementThreads));
  uniforms_[kCount] = wordOf(count);
  return *this;
}

Dispatch& Dispatch::workgroups(int64_t count) {
  uniforms_[kCount] = groups_ = wordOf(count);
  return multiplyAdds(static_cast<double>(count * kLaneThreads));
}

Dispatch& Dispatch::multiplyAdds(double count) {
  work_ = count;
  return *this;
}

Dispatch& Dispatch::lanes(int64_t lines, int64_t length, bool adjacent, int64_t leastShare) {
  // Neighbouring threads should read neighbouring elements, of one line or else of several.
  const int64_t least = adjacent ? 32 : 1;
  const int64_t together = std::clamp<int64_t>(lines / kPlentyOfGroups, 2, 16);
  const int64_t most = adjacent || lines < 16 ? kLaneThreads : kLaneThreads / together;
  int64_t lanes = 1;
  while (lanes * 2 <= most && lanes * leastShare < length &&
         (lanes < least || lanes * lines < kPlentyOfThreads))
    lanes *= 2;
  uniforms_[kLines] = wordOf(lines);
  uniforms_[kLength] = wordOf(length);
  uniforms_[kLanes] = wordOf(lanes);
  uniforms_[kLaneStride] = wordOf(adjacent ? 1 : kLaneThreads / lanes);
  return workgroups(ceilDiv(lines, kLaneThreads / lanes));
}

Dispatch& Dispatch::repeat(int64_t rounds) {
  rounds_ = wordOf(rounds);
  return *this;
}

Dispatch& Dispatch::checksIndices() {
  use_.checksIndices = true;
  return *this;
}

Dispatch& Dispatch::relaysFaults(bool relays) {
  relaysFaults_ = relays;
  return *this;
}

Launch::Launch(const Node& planned, const Operands& bound, std::span<const ValueInfo> known,
               Device& device, bool looksAhead)
    : node(planned),
      attributes(planned.attributes),
      operands(bound),
      variants(device.capabilities().variants),
      foresees(looksAhead),
      known_(known),
      device_(device) {}

DType Launch::storedDtype(size_t input) const {
  return (known_[input].isConstant() ? known_[input].constant : in(input)).dtype();
}

bool Launch::areHalves(size_t first, size_t second) const {
  return storedDtype(first) == DType::Float16 && storedDtype(second) == DType::Float16;
}

bool Launch::mayHaveOneRow(Slot slot) const {
  if (slot >= known_.size() || known_[slot].isConstant()) return false;
  const std::span<const Dim> dims = known_[slot].type.dims();
  return dims.size() < 2 || dims[dims.size() - 2].lowerBound() <= 1;
}

size_t Launch::axis(std::string_view name) const {
  return normalizeAxis(attributes.integer(name), in().rank());
}

// The results' slots follow the operands', after a gap for optional operands that the node omits.
Slot Launch::result(size_t output) const {
  return output < operands.outputCount() ? operands.inputCount() + kMaxRank + output : kAbsent;
}

bool Launch::fitsWords(int64_t count) const {
  return count <= static_cast<int64_t>(device_.capabilities().maxBytes / sizeof(uint32_t));
}

Slot Launch::temporary(Shape shape, DType dtype) {
  return table(Tensor::borrow(dtype, std::move(shape), nullptr));
}

Slot Launch::table(const Tensor& tensor) {
  if (!device_.fits(tensor)) throw Declined();
  extras_.push_back(tensor.data() != nullptr ? device_.upload(tensor) : tensor);
  return result() + operands.outputCount() + extras_.size() - 1;
}

bool Launch::startWith(size_t input, Slot result) {
  const size_t output = result - this->result();
  if (storedDtype(input) != out(output).dtype()) return false;
  starts_.resize(operands.outputCount(), kAbsent);
  starts_[output] = input;
  return true;
}

Dispatch& Launch::dispatch(std::string_view shader, Slots reads, Slots writes) {
  Dispatch& added = dispatches_.emplace_back();
  added.use_ = {.shader = shader,
                .reads = std::vector<Binding>(reads.size()),
                .writes = std::vector<Binding>(writes.size())};
  for (const Slot slot : reads) {
    added.slots_.push_back(slot < result() && !operands.has(slot) ? kAbsent : slot);
  }
  added.slots_.insert(added.slots_.end(), writes);
  added.uniforms_.reserve(kAxes + 4 * kMaxRank);
  added.uniforms_.resize(kAxes);
  return added;
}

bool holdsQuads(const ops::StridedView& view, size_t axis) {
  for (size_t other = 0; other < view.shape.size(); ++other) {
    if (other != axis && view.shape[other] > 1 && view.strides[other] % 4 != 0) return false;
  }
  return view.strides[axis] == 1 && view.shape[axis] % 4 == 0 && view.offset % 4 == 0;
}

int64_t sizeBetween(const Tensor& tensor, size_t first, size_t last) {
  return static_cast<int64_t>(tensor.sizeBetween(first, std::min(last, tensor.rank())));
}

}  // namespace heddle::webgpu
