// The matrix and tensor operators of the com.microsoft domain that come down to ONNX's.

#include <array>

#include "ops/contrib/contrib.h"
#include "ops/control/control_flow.h"
#include "ops/families.h"
#include "ops/nn/recurrent_activations.h"

namespace heddle::ops {
namespace {

Values fusedGemm(Expansion& call) {
  const Attributes& attributes = call.attributes;
  const Value y =
      emit("Gemm", call.inputs(), attributes.select({"alpha", "beta", "transA", "transB"}));
  if (!attributes.has("activation")) return {y};
  GateActivation activation = {.name = attributes.string("activation")};
  for (const char* setting : {"alpha", "beta", "gamma"}) {
    const std::string name = text("activation_", setting);
    if (attributes.has(name)) activation.settings.set(setting, attributes.real(name));
  }
  return {activation(y)};
}

/// Gauss-Jordan elimination with partial pivoting, on the matrices beside an identity.
Values matrixInverse(Expansion& call) {
  call.expectRank(0, 2, kMaxRank);
  call.expectEqual(call.dim(0, -2), call.dim(0, -1), "the numbers of rows and columns");
  const Value size = dimOf(call[0], -1);
  const Value count = dimOf(emit("Flatten", {call[0]}, {{"axis", -2}}), 0);
  const Value matrices = reshape(call[0], {count, size, size});
  const Value columns = iota(call.builder, size);
  const Value rows = unsqueeze(columns, {1});
  const Value identity = expand(cast(equal(rows, columns), call.dtype()), {count, size, size});

  const auto eliminate = [&](const Values& items) -> Values {
    const Value index = items[1];
    const Value isCurrent = equal(rows, index);
    const Value candidates = where(less(rows, index), -1, abs(gather(items[0], index, 2)));
    const Value pivot = emit("ArgMax", {candidates}, {{"axis", 1}});
    const Value order = where(isCurrent, pivot, where(equal(rows, pivot), index, rows));
    const Value swapped = emit("GatherND", {items[0], order}, {{"batch_dims", 1}});
    const Value row = gather(swapped, index, 1);
    const Value unitRow = row / gather(row, index, 2);
    return {where(isCurrent, unitRow, swapped - gather(swapped, index, 2) * unitRow)};
  };
  const Value reduced = makeScan({concat({matrices, identity}, 2)}, {rows}, eliminate)[0];
  return {reshape(slice(reduced, 2, size, size * 2), {shapeOf(call[0])})};
}

/// The numbers that the 4-bit codes of bitsandbytes stand for: FP4, and then NF4.
constexpr std::array<std::array<double, 16>, 2> kBnbLevels = {{
    {0, 1. / 192, 2. / 3, 1, 1. / 3, 0.5, 1. / 6, 0.25, -0., -1. / 192, -2. / 3, -1, -1. / 3, -0.5,
     -1. / 6, -0.25},
    {-1, -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.184773430, -0.0910500363, 0,
     0.0795802996, 0.160930201, 0.246112302, 0.337915242, 0.440709829, 0.562617004, 0.722956836, 1},
}};

/// A row for each byte, with the levels of its high half and of its low half.
Value levelsOfBytes(const Expansion& call) {
  const int64_t type = call.attributes.integer("quant_type");
  refuseIf(type != 0 && type != 1, "a quant_type other than 0 and 1");
  const auto& levels = kBnbLevels[static_cast<size_t>(type)];
  std::vector<double> pairs;
  for (const double high : levels) {
    for (const double low : levels) pairs.insert(pairs.end(), {high, low});
  }
  return call.builder.constant(Tensor::fromDoubles(call.dtype(), {256, 2}, pairs));
}

/// The weights are [N, K] in one run of codes, and a block may reach across rows.
Values matMulBnb4(Expansion& call) {
  refuseIf(!call.attributes.flag("transB"), "transB=0");
  const int64_t rows = call.count("N");
  const int64_t depth = call.count("K");
  const int64_t count = checkedMultiply(rows, depth);
  const auto leading = [&](Value x) { return slice(reshape(x, {-1}), 0, 0, count); };
  const Value levels = gather(levelsOfBytes(call), cast(call[1], DType::Int32), 0);
  const Value scales = expand(reshape(call[2], {-1, 1}), {1, call.count("block_size")});
  const Value weights =
      reshape(leading(levels), {rows, depth}) * reshape(leading(scales), {rows, depth});
  return {matmul(call[0], transpose(weights, {1, 0}))};
}

/// The distance from each row of A to each row of B. Rounding could make a square negative.
Values distances(Expansion& call) {
  call.expectRank(0, 2);
  call.expectRank(1, 2);
  const Value other = transpose(call[1], {1, 0});
  const Value lengths =
      reduce("ReduceSumSquare", call[0], {1}, true) + reduce("ReduceSumSquare", other, {0}, true);
  const Value squares = maximum(lengths - matmul(call[0], other) * 2, 0);
  return {call.attributes.string("metric") == "euclidean" ? sqrt(squares) : squares};
}

/// The operators that ONNX took over, and that older models still have in this domain.
void addForerunners(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.ExpandDims",
                .signature = "X:T, axis:int32 -> Y:T",
                .expand = [](Expansion& call) -> Values {
                  return {emit("Unsqueeze", {call[0], reshape(cast(call[1], DType::Int64), {1})})};
                }});
  registry.add(
      {.name = "com.microsoft.GatherND",
       .signature = "data:T, indices:index -> output:T",
       .expand = [](Expansion& call) -> Values { return {emit("GatherND", call.inputs())}; }});
  registry.add({.name = "com.microsoft.Pad",
                .signature = "data:T, pads:int64, value?:T -> output:T",
                .attributes = "mode:constant|reflect|edge=constant",
                .expand = [](Expansion& call) -> Values {
                  return {emit("Pad", {call[0], reshape(call[1], {-1}), call[2]}, call.attributes)};
                }});
  registry.add({.name = "com.microsoft.Range",
                .signature = "start:N, limit:N, delta?:N -> Y:N",
                .expand = [](Expansion& call) -> Values {
                  const Value delta = call[2] ? call[2] : call.builder.scalar(call.dtype(), 1);
                  return {emit("Range", {call[0], call[1], delta})};
                }});
  registry.add({.name = "com.microsoft.Trilu",
                .signature = "X:T, k?:int64 -> Y:T",
                .attributes = "upper:int=1",
                .expand = [](Expansion& call) -> Values {
                  return {emit("Trilu", call.inputs(), call.attributes)};
                }});
}

}  // namespace

