#include "webgpu/uploads.h"

#include <algorithm>

#include "base/lazy.h"
#include "cpu/common/convert.h"

namespace heddle::webgpu {
namespace {

/// Smaller constants are not worth shaders of their own.
constexpr size_t kLeastHalvedSize = 4096;

bool isExactInHalves(const Tensor& floats, ElementRange range) {
  // A normal float16 has an exponent from -14 to 15 and ten bits after the point.
  const auto isExact = [](uint32_t bits) {
    const uint32_t exponent = bits >> 23 & 0xFF;
    const uint32_t unused = exponent < 113 ? 126 - exponent : 13;
    return bits << 1 == 0 || (exponent >= 103 && exponent <= 142 && bits << (32 - unused) == 0);
  };
  return std::ranges::all_of(readRange(floats, range).elements<uint32_t>(), isExact);
}

Tensor narrowLazily(const Tensor& floats) {
  return lazyTensor(DType::Float16, floats.shape(), [floats](ElementRange range) {
    const Tensor wide = readRange(floats, range);
    Tensor halves = Tensor::allocate(DType::Float16, wide.shape());
    cpu::convert(DType::Float32, wide.data(), DType::Float16, halves.data(), wide.size());
    return halves;
  });
}

/// Each piece is produced, written and dropped in a part of the compilation of its own.
Tensor uploadInPieces(KernelRequest& request, const Tensor& weights, Device& device) {
  Tensor reserved = device.reserve(weights);
  for (const ElementRange piece : piecesOf(weights)) {
    request.postpone([&device, reserved, weights, piece] {
      device.fill(reserved, piece.first * widthOf(weights.dtype()), readRange(weights, piece));
    });
  }
  return reserved;
}

class UploadKernel final : public Kernel {
 public:
  explicit UploadKernel(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  Place place() const override { return Place::Device; }
  bool readsOnHost(size_t /*input*/) const override { return false; }

  Status run(const Operands& operands, TimeSlice& /*slice*/) override {
    Tensor tensor = operands.in();
    if (device_->bufferOf(tensor) == nullptr && !tensor.fetch()) return Status::Waiting;
    operands.setOutput(0, device_->upload(tensor).owned());
    return Status::Done;
  }

 private:
  std::shared_ptr<Device> device_;
};

}  // namespace

Tensor storedForm(const Tensor& weights) {
  if (Tensor halves = halvesOf(weights)) return halves;
  if (weights.dtype() != DType::Float32 || weights.size() < kLeastHalvedSize) return weights;
  const auto isExact = [&](ElementRange range) { return isExactInHalves(weights, range); };
  // Nearly all float32 weights fail at their start, before a whole piece of them is produced.
  return isExact({0, kLeastHalvedSize}) && std::ranges::all_of(piecesOf(weights), isExact)
             ? narrowLazily(weights)
             : weights;
}

Tensor uploadConstant(KernelRequest& request, size_t input, Device& device) {
  request.absorb(input);
  // Steps share one buffer, whether they read the float16 weights or any widened form of them.
  const Tensor& constant = request.input(input).constant;
  const Tensor halves = halvesOf(constant);
  const Tensor& source = halves ? halves : constant;
  return request.target.weights->get(source, "webgpu", [&] {
    const Tensor stored = storedForm(source);
    if (device.fits(stored) && canBeLazy(stored.dtype())) {
      return uploadInPieces(request, stored, device);
    }
    stored.load();
    return device.upload(stored, Device::Keep::ForGood);
  });
}

KernelFactory uploadKernel(const std::shared_ptr<Device>& device) {
  return copiesOf(UploadKernel(device));
}

}  // namespace heddle::webgpu
