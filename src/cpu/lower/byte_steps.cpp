// A dequantised tensor has only 256 different values, and so has any elementwise function of it.
// The pass follows such functions as tables, until one is quantised again and becomes a look-up.
// The float32 nodes are copied meanwhile, and are left behind unless something else reads them.
#include "cpu/lower/byte_steps.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "cpu/common/epilogue.h"
#include "cpu/lower/pools.h"
#include "cpu/lower/quantized.h"
#include "graph/expressions.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduction.h"
#include "passes/core/rewriter.h"
#include "passes/recognize/quantized_forms.h"

namespace heddle::cpu {
namespace {

constexpr int64_t kByteValues = 256;

/// A value that is `table[bytes]`. Both are omitted for any other.
struct Tabulated {
  Value bytes;
  Value table;
};

bool isDequantized(Value value) { return value.producer(kDequantizeBytes) != nullptr; }

/// The conversion that gave `converted`, of another operand.
Value convertLike(Value converted, Value x) {
  return convertQuantized(x, converted.operand(1), converted.operand(2), converted.dtype());
}

/// What `dequantized` would be for other integers, as arithmetic that folding evaluates.
Value realsLike(Value dequantized, Value integers) {
  return lessZeroPoint(cast(integers, DType::Float32), dequantized.operand(2)) *
         dequantized.operand(1);
}

/// The scale of a conversion if it is a constant under which bytes keep their order and survive a
/// round trip, and otherwise zero.
double regularScale(Value converted) {
  const Tensor& constant = converted.operand(1).info().constant;
  const double scale = constant ? constant.doubleAt(0) : 0;
  return scale > 1e-30 && scale < 1e15 ? scale : 0;
}

/// NaN unless it is a constant.
double zeroPointOf(Value converted) {
  const Value zeroPoint = converted.operand(2);
  if (!zeroPoint) return 0;
  return zeroPoint.info().isConstant() ? zeroPoint.info().constant.doubleAt(0) : std::nan("");
}

bool isRoundTrip(Value dequantized, Value quantized) {
  return dequantized.operand().dtype() == quantized.dtype() && regularScale(quantized) > 0 &&
         regularScale(dequantized) == regularScale(quantized) &&
         zeroPointOf(dequantized) == zeroPointOf(quantized);
}

/// Whether the node is a max pool none of whose windows lies wholly in the padding. The maximum of
/// such a window is minus infinity, which no byte stands for.
bool isFilledMaxPool(const Node& node) {
  if (!node.is(kChannelsLastPool) || node.attributes.string("reduction") != "max") return false;
  const Ints& kernel = node.attributes.ints("kernel_shape");
  const Ints pads = node.attributes.intsOr("pads", {});
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] >= kernel[i % kernel.size()]) return false;
  }
  const auto isOne = [](int64_t dilation) { return dilation == 1; };
  return std::ranges::all_of(node.attributes.intsOr("dilations", {}), isOne);
}

/// The attributes with a conversion's scale and zero point under this name, if those are constants.
std::optional<Attributes> withConversion(Attributes attributes, std::string_view name,
                                         Value converted) {
  const std::vector<double> parameters{regularScale(converted), zeroPointOf(converted)};
  if (parameters[0] == 0 || std::isnan(parameters[1])) return std::nullopt;
  return attributes.set(name, parameters);
}

bool isAveragePool(const Node& node) {
  return node.is(kChannelsLastPool) && node.attributes.string("reduction") == "average";
}

/// An average pool of `x` that reads the bytes behind it; omitted unless there are any.
Value averageBytes(Value x, const Attributes& pool) {
  if (!isDequantized(x)) return {};
  std::optional<Attributes> attributes = withConversion(pool, kDequantizesInput, x);
  return attributes ? channelsLastPool(x.operand(), attributes->set("to", x.dtype())) : Value();
}

/// Whether the node may write zeros of its own. The byte 0 need not stand for zero.
bool writesZeros(const Node& node) { return node.is("Pad") || node.is("Trilu"); }

class ByteLowering {
 public:
  explicit ByteLowering(Rewriter& rewriter) : rewriter_(rewriter) {}

  Values visit(const Node& node) {
    if (node.resolution > Resolution::Shapes || node.input(0) == kNoValue) return {};
    if (Values moved = moveBytes(node); !moved.empty()) return moved;
    if (const Value averaged = average(node)) return {averaged};
    if (!node.op->has(kElementwise) || node.outputs.size() != 1) return {};
    const Value result = rewriter_.copy(node)[0];
    if (node.is(kQuantizeBytes)) return {quantize(result, result.operand())};
    tabulated_[result.id()] =
        node.is(kDequantizeBytes) ? tabulateBytes(result) : tabulate(node, result);
    return {result};
  }

