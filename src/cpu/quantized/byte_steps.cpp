// The kernels of elementwise work from bytes to bytes. A tile is a strip.
#include "cpu/lower/byte_steps.h"

#include <array>

#include "cpu/common/broadcast.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/common/epilogue.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/quantize.h"

namespace heddle::cpu {
namespace {

constexpr size_t kBytesInStrip = 8192;

size_t stripsOf(const Tensor& result) { return (result.size() - 1) / kBytesInStrip + 1; }

class TableKernel final : public TiledKernel {
  Work prepare(const Operands& operands) override {
    return {stripsOf(operands.out()), 2 * kBytesInStrip};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const size_t start = first * kBytesInStrip;
    translateBytes(operands.in().data<uint8_t>() + start,
                   std::min(last * kBytesInStrip, operands.out().size()) - start,
                   operands.in(1).data<uint8_t>(), operands.out().data<uint8_t>() + start);
  }
};

class CombineKernel final : public TiledKernel {
 public:
  explicit CombineKernel(const Attributes& attributes) {
    combination_.multiplies = attributes.flag("multiplies");
    if (!Epilogue::activates(attributes)) return;
    combination_.quantizations[2].low = static_cast<float>(attributes.real("low"));
    combination_.quantizations[2].high = static_cast<float>(attributes.real("high"));
  }

 private:
  Work prepare(const Operands& operands) override {
    for (const size_t i : {0, 1}) {
      broadcasts_[i] = Broadcast(operands.in(i).shape(), operands.out().shape());
    }
    cut_ =
        StripCut(std::min(broadcasts_[0].rowLength(), broadcasts_[1].rowLength()), kBytesInStrip);
    return {stripsOf(operands.out()), 4 * kBytesInStrip, 2 * kBytesInStrip};
  }

  void beforeTiles(const Operands& operands) override {
    for (size_t i = 0; i < combination_.quantizations.size(); ++i) {
      const size_t scale = kCombinedParameters + 2 * i;
      ByteQuantization& quantization = combination_.quantizations[i];
      quantization.scale = *operands.in(scale).data<float>();
      quantization.zeroPoint = *operands.in(scale + 1).data<uint8_t>();
      quantization.isSigned = (i < 2 ? operands.in(i) : operands.out()).dtype() == DType::Int8;
    }
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const size_t end = std::min(last * kBytesInStrip, operands.out().size());
    std::array<StripReader, 2> readers;
    std::array<const uint8_t*, 2> strips{};
    for (size_t position = first * kBytesInStrip, count = 0; position < end; position += count) {
      count = cut_.lengthAt(position, end);
      for (const size_t i : {0, 1}) {
        if (!readers[i].moveTo(broadcasts_[i], position, count)) continue;
        strips[i] = reinterpret_cast<const uint8_t*>(broadcasts_[i].read(
            operands.in(i).data(), 1, position, count, scratch + i * kBytesInStrip));
      }
      combineBytes(strips[0], strips[1], count, combination_,
                   operands.out().data<uint8_t>() + position);
    }
  }

  ByteCombination combination_;
  std::array<Broadcast, 2> broadcasts_;
  StripCut cut_;
};

}  // namespace

void addByteStepKernels(KernelTable& table) {
  table.add(kLookUpBytes, create<TableKernel>);
  table.add(kCombineBytes, create<CombineKernel>);
}

}  // namespace heddle::cpu
