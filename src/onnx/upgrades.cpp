#include "onnx/upgrades.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/expressions.h"
#include "onnx/experimental.h"
#include "onnx/opsets.h"

namespace heddle::onnx {
namespace {

/// Edits a call and returns nothing, or adds the nodes for it and returns their results.
using Step = Values (*)(Call&);

void setOperand(Call& call, size_t index, Value value) {
  if (call.inputs.size() <= index) call.inputs.resize(index + 1);
  call.inputs[index] = value;
}

void setDefault(Call& call, std::string_view name, Attribute value) {
  if (!call.attributes.has(name)) call.attributes.set(name, std::move(value));
}

std::string stringOr(const Attributes& attributes, std::string_view name, const char* fallback) {
  return attributes.has(name) ? attributes.string(name) : fallback;
}

int64_t takeInteger(Call& call, std::string_view name, int64_t fallback) {
  const int64_t value = call.attributes.has(name) ? call.attributes.integer(name) : fallback;
  call.attributes.erase(name);
  return value;
}

/// Turns an attribute, if the node has it, into a constant operand. Integers become an int64
/// vector, and a float a scalar of the first operand's dtype.
void moveToOperand(Call& call, std::string_view name, size_t index) {
  const Attribute* attribute = call.attributes.find(name);
  if (attribute == nullptr) return;
  Value value;
  if (const auto* real = attribute->as<double>()) {
    value = call.builder.scalar(call.operand(0).dtype(), *real);
  } else if (const auto* reals = attribute->as<std::vector<double>>()) {
    value =
        call.builder.constant(Tensor::fromDoubles(DType::Float32, {std::ssize(*reals)}, *reals));
  } else if (const auto* integer = attribute->as<int64_t>()) {
    value = call.builder.ints({*integer});
  } else {
    value = call.builder.ints(call.attributes.ints(name));
  }
  setOperand(call, index, value);
  call.attributes.erase(name);
}

/// Exporters pass an empty tensor or list for an operand that they mean to omit.
void omitIfEmpty(Call& call, size_t index) {
  if (index >= call.inputs.size() || !call.inputs[index]) return;
  const ValueInfo& operand = call.inputs[index].info();
  if (operand.type.shape == Dims{0} && (operand.isConstant() || !call.inLoop))
    call.inputs[index] = {};
}

void renameMode(Call& call, std::string_view from, const char* to) {
  if (call.attributes.has("mode") && call.attributes.string("mode") == from) {
    call.attributes.set("mode", to);
  }
}

/// Lines the second operand up with the first from `axis` on, where NumPy lines up their ends.
void alignAt(Call& call, int64_t axis) {
  const size_t rank = call.operand(0).rank();
  const size_t first = normalizeAxis(axis, rank);
  Value& second = call.operand(1);
  if (second.rank() + first < rank) {
    second =
        unsqueeze(second, sequence(std::ssize(second.shape()), static_cast<int64_t>(rank - first)));
  }
}

Values broadcastAtAxis(Call& call) {
  if (takeInteger(call, "broadcast", 0) != 0 && call.attributes.has("axis")) {
    alignAt(call, call.attributes.integer("axis"));
  }
  call.attributes.erase("axis");
  return {};
}

Values slopePerChannel(Call& call) {
  if (call.operand(1).rank() == 1 && call.operand(0).rank() > 2) alignAt(call, 1);
  return {};
}

Values roundedSeluConstants(Call& call) {
  setDefault(call, "alpha", 1.6732F);
  setDefault(call, "gamma", 1.0507F);
  return {};
}

Values concatChannels(Call& call) {
  setDefault(call, "axis", 1);
  return {};
}

Values optionalAxes(Call& call) {
  moveToOperand(call, "axes", 1);
  omitIfEmpty(call, 1);
  return {};
}

Values splitSizes(Call& call) {
  moveToOperand(call, "split", 1);
  omitIfEmpty(call, 1);
  if (call.inputs.size() < 2 || !call.inputs[1]) setDefault(call, "num_outputs", call.outputCount);
  return {};
}

/// The operator worked on a matrix whose rows are everything from the axis on.
Values overFlattenedAxes(Call& call) {
  const Value x = call.operand(0);
  const int64_t axis = takeInteger(call, "axis", 1);
  const bool ranked = x.type().shape && !call.inLoop;
  if (axis == -1 || (ranked && normalizeAxis(axis, x.rank()) + 1 == x.rank())) return {};
  call.operand(0) = emit("Flatten", {x}, {{"axis", axis}});
  return {reshape(call.add().front(), {shapeOf(x)})};
}

/// Asking for the statistics meant training. With `spatial` off, each activation has its own.
Values batchNormModes(Call& call) {
  call.attributes.erase("is_test");
  setDefault(call, "training_mode", call.outputCount > 1);
  call.outputCount = call.outputCount > 1 ? 3 : 1;
  if (takeInteger(call, "spatial", 1) != 0 || call.operand(1).rank() == 1) return {};

  const Value x = call.operand(0);
  const Value scale = call.operand(1);
  call.operand(0) = emit("Flatten", {x});
  for (size_t i = 1; i < 5; ++i) call.operand(i) = reshape(call.operand(i), {-1});
  Values results = call.add();
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = reshape(results[i], {shapeOf(i == 0 ? x : scale)});
  }
  return results;
}

Values scalePerGroup(Call& call) {
  const int64_t groups = call.attributes.integer("num_groups");
  if (groups < 1) return {};
  const Value channelsInGroup = dimOf(call.operand(0), 1) / groups;
  for (size_t i = 1; i < 3; ++i) {
    const Value repeated = expand(unsqueeze(call.operand(i), {1}), {groups, channelsInGroup});
    call.operand(i) = reshape(repeated, {-1});
  }
  return {};
}

Values dropoutUnlessTest(Call& call) {
  if (takeInteger(call, "is_test", 0) == 0)
    setOperand(call, 2, call.builder.scalar(DType::Bool, 1));
  return {};
}

Values maskOfFloats(Call& call) {
  Values results = call.add();
  if (results.size() > 1) results[1] = cast(results[1], results[0].dtype());
  return results;
}

/// Coordinates were asymmetric, and the nearest one lay below when enlarging and above when
/// shrinking. Scales that may do both take a Resize for each.
Values asymmetricResize(Call& call) {
  renameMode(call, "bilinear", "linear");
  call.attributes.set("coordinate_transformation_mode", "asymmetric");
  const auto resize = [&](Value x, Value scales, const char* rounding) {
    call.inputs = {x, {}, scales};
    call.attributes.set("nearest_mode", rounding);
    return call.add();
  };
  const Value x = call.operand(0);
  const Value scales = call.operand(1);
  const bool nearest = stringOr(call.attributes, "mode", "nearest") == "nearest";
  const Tensor& known = scales.info().constant;
  if (!nearest ||
      (known && std::ranges::all_of(known.toDoubles(), [](double scale) { return scale >= 1; }))) {
    return resize(x, scales, "floor");
  }
  const Value shrunk = resize(x, minimum(scales, 1), "ceil").front();
  return resize(shrunk, maximum(scales, 1), "floor");
}

Values omitEmptyResizeOperands(Call& call) {
  for (size_t i = 1; i < 4; ++i) omitIfEmpty(call, i);
  return {};
}

/// Later opsets lack tf_half_pixel_for_nn. Its coordinates lie half an element above those of
/// half_pixel, which the two usual ways of rounding can make up for.
Values shiftedHalfPixels(Call& call) {
  constexpr std::string_view kCoordinates = "coordinate_transformation_mode";
  if (stringOr(call.attributes, kCoordinates, "") != "tf_half_pixel_for_nn" ||
      stringOr(call.attributes, "mode", "nearest") != "nearest") {
    return {};
  }
  const std::string rounding = stringOr(call.attributes, "nearest_mode", "round_prefer_floor");
  if (rounding != "floor" && rounding != "round_prefer_floor") return {};
  call.attributes.set(kCoordinates, "half_pixel")
      .set("nearest_mode", rounding == "floor" ? "round_prefer_ceil" : "ceil");
  return {};
}

Values statisticsOfImages(Call& call) {
  if (takeInteger(call, "across_channels", 0) != 0) call.attributes.set("axes", Ints{0, 1, 2, 3});
  if (takeInteger(call, "normalize_variance", 1) != 0) return {};
  const Value x = call.operand(0);
  return {x - reduce("ReduceMean", x, call.attributes.intsOr("axes", {0, 2, 3}), true)};
}

Values unshiftedRois(Call& call) {
  setDefault(call, "coordinate_transformation_mode", "output_half_pixel");
  return {};
}

Values planarModeNames(Call& call) {
  renameMode(call, "bilinear", "linear");
  renameMode(call, "bicubic", "cubic");
  return {};
}

Values dftAxis(Call& call) {
  setOperand(call, 2, call.builder.integer(takeInteger(call, "axis", 1)));
  return {};
}

/// SimplifiedLayerNormalization's second result, which RMSNormalization lacks.
Values withInverseRms(Call& call) {
  if (call.outputCount < 2) return {};
  call.outputCount = 1;
  const Value y = call.add()[0];
  const Value x = cast(call.operand(0), y.dtype() == DType::Float64 ? y.dtype() : DType::Float32);
  const int64_t axis = call.attributes.integerOr("axis", -1);
  const Ints axes = axis == -1 ? Ints{-1}
                               : sequence(static_cast<int64_t>(normalizeAxis(axis, x.rank())),
                                          static_cast<int64_t>(x.rank()));
  const double epsilon = call.attributes.has("epsilon") ? call.attributes.real("epsilon") : 1e-5;
  return {y, 1 / sqrt(reduce("ReduceMean", x * x, axes, true) + epsilon)};
}

struct Upgrade {
  /// Separated by spaces.
  std::string_view ops;
  /// The opset that brought the change.
  int64_t until;
  /// The attributes that became operands 1, 2 and so on.
  std::string_view moved;
  Step step;
};

constexpr int64_t kAlways = kNewestOpset + 1;

// An operator's rows apply in this order, up to the first step that adds nodes.
constexpr auto kUpgrades = std::to_array<Upgrade>({
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor Gemm", 7, "", broadcastAtAxis},
    {"BatchNormalization", 14, "", batchNormModes},
    {"Clip", 11, "min max"},
    {"Concat", 4, "", concatChannels},
    {"DFT", 20, "", dftAxis},
    {"Dropout", 7, "", dropoutUnlessTest},
    {"Dropout", 12, "ratio"},
    {"Dropout", 10, "", maskOfFloats},
    {"GridSample", 20, "", planarModeNames},
    {"GroupNormalization", 21, "", scalePerGroup},
    {"Hardmax LogSoftmax Softmax", 13, "", overFlattenedAxes},
    {"MeanVarianceNormalization", 9, "", statisticsOfImages},
    {"Pad", 11, "pads value"},
    {"PRelu", 7, "", slopePerChannel},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, "axes"},
    {"ReduceSum Unsqueeze", 13, "axes"},
    {"Reshape", 5, "shape"},
    {"Resize", 11, "", asymmetricResize},
    {"Resize", kAlways, "", omitEmptyResizeOperands},
    {"Resize", kAlways, "", shiftedHalfPixels},
    {"RoiAlign", 16, "", unshiftedRois},
    {"Selu", 6, "", roundedSeluConstants},
    {"SimplifiedLayerNormalization", kAlways, "", withInverseRms},
    {"Slice", 10, "starts ends axes"},
    {"Split", 18, "", splitSizes},
    {"Squeeze", 13, "", optionalAxes},
    {"TopK", 10, "k"},
    {"Upsample", kAlways, "scales", asymmetricResize},
});

}  // namespace