 private:
  /// A node that picks elements of one dequantised operand picks bytes instead.
  Values moveBytes(const Node& node) {
    Values operands = rewriter_.inputsOf(node);
    const Value x = operands[0];
    if (!isDequantized(x) || writesZeros(node)) return {};
    if (!picksElements(node) && !(isFilledMaxPool(node) && regularScale(x) > 0)) return {};
    operands[0] = x.operand();
    const auto isReal = [](Value operand) { return operand && operand.dtype() == DType::Float32; };
    if (!node.is("Resize") && std::ranges::any_of(operands, isReal)) return {};
    Values results = rewriter_.copy(node, operands);
    for (Value& result : results) {
      // Shape gives the same for bytes as for floats.
      if (!isByte(result.dtype())) continue;
      result = convertLike(x, result);
      tabulated_[result.id()] = tabulateBytes(result);
    }
    return results;
  }

  /// An average pool reads bytes. A global one has such a pool average each line first.
  Value average(const Node& node) {
    if (!isAveragePool(node) && !node.is("ReduceMean")) return {};
    Values operands = rewriter_.inputsOf(node);
    Value& x = operands[0];
    if (isAveragePool(node)) return averageBytes(x, node.attributes);

    const Tensor* axes = rewriter_.constant(node.input(1));
    if (axes == nullptr || x.rank() != 4 || !x.dim(2).isConstant() || x.dim(2).value() < 2 ||
        ops::reducedAxes(axes->toInts(), 4, node.attributes) != Ints{1, 2}) {
      return {};
    }
    x = averageBytes(x, {{"reduction", "average"}, {"kernel_shape", Ints{1, x.dim(2).value()}}});
    return x ? rewriter_.copy(node, operands)[0] : Value();
  }

  static Tabulated tabulateBytes(Value dequantized) {
    const Value bytes = dequantized.operand();
    Ints integers = sequence(0, kByteValues);
    if (bytes.dtype() == DType::Int8) {
      for (int64_t& integer : integers) integer = static_cast<int8_t>(integer);
    }
    const Tensor all = Tensor::fromInts(DType::Float32, {kByteValues}, integers);
    return {bytes, realsLike(dequantized, bytes.builder().constant(all))};
  }

