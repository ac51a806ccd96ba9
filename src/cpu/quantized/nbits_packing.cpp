#include "cpu/quantized/nbits_packing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/matmul/blocking.h"

namespace heddle::cpu {
namespace {

uint32_t wordAt(const Tensor& tensor, size_t index) {
  uint32_t word = 0;
  std::memcpy(&word, tensor.data() + index * sizeof word, sizeof word);
  return word;
}

/// Puts a column's number, of which only the upper half is not zero, among those of its panel.
void putShort(uint32_t* numbers, size_t lane, uint32_t bits) {
  constexpr size_t kWords = QuantizedPanels::kShortWords;
  numbers[lane % kWords] |= lane < kWords ? bits >> 16 : bits;
}

Tensor interleaveBlocks(const Tensor& weights, const Tensor& scales, const Tensor* zeroPoints,
                        size_t columns, const QuantizedPanels& form) {
  const size_t steps = form.blockSize * form.bits / 32;
  const size_t header = form.headerWords();
  const size_t blockWords = form.blockWords();
  Tensor panels =
      Tensor::zeros(DType::Uint32, shapeOfSizes({panelsFor(columns), form.blocks, blockWords}));
  for (size_t column = 0, index = 0; column < columns; ++column) {
    const size_t lane = column % kPanelWidth;
    uint32_t* to = panels.data<uint32_t>() + column / kPanelWidth * form.panelWords();
    for (size_t block = 0; block < form.blocks; ++block, ++index, to += blockWords) {
      if (form.shortScales) {
        putShort(to, lane, wordAt(scales, index));
      } else {
        to[lane] = wordAt(scales, index);
      }
      if (zeroPoints != nullptr) {
        const uint8_t* row = zeroPoints->data<uint8_t>() + column * (zeroPoints->size() / columns);
        const size_t bit = block * form.bits;
        const auto zero = static_cast<float>(row[bit / 8] >> bit % 8 & ((1 << form.bits) - 1));
        putShort(to + form.scaleWords(), lane, std::bit_cast<uint32_t>(zero));
      }
      for (size_t step = 0; step < steps; ++step)
        to[header + step * kPanelWidth + lane] = wordAt(weights, index * steps + step);
    }
  }
  return panels;
}

}  // namespace

QuantizedPanels panelSizes(const Attributes& attributes) {
  const auto size = [&](const char* name) { return checkedSize(attributes.integer(name)); };
  QuantizedPanels sizes{.bits = size("bits"), .blockSize = size("block_size")};
  sizes.depth = size("K");
  sizes.columns = size("N");
  sizes.blocks = (sizes.depth - 1) / sizes.blockSize + 1;
  return sizes;
}

Tensor packQuantizedPanels(KernelRequest& request, size_t offset, size_t columns,
                           QuantizedPanels& panels) {
  const Tensor& scales = *request.constant(offset + NBits::Scales);
  const Tensor* zeroPoints = request.constant(offset + NBits::ZeroPoints);
  // The layout names the scales and zero points by their contents, so that plans which each
  // converted them from another dtype still share the panels.
  uint64_t digest = 0;
  const auto note = [&](uint32_t word) {
    digest = (std::rotl(digest, 29) + word + 1) * 0x9E3779B97F4A7C15;
  };
  uint32_t anyBits = 0;
  for (const float scale : scales.elements<float>()) {
    note(std::bit_cast<uint32_t>(scale));
    anyBits |= std::bit_cast<uint32_t>(scale);
  }
  request.absorb(offset + NBits::Scales);
  if (zeroPoints != nullptr) {
    std::ranges::for_each(zeroPoints->elements<uint8_t>(), note);
    request.absorb(offset + NBits::ZeroPoints);
  }
  // Weights of bfloat16 that were quantised symmetrically have such scales.
  panels.shortScales = (anyBits & 0xFFFF) == 0;
  panels.hasZeroPoints = zeroPoints != nullptr;

  const std::string layout = text("quantized panels ", columns, " ", panels.bits, " ",
                                  panels.blocks, " ", panels.headerWords(), " ", digest);
  Tensor words = request.pack(offset + NBits::B, layout, [&](const Tensor& weights) {
    return interleaveBlocks(weights, scales, zeroPoints, columns, panels);
  });
  panels.words = words.data<uint32_t>();
  return words;
}

}  // namespace heddle::cpu