void addContribMatrixOps(OpRegistry& registry) {
  addForerunners(registry);
  registry.add({.name = "com.microsoft.CDist",
                .signature = "A:F, B:F -> C:F",
                .attributes = "metric:euclidean|sqeuclidean=sqeuclidean",
                .expand = distances});
  registry.add({.name = "com.microsoft.MatMulInteger16",
                .signature = "A:int16, B:int16 -> Y:int32",
                .expand = [](Expansion& call) -> Values {
                  return {matmul(cast(call[0], DType::Int32), cast(call[1], DType::Int32))};
                }});
  registry.add({.name = "com.microsoft.FusedGemm",
                .signature = "A:F, B:F, C?:F -> Y:F",
                .attributes = "activation?:Elu|HardSigmoid|LeakyRelu|Relu|ScaledTanh|Selu|Sigmoid|"
                              "Softplus|Softsign|Tanh|ThresholdedRelu, activation_alpha?:float, "
                              "activation_beta?:float, activation_gamma?:float, alpha:float=1, "
                              "beta:float=1, transA:int=0, transB:int=0",
                .expand = fusedGemm});
  registry.add(
      {.name = "com.microsoft.Inverse", .signature = "X:F -> Y:F", .expand = matrixInverse});
  // training_mode bears only on ONNX Runtime's gradients.
  registry.add({.name = "com.microsoft.MatMulBnb4",
                .signature = "A:F, B:uint8, absmax:F -> Y:F",
                .attributes = "K:int, N:int, block_size:int, quant_type:int, training_mode:int=0, "
                              "transB:int=1",
                .expand = matMulBnb4});
}

}  // namespace heddle::ops