  /// For an elementwise node whose operands are single numbers, or functions of the same bytes.
  Tabulated tabulate(const Node& node, Value result) {
    if (result.dtype() != DType::Float32 && result.dtype() != DType::Bool) return {};
    if (node.op->has(kCustom) || node.op->has(kImpure)) return {};
    Values operands = rewriter_.inputsOf(node);
    std::vector<Tabulated> functions(operands.size());
    Value bytes;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!operands[i] || product(operands[i].shape()) == 1) continue;
      functions[i] = tabulated_[operands[i].id()];
      if (!functions[i].bytes) return {};
      bytes = bytes ? commonSource(bytes, functions[i].bytes) : functions[i].bytes;
      if (!bytes) return {};
    }
    if (!bytes || bytes.rank() != result.rank()) return {};

    for (size_t i = 0; i < operands.size(); ++i) {
      Value& operand = operands[i];
      if (functions[i].bytes) {
        operand = tableOver(bytes, functions[i]);
      } else if (operand && isDequantized(operand)) {
        operand = realsLike(operand, asScalar(operand.operand()));
      } else {
        operand = asScalar(operand);
      }
    }
    return {bytes, rewriter_.copy(node, operands)[0]};
  }

  /// The latest bytes from which look-ups lead to both; omitted if there are none.
  static Value commonSource(Value a, Value b) {
    while (a != b) {
      Value& later = a.id() > b.id() ? a : b;
      if (later.producer(kLookUpBytes) == nullptr) return {};
      later = later.operand();
    }
    return a;
  }

  /// The table of a function, for bytes from which look-ups lead to its own.
  static Value tableOver(Value source, Tabulated function) {
    for (; function.bytes != source; function.bytes = function.bytes.operand()) {
      function.table = joinTables(function.bytes.operand(1), function.table);
    }
    return function.table;
  }

  /// Quantises `x` in the way that gave `like`.
  Value quantize(Value like, Value x) {
    if (isDequantized(x) && isRoundTrip(x, like)) return x.operand();
    if (const auto [bytes, table] = tabulated_[x.id()]; bytes) {
      return lookUpBytes(bytes, convertLike(like, table));
    }
    Value bytes = quantizeParts(like, x);
    if (!bytes) bytes = combine(like, x);
    if (!bytes) bytes = quantizeWindows(like, x);
    if (bytes) return bytes;
    return x == like.operand() ? like : convertLike(like, x);
  }

  /// A Concat or a Pad of dequantised bytes has its operands quantised instead of its result.
  Value quantizeParts(Value like, Value x) {
    const Node* node = producerOf(x);
    if (node == nullptr || !(node->is("Concat") || node->is("Pad"))) return {};
    Values operands(std::max<size_t>(node->inputs.size(), node->is("Pad") ? 3 : 0));
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = x.operand(i);
    const auto comesFromBytes = [&](Value part) { return part && tabulated_[part.id()].bytes; };
    if (std::ranges::none_of(operands, comesFromBytes)) return {};

    if (node->is("Pad")) {
      const Value fill = operands[2] ? operands[2] : x.builder().scalar(DType::Float32, 0);
      operands[0] = quantize(like, operands[0]);
      operands[2] = convertLike(like, fill);
    } else {
      for (Value& part : operands) {
        part = comesFromBytes(part) ? quantize(like, part) : convertLike(like, part);
      }
    }
    return x.builder().addCopy(*node, operands)[0];
  }

  /// An average pool quantises its own result, and so does a Resize that interpolates bytes.
  static Value quantizeWindows(Value like, Value x) {
    const Node* node = producerOf(x);
    if (node == nullptr || !(isAveragePool(*node) || node->is("Resize"))) return {};
    std::optional<Attributes> attributes = withConversion(node->attributes, kQuantizesOutput, like);
    if (!attributes) return {};
    attributes->set("to", like.dtype());
    x.builder().setNodeName(node->name);
    const Value source = x.operand();
    if (isAveragePool(*node)) return channelsLastPool(source, *attributes);

    if (!isDequantized(source) || node->attributes.string("mode") == "nearest") return {};
    attributes = withConversion(*attributes, kDequantizesInput, source);
    if (!attributes) return {};
    static const OpRef kOp =
        makeOp({.name = std::string(kResizeBytes),
                .signature = "X:I, roi?:F, scales?:float32, sizes?:int64 -> Y:@to",
                .attributes = "*",
                .shape = node->op->shape});
    return x.builder().add(kOp, {source.operand(), x.operand(1), x.operand(2), x.operand(3)},
                           *attributes)[0];
  }

  /// For a sum, a difference or a product of two dequantised tensors, with or without a clamp.
  static Value combine(Value like, Value x) {
    static const OpRef kOp = makeOp({.name = std::string(kCombineBytes),
                                     .signature = "A:I, B:I2, parameters*:any -> Y:@to",
                                     .attributes = "*",
                                     .traits = kElementwise | kExactDtypes,
                                     .shape = ops::broadcastShapes});
    Builder& builder = x.builder();
    const Node* node = producerOf(x);
    Attributes attributes;
    if (const auto clamp = node ? Epilogue::attributesFor(builder.graph(), *node) : std::nullopt) {
      attributes = *clamp;
      x = x.operand();
      node = producerOf(x);
    }
    if (node == nullptr || !(node->is("Add") || node->is("Sub") || node->is("Mul"))) return {};
    const Value a = x.operand(0);
    const Value b = x.operand(1);
    if (!isDequantized(a) || !isDequantized(b)) return {};
    if (regularScale(a) == 0 || regularScale(b) == 0 || regularScale(like) == 0) return {};

    const bool subtracts = node->is("Sub");
    attributes.set("multiplies", node->is("Mul")).set("to", like.dtype());
    builder.setNodeName(node->name);
    Values operands{a.operand(), b.operand()};
    for (const Value converted : {a, b, like}) {
      const Value zeroPoint = converted.operand(2);
      operands.push_back(converted.operand(1));
      operands.push_back(zeroPoint ? zeroPoint : builder.scalar(DType::Uint8, 0));
    }
    Value& secondScale = operands[kCombinedParameters + 2];
    if (subtracts) secondScale = -secondScale;
    return builder.add(kOp, operands, attributes)[0];
  }

  Rewriter& rewriter_;
  /// By the values of the new graph.
  std::map<ValueId, Tabulated> tabulated_;
};

}  // namespace

Value lookUpBytes(Value bytes, Value table) {
  static const OpRef kOp = makeOp({.name = std::string(kLookUpBytes),
                                   .signature = "X:I, table:I2 -> Y:I2",
                                   .traits = kExactDtypes,
                                   .shape = ops::keepShape});
  return bytes.builder().add(kOp, {bytes, table}, {})[0];
}

// A negative index counts from the end, which is where the bits of a negative int8 point.
Value joinTables(Value first, Value second) { return gather(second, cast(first, DType::Int32), 0); }

Graph keepInBytes(Graph graph) {
  const auto dequantizes = [](const Node& node) { return node.is(kDequantizeBytes); };
  if (std::ranges::none_of(graph.nodes(), dequantizes)) return graph;
  Rewriter rewriter(std::move(graph));
  ByteLowering lowering(rewriter);
  // A Transpose that has moved onto bytes may repeat the one before a convolution.
  return mergeDuplicates(
      rewriter.run([&](Rewriter&, const Node& node) { return lowering.visit(node); }));
}

}  // namespace heddle::cpu
