#include "webgpu/uploads.h"

#include <algorithm>

#include "cpu/convert.h"

namespace heddle::webgpu {
namespace {

/// Smaller constants are not worth shaders of their own.
constexpr size_t kLeastHalvedSize = 4096;

/// The weights of a float16 model, which folding has widened, take half the memory and bandwidth as
/// they were. Shaders widen them as they load them.
Tensor halveIfExact(const Tensor& weights) {
  if (weights.dtype() != DType::Float32 || weights.size() < kLeastHalvedSize) return weights;
  // A normal float16 has an exponent from -14 to 15 and ten bits after the point.
  const auto isExact = [](uint32_t bits) {
    const uint32_t exponent = bits >> 23 & 0xFF;
    const uint32_t unused = exponent < 113 ? 126 - exponent : 13;
    return bits << 1 == 0 || (exponent >= 103 && exponent <= 142 && bits << (32 - unused) == 0);
  };
  if (!std::ranges::all_of(weights.elements<uint32_t>(), isExact)) return weights;
  Tensor halves = Tensor::allocate(DType::Float16, weights.shape());
  cpu::convert(DType::Float32, weights.data(), DType::Float16, halves.data(), weights.size());
  return halves;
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

Tensor uploadConstant(KernelRequest& request, size_t input, Device& device) {
  return request.pack(input, "webgpu", [&](const Tensor& weights) {
    return device.upload(halveIfExact(weights), Device::Keep::ForGood);
  });
}

KernelFactory uploadKernel(const std::shared_ptr<Device>& device) {
  return copiesOf(UploadKernel(device));
}

}  // namespace heddle::webgpu
