#include "onnx/opsets.h"

#include <algorithm>
#include <array>

#include "graph/signature.h"

namespace heddle::onnx {
namespace {

/// The operators that opset 22 opened to bfloat16.
constexpr std::string_view kBFloat16Ops =
    "Acos Acosh Asin Asinh Atan Atanh AveragePool Bernoulli Conv ConvTranspose Cos Cosh DeformConv "
    "Det Dropout Elu EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample "
    "HardSigmoid HardSwish InstanceNormalization LSTM LpNormalization LpPool MaxPool MaxRoiPool "
    "MaxUnpool Mish Multinomial NegativeLogLikelihoodLoss RNN RandomNormal RandomNormalLike "
    "RandomUniform RandomUniformLike RoiAlign Round Selu Sin Sinh Softplus Softsign Tan "
    "ThresholdedRelu";

struct NewerAttribute {
  std::string_view ops;
  std::string_view name;
  int64_t since;
};

constexpr auto kNewerAttributes = std::to_array<NewerAttribute>({
    // Older versions count a last window that starts in the padding.
    {"AveragePool MaxPool", "ceil_mode", 22},
    {"DequantizeLinear", "output_dtype", 23},
    {"QuantizeLinear", "precision", 23},
    {"Cast CastLike", "round_mode", 24},
    {"Range", "stash_type", 27},
});

/// Whether Attention's mask may be shorter than its keys, past and present.
bool mayPadMask(const Graph& graph, const Node& node) {
  if (node.input(3) == kNoValue) return false;
  Dim missing = 0;
  for (const size_t operand : {1, 3, 4}) {
    if (node.input(operand) == kNoValue) continue;
    const std::optional<Dims>& shape = graph.value(node.input(operand)).type.shape;
    if (!shape || shape->size() < (operand == 3 ? 1 : 2)) return true;
    missing = missing + (operand == 3 ? -shape->back() : (*shape)[shape->size() - 2]);
  }
  return missing != 0;
}

}  // namespace

std::string_view domainOf(const OpDef& op) {
  const size_t dot = op.name.rfind('.');
  return std::string_view(op.name).substr(0, dot == std::string::npos ? 0 : dot);
}

bool lists(std::string_view names, std::string_view name) {
  for (size_t at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' '))
      return true;
  }
  return false;
}

bool isDefault(const OpDef& op, const Attributes::Entry& attribute) {
  const AttributeSpec* spec = op.parsed().attribute(attribute.name);
  if (spec == nullptr || !spec->fallback) return false;
  // ONNX defines this one by a function whose body is not given the default.
  if (op.name == "MeanVarianceNormalization") return false;
  // Older versions of ONNX Runtime have no default for this one.
  if (op.name == "com.microsoft.MatMulNBits" && attribute.name == "bits") return false;
  // A file holds floats in 32 bits.
  if (const auto* real = spec->fallback->as<double>()) {
    return static_cast<float>(*real) == static_cast<float>(*attribute.value.as<double>());
  }
  return *spec->fallback == attribute.value;
}

int64_t opsetFor(DType dtype) {
  switch (dtype) {
    case DType::Float4E2M1: return 23;
    case DType::Float8E8M0: return 24;
    case DType::Int2:
    case DType::Uint2: return 25;
    default: return kExportOpset;
  }
}

int64_t opsetFor(const Graph& graph, const Node& node) {
  const std::string& op = node.op->name;
  if (domainOf(*node.op) == kContribDomain) return 1;
  // Version 5 brought TreeEnsemble, and withdrew the two operators that it replaces.
  if (domainOf(*node.op) == kMlDomain) return op == "ai.onnx.ml.TreeEnsemble" ? 5 : 4;

  int64_t opset = std::max<int64_t>(kExportOpset, node.op->since);
  const auto need = [&](bool needed, int64_t since) {
    opset = needed ? std::max(opset, since) : opset;
  };
  const auto dtypeOf = [&](ValueId id) {
    return id == kNoValue ? DType::Undefined : graph.value(id).type.dtype;
  };

  for (const Attributes::Entry& attribute : node.attributes) {
    for (const auto& [ops, name, since] : kNewerAttributes) {
      need(attribute.name == name && lists(ops, op) && !isDefault(*node.op, attribute), since);
    }
  }
  const DType first = dtypeOf(node.input(0));
  if (first == DType::BFloat16 || dtypeOf(node.output()) == DType::BFloat16) {
    need(lists(kBFloat16Ops, op), 22);
    need(lists("SplitToSequence TopK", op), 24);
  }
  need(op == "Dropout" && bitsOf(first) == 8, 22);
  need(op == "QuantizeLinear" && first != dtypeOf(node.input(1)), 23);
  need(op == "Attention" && (node.input(6) != kNoValue || mayPadMask(graph, node)), 24);
  need(op == "Range" && isHalfFloat(first), 27);
  return opset;
}

int64_t irVersionFor(int64_t opset) { return std::clamp<int64_t>(opset - 12, 10, 13); }

}  // namespace heddle::onnx
