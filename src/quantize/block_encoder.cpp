// Rounds a matrix to blocks of 4 or 8 bits. Channels do not affect each other, so a tile takes a
// few of them through the whole depth. moments.h explains the feedback of errors.
#include <algorithm>

#include "cpu/micro/rounding.h"
#include "cpu/threads/tiles.h"
#include "quantize/encode.h"

namespace heddle::quantizing {
namespace {

using cpu::kPanelWidth;

constexpr size_t kTileChannels = 4 * kPanelWidth;
/// In multiply-adds: what choosing a grid without feedback costs for each weight, and some
/// milliseconds' work.
constexpr uint64_t kSearchCost = 256;
constexpr uint64_t kPieceCost = uint64_t{1} << 28;
/// Normally distributed weights lose 0.075 of their RMS in 4 bits, and 0.09 in blocks of 128. A
/// matrix that loses more than this has outliers, and is encoded again in 8.
constexpr double kMostError = 0.125;

/// Writes to a row of zeros. Values of 4 bits are packed, the first in the lowest bits.
void put(uint8_t* row, size_t index, int bits, int32_t value) {
  const size_t bit = index * static_cast<size_t>(bits);
  row[bit / 8] |= static_cast<uint8_t>(value << bit % 8);
}

}  // namespace

BlockEncoder::BlockEncoder(Weight& weight)
    : weight_(weight),
      blockSize_(weight.blockSize),
      blocks_((weight.depth() + blockSize_ - 1) / blockSize_),
      floats_(converted(weight.values, DType::Float32)),
      equalCosts_(weight.depth(), 1),
      losses_((weight.channels() + kTileChannels - 1) / kTileChannels) {
  begin();
}

void BlockEncoder::begin() {
  const auto channels = static_cast<int64_t>(weight_.channels());
  const auto blocks = static_cast<int64_t>(blocks_);
  Encoded& encoded = weight_.encoded = {};
  encoded.elements = Tensor::zeros(
      DType::Uint8, {channels, blocks, static_cast<int64_t>(blockSize_) * weight_.bits / 8});
  encoded.scales = Tensor::allocate(DType::Float32, {channels, blocks});
  // Runtimes differ in how they pack a table's zero points, and 8 bits gain little from them.
  if (weight_.bits == 4 && weight_.roles == kFactor)
    encoded.zeroPoints = Tensor::zeros(DType::Uint8, {channels, (blocks + 1) / 2});
  nextTile_ = 0;
}

BlockEncoder::Loss BlockEncoder::encodeTile(size_t tile, std::byte* scratch) const {
  const Encoded& encoded = weight_.encoded;
  const Moments* moments = weight_.moments.get();
  const size_t depth = weight_.depth();
  const size_t first = tile * kTileChannels;
  const size_t channels = std::min(kTileChannels, weight_.channels() - first);
  const size_t rowBytes = encoded.elements.size() / weight_.channels();
  auto* weights = reinterpret_cast<float*>(scratch);
  float* errors = weights + kTileChannels * depth;
  float* carried = errors + kTileChannels * depth;

  cpu::MatrixView matrix = weight_.matrixIn(floats_);
  matrix.data += first * matrix.columnStride;
  cpu::packPanels(matrix, depth, channels, weights);
  std::fill_n(carried, kTileChannels * blockSize_, 0.0F);

  Loss loss{};
  cpu::RoundedBlock rounded;
  for (size_t index = blocks_; index-- > 0;) {
    const size_t start = index * blockSize_;
    const size_t end = std::min(start + blockSize_, depth);
    cpu::WeightBlock block{
        .length = end - start,
        .bits = weight_.bits,
        .choosesZeroPoints = static_cast<bool>(encoded.zeroPoints),
        .costs = (moments != nullptr ? moments->diagonal() : equalCosts_.data()) + start,
        .feedback = moments != nullptr ? moments->feedback() + start * (depth + 1) : nullptr,
        .feedbackStride = depth,
        .carriedStride = kTileChannels};
    if (moments != nullptr && end < depth) {
      cpu::gemm(block.length, depth - end, block.feedback + block.length, depth,
                {errors + end * kPanelWidth, depth * kPanelWidth, channels},
                {carried, kTileChannels});
    }
    for (size_t panel = 0; panel < channels; panel += kPanelWidth) {
      const size_t offset = panel * depth + start * kPanelWidth;
      block.weights = weights + offset;
      block.carried = carried + panel;
      cpu::roundBlock(block, rounded, errors + offset);
      loss.lost += rounded.loss;
      loss.whole += rounded.energy;
      for (size_t lane = 0; lane < std::min(kPanelWidth, channels - panel); ++lane) {
        const size_t channel = first + panel + lane;
        uint8_t* row = encoded.elements.data<uint8_t>() + channel * rowBytes;
        for (size_t i = 0; i < block.length; ++i)
          put(row, start + i, block.bits, rounded.integers[i * kPanelWidth + lane]);
        encoded.scales.data<float>()[channel * blocks_ + index] = rounded.scales[lane];
        if (!block.choosesZeroPoints) continue;
        put(encoded.zeroPoints.data<uint8_t>() + channel * ((blocks_ + 1) / 2), index, 4,
            rounded.zeroPoints[lane]);
      }
    }
  }
  return loss;
}

bool BlockEncoder::advance() {
  if (nextTile_ < losses_.size()) {
    const size_t depth = weight_.depth();
    const uint64_t cost =
        kTileChannels * (weight_.moments ? kSearchCost * blockSize_ / 8 + depth / 2 : kSearchCost) *
        depth;
    const auto count = static_cast<size_t>(
        std::min<uint64_t>(std::max<uint64_t>(kPieceCost / cost, 4), losses_.size() - nextTile_));
    cpu::shareTiles({count, cost, kTileChannels * (2 * depth + blockSize_) * sizeof(float)},
                    [&](size_t first, size_t last, std::byte* scratch) {
                      for (size_t tile = nextTile_ + first; tile < nextTile_ + last; ++tile)
                        losses_[tile] = encodeTile(tile, scratch);
                    });
    nextTile_ += count;
    return true;
  }

  double excess = 0;
  for (const auto [lost, whole] : losses_) excess += lost - whole * kMostError * kMostError;
  if (weight_.bits == 4 && !(excess <= 0)) {
    weight_.bits = 8;
    begin();
    return true;
  }
  // Float16 scales in a float32 model need a Cast. Unless its optimiser folds that, ONNX Runtime
  // gives NaN for a product that rounds its activations.
  if (weight_.roundsActivations) return false;
  const bool isFloat32 = weight_.values.dtype() == DType::Float32;
  Tensor& scales = weight_.encoded.scales;
  const Tensor halves = converted(scales, DType::Float16);
  if (!isFloat32 || converted(halves, DType::Float32) == scales) scales = halves;
  return false;
}

}  // namespace heddle::quantizing
