#include "quantize/forms.h"

#include <algorithm>
#include <bit>

namespace heddle::quantizing {
namespace {

/// A matrix of less depth would be mostly padding and scales.
constexpr size_t kLeastDepth = 16;
/// Up to this depth, no sum of products of bytes leaves int32.
constexpr size_t kMostIntegerDepth = 65536;

/// Whether the model scores the tokens that it reads. Such a model mostly multiplies one row at a
/// time, where blocks cost nothing, and has activations that are thousands of times larger than
/// their neighbours, where one scale for the row would lose the rest.
bool isLanguageModel(Weights& weights) {
  for (const Weight& table : weights.all()) {
    const auto scoresItsRows = [&](const Weight& head) {
      return head.isHead && head.channels() == table.channels() && head.depth() == table.depth();
    };
    if ((table.roles & kTable) != 0 && std::ranges::any_of(weights.all(), scoresItsRows))
      return true;
  }
  return false;
}

/// Whether 4 bits would cost much accuracy for the bytes that they save. Errors in a head, and in
/// the last tenth of the layers, reach the output undiluted. A small table, such as that of
/// positions, adds to every token.
bool isSensitive(const Weight& weight, double shareOfModel, size_t innerElements) {
  if (weight.isHead) return shareOfModel < 2.0 / 3;
  if (weight.roles == kTable) return shareOfModel < 0.05;
  return weight.elementsBefore >= innerElements - innerElements / 10;
}

}  // namespace

void chooseForms(Weights& weights, const QuantizeOptions& options) {
  const QuantizeTo to = options.to;
  double total = 0;
  for (const Weight& weight : weights.all()) {
    if (weight.twin == nullptr) total += static_cast<double>(weight.values.size());
  }
  const bool scalesRows = to == QuantizeTo::Int8 && !isLanguageModel(weights);
  for (Weight& weight : weights.all()) {
    if (weight.skipped != nullptr || weight.twin != nullptr) continue;
    const bool isFloat32 = weight.values.dtype() == DType::Float32;
    const bool isMatrix = (weight.roles & ~(kFactor | kTable)) == 0;
    if (to != QuantizeTo::Float16 && weight.roles == kFilters) {
      weight.form = Form::Channels;
    } else if (to != QuantizeTo::Float16 && isMatrix && weight.depth() >= kLeastDepth) {
      const bool byRow =
          scalesRows && isFloat32 && weight.roles == kFactor && weight.depth() <= kMostIntegerDepth;
      weight.form = byRow ? Form::Channels : Form::Blocks;
      weight.blockSize = std::min(options.blockSize, std::bit_ceil(weight.depth()));
      // ONNX Runtime casts float16 scales itself, and a product that rounds its activations is then
      // wrong there unless the optimiser folds the Cast.
      weight.roundsActivations =
          to == QuantizeTo::Int8 && isFloat32 && (weight.roles & kFactor) != 0;
      const double share = static_cast<double>(weight.values.size()) / total;
      if (to == QuantizeTo::Int4 && !isSensitive(weight, share, weights.innerElements()))
        weight.bits = 4;
    } else if (isFloat32) {
      weight.form = Form::Float16;
    } else {
      weight.skipped = "it is float16 already, and its readers take nothing smaller";
    }
  }
}

}  // namespace heddle::quantizing
