// heddle.IndexOf, which finds elements among keys, and the kernels that open and make maps.
#include <bit>
#include <cmath>
#include <memory>
#include <string>
#include <unordered_map>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

using KeyPositions = std::unordered_map<std::string, uint32_t>;

/// An element as bytes, which are the same for the two zeros and for all NaNs.
std::string spellingOf(const Tensor& tensor, size_t index) {
  if (tensor.dtype() == DType::String) return std::string(tensor.stringAt(index));
  int64_t bits = 0;
  if (isFloat(tensor.dtype())) {
    const double value = tensor.doubleAt(index);
    bits = std::isnan(value) ? -1 : std::bit_cast<int64_t>(value + 0);
  } else {
    bits = tensor.intAt(index);
  }
  return {reinterpret_cast<const char*>(&bits), sizeof bits};
}

std::shared_ptr<const KeyPositions> positionsOf(const Tensor& keys) {
  auto positions = std::make_shared<KeyPositions>();
  for (uint32_t i = 0; i < keys.size(); ++i) positions->try_emplace(spellingOf(keys, i), i);
  return positions;
}

class IndexOfKernel final : public Kernel {
 public:
  explicit IndexOfKernel(KernelRequest& request) : isStrict_(request.attributes.flag("strict")) {
    if (const Tensor* keys = request.constant(1)) fixed_ = positionsOf(*keys);
  }

  Status run(const Operands& operands, TimeSlice& slice) override {
    const Tensor& x = operands.in(0);
    const Tensor& keys = operands.in(1);
    const std::shared_ptr<const KeyPositions> positions = fixed_ ? fixed_ : positionsOf(keys);
    for (size_t i = 0; i < x.size(); ++i) {
      const auto found = positions->find(spellingOf(x, i));
      const bool isKnown = found != positions->end();
      if (!isKnown && isStrict_) {
        fail(ErrorCode::InvalidArgument, "the category \"",
             x.dtype() == DType::String ? text(x.stringAt(i)) : text(x.intAt(i)), "\" is unknown");
      }
      operands.out().data<int64_t>()[i] =
          static_cast<int64_t>(isKnown ? found->second : keys.size());
    }
    slice.spend(kLookUpCost * x.size());
    return Status::Done;
  }

 private:
  static constexpr uint64_t kLookUpCost = 256;

  bool isStrict_;
  /// Null unless the keys are a constant.
  std::shared_ptr<const KeyPositions> fixed_;
};

void mapEntries(const Operands& operands, const Attributes& /*attributes*/) {
  for (size_t part = 0; part < 2; ++part)
    operands.setOutput(part, (*operands.datum(0).sequence)[part]);
}

void mapsOf(const Operands& operands, const Attributes& /*attributes*/) {
  operands.setOutput(0, Datum::mapOf(operands.in(0).clone(), operands.in(1).clone()));
}

}  // namespace

void addLookUpKernels(KernelTable& table) {
  table.add("heddle.IndexOf", create<IndexOfKernel>);
  table.add("heddle.MapEntries", allocatingKernel(mapEntries));
  table.add("heddle.MapsOf", allocatingKernel(mapsOf));
}

}  // namespace heddle::cpu