Value& Call::operand(size_t index) {
  if (index >= inputs.size() || !inputs[index]) {
    fail(ErrorCode::InvalidModel, "operand ", index, " is missing");
  }
  return inputs[index];
}

Values Call::add() const {
  Attributes valid = attributes;
  const std::string padding = stringOr(valid, "auto_pad", "NOTSET");
  if (padding.empty()) {
    valid.erase("auto_pad");
  } else if (padding != "NOTSET") {
    valid.erase("pads");
  }
  if (valid.integerOr("stash_type", 1) == 0) valid.erase("stash_type");
  return builder.multiOp(op, inputs, valid, outputCount);
}

std::string_view successorOf(std::string_view op) {
  if (const ExperimentalOp* experimental = findExperimentalOp(op)) return experimental->successor;
  if (op == "Scatter") return "ScatterElements";
  if (op == "Upsample") return "Resize";
  // ONNX Runtime's optimiser writes this into the default domain.
  if (op == "SimplifiedLayerNormalization") return "RMSNormalization";
  return op;
}

void upgradeLabelEncoder(Call& call, int64_t version) {
  if (version > 0 && version < 4 && call.attributes.has("keys_floats")) {
    double noKey = -1;
    for (const double key : call.attributes.reals("keys_floats")) {
      if (std::isfinite(key)) noKey = std::min(noKey, 2 * key);
    }
    const Value x = call.operand(0);
    call.inputs[0] = where(emit("IsNaN", {x}), noKey, x);
  }
  if (!call.attributes.has("classes_strings")) return;
  std::vector<std::string> classes = call.attributes.strings("classes_strings");
  // Of equal strings the last counted, and now the first does.
  std::ranges::reverse(classes);
  Ints positions;
  for (int64_t i = std::ssize(classes); i-- > 0;) positions.push_back(i);
  const bool fromText = call.operand(0).dtype() == DType::String;
  call.attributes.erase("classes_strings")
      .set(fromText ? "keys_strings" : "values_strings", std::move(classes))
      .set(fromText ? "values_int64s" : "keys_int64s", std::move(positions));
}

Values addUpgraded(Call call, int64_t opset) {
  const std::string written = call.op;
  call.op = successorOf(written);
  // Hints to the first runtimes, which never bore on a result.
  if (opset < 7) call.attributes.erase("consumed_inputs").erase("output_sequence");

  if (const ExperimentalOp* experimental = findExperimentalOp(written)) experimental->rewrite(call);
  for (const Upgrade& upgrade : kUpgrades) {
    if (opset >= upgrade.until || !lists(upgrade.ops, written)) continue;
    size_t index = 0;
    for (const std::string_view name : splitText(upgrade.moved, ' '))
      moveToOperand(call, name, ++index);
    if (upgrade.step == nullptr) continue;
    if (Values results = upgrade.step(call); !results.empty()) return results;
  }
  return call.add();
}

}  // namespace heddle::onnx
