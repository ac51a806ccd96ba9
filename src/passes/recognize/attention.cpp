// softmax(q kᵀ scale + mask) v on stacks of matrices, with the scale wherever it is put, and a mask
// that is added or that replaces scores.
#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "ops/nn/fused_attention.h"
#include "passes/layout/permutation.h"
#include "passes/recognize/sizes.h"
#include "passes/recognize/spellings.h"

namespace heddle::spellings {
namespace {

using namespace pattern;

constexpr const char* kHeadsDiffer =
    "the keys, the values or the mask may not fit the queries' heads";

/// A value that may have been multiplied or divided by a constant.
struct Scaled {
  explicit Scaled(const Pattern& value)
      : pattern(anyOf({value * multiplier, value / divisor, value})) {}

  /// NaN if the constant is not one number.
  double factor(const Match& m) const {
    if (!m.has(multiplier) && !m.has(divisor)) return 1;
    const Tensor& constant = m.info(m.has(multiplier) ? multiplier : divisor).constant;
    if (constant.size() != 1 || constant.rank() > 4) return std::nan("");
    return m.has(multiplier) ? constant.doubleAt(0) : 1 / constant.doubleAt(0);
  }

  Pattern multiplier = constant();
  Pattern divisor = constant();
  Pattern pattern;
};

/// Scores of which Where replaces some by a constant. They may get a bias first, and a scale after.
struct Replaced {
  explicit Replaced(const Pattern& scores)
      : biased(anyOf({scores + bias, scores})),
        keeps(op("Where", {condition, biased, constantFill})),
        scaled(anyOf({keeps, op("Where", {condition, constantFill, biased})})) {}

  /// What a replaced score is after the scale. NaN if that is not one number.
  float fill(const Match& m) const {
    const Tensor& given = m.info(constantFill).constant;
    if (given.size() != 1) return std::nanf("");
    return static_cast<float>(given.doubleAt(0)) * static_cast<float>(scaled.factor(m));
  }

  /// The fill where a score is replaced, and elsewhere what is added to it.
  Value asBias(const Match& m) const {
    const Value hidden = m.builder().scalar(m.info(constantFill).type.dtype, fill(m));
    const Term shown = m.has(bias) ? Term(m[bias] * scaled.factor(m)) : Term(0);
    return m.has(keeps) ? where(m[condition], shown, hidden) : where(m[condition], hidden, shown);
  }

  Pattern condition = any();
  Pattern constantFill = constant();
  Pattern bias = any();
  Pattern biased;
  Pattern keeps;
  Scaled scaled;
};

/// Adding a score to a float32 that is this low changes nothing. So if some other bias reaches such
/// a fill, it does not matter that it then replaces its score too.
constexpr float kAbsorbingFill = -1e30F;

/// The mask, expanded to the last two dimensions of the scores. Attention pads a mask with too few
/// columns instead of broadcasting it, and runtimes differ on one with too few rows. The result is
/// omitted if the names of the sizes allow a mask larger than the scores, which Attention refuses.
Value fullMask(Value mask, Value query, Value key) {
  const Dims scores{query.dim(0), query.dim(1), query.dim(2), key.dim(2)};
  if (mask.rank() > 4 ||
      !std::ranges::equal(mask.shape(), std::span(scores).last(mask.rank()), stretchesAsNamed))
    return {};
  if (mask.rank() >= 2 && mask.dim(-1) == scores[3] && mask.dim(-2) == scores[2]) return mask;
  return expand(mask, {sizeFromSource(query, 2), sizeFromSource(key, 2)});
}

/// The operands of a match.
struct Spelled {
  Value query;
  Value transposedKey;
  Value value;
  Value mask;
  double scale;
  bool guarded;
};

/// A stack of matrices with one head each. A Transpose stays outermost, where it can be absorbed.
Value withOneHead(Value x) {
  const Node* before = x.producer("Transpose");
  if (before == nullptr) return unsqueeze(x, {1});
  Ints permutation = permutationOf(*before, 3);
  for (int64_t& axis : permutation) ++axis;
  permutation.insert(permutation.begin() + 1, 0);
  return transpose(unsqueeze(x.operand(), {0}), permutation);
}

/// torch.export leaves the number of heads to a Reshape's -1, and may take the length beside it
/// from another input. The number then shows only if names are trusted. The kernel checks the real
/// ones.
bool areSameHeads(const Dim& a, const Dim& b) { return a.asNamed() == b.asNamed(); }

/// Exports of grouped attention repeat each head of the keys and values, by a view, an Expand and
/// another view. If `x` is such a repetition, this gives the heads before it; else it is omitted.
Value beforeRepetition(Value x) {
  const auto beforeView = [](Value result) {
    const Node* node = producerOf(result);
    return node != nullptr && node->op->has(kView) ? result.operand() : Value();
  };
  const Value repeated = beforeView(x);
  const Value lone = producerOf(repeated, "Expand") != nullptr ? repeated.operand() : Value();
  const Value heads = beforeView(lone);
  if (!heads || heads.rank() != 4 || repeated.rank() != 5) return {};
  Dims shape = heads.shape();
  shape.insert(shape.begin() + 2, 1);
  if (lone.shape() != shape || !areSameHeads(shape[1], repeated.dim(1))) return {};
  shape[1] = repeated.dim(1);
  shape[2] = repeated.dim(2);
  const Dims joined{shape[0], shape[1] * shape[2], shape[3], shape[4]};
  return repeated.shape() == shape && x.shape() == joined ? heads : Value();
}

/// Grouped attention reads a head several times, so it need not be repeated first.
void dropRepetition(Value& keys, Value& values) {
  const Value fewerKeys = beforeRepetition(keys);
  const Value fewerValues = beforeRepetition(values);
  if (!fewerKeys || !fewerValues || !areSameHeads(fewerKeys.dim(1), fewerValues.dim(1))) return;
  keys = fewerKeys;
  values = fewerValues;
}

Outcome asStandardAttention(const Spelled& spelled) {
  auto [q, k, v, mask, scale, guarded] = spelled;
  if (q.rank() != 4) return decline("the queries do not have rank 4");
  k = transposeOnce(k, {0, 1, 3, 2});
  // Attention stretches no batch. Keys from an input of their own, such as an encoder's result that
  // several beams share, may need that whatever the names say.
  const auto sameHeads = [&](Value other) {
    const Dim batch = broadcastDim(q.dim(0), other.dim(0));
    return (batch == q.dim(0) || batch == other.dim(0)) &&
           other.dim(0).asNamed() == q.dim(0).asNamed() && other.dim(1) == q.dim(1);
  };
  if (!sameHeads(k) || !sameHeads(v)) return decline(kHeadsDiffer);
  dropRepetition(k, v);
  const Value bias = mask ? fullMask(mask, q, k) : Value();
  if (mask && !bias) return decline("the mask may be larger than the scores");
  // Like PyTorch's guard, Attention gives zeros for a query that sees no key.
  return emit("Attention", {q, k, v, bias}, {{"scale", scale}});
}

/// Decoders cut their one mask to the number of keys in each layer, and may then turn its booleans
/// into numbers. This gives such a mask uncut, so that all layers share it; else it is omitted.
Value beforeCutting(Value mask, const Dim& keys) {
  const auto isNumber = [](Value x) {
    return x.info().isConstant() && product(x.shape()) == 1 && x.rank() <= 4;
  };
  const bool isChoice = producerOf(mask, "Where") != nullptr && isNumber(mask.operand(1)) &&
                        isNumber(mask.operand(2));
  const Value cut = isChoice ? mask.operand(0) : mask;
  const auto holds = [&](size_t input, const Dim& element) {
    return cut.operand(input) && cut.operand(input).info().contents == Dims{element};
  };
  const bool isCut = producerOf(cut, "Slice") != nullptr && cut.rank() == 4 && holds(1, 0) &&
                     holds(2, keys) && (holds(3, 3) || holds(3, -1)) &&
                     (!cut.operand(4) || holds(4, 1));
  if (!isCut) return {};
  return isChoice ? where(cut.operand(), mask.operand(1), mask.operand(2)) : cut.operand();
}

/// With a `fill`, a mask that is at most that replaces its score.
Outcome asFusedAttention(const Spelled& spelled, std::optional<float> fill = {}) {
  auto [q, k, v, mask, scale, guarded] = spelled;
  const size_t rank = q.rank();
  if (rank == 3) {
    for (Value* operand : {&q, &k, &v}) *operand = withOneHead(*operand);
    if (mask && mask.rank() == 3) mask = unsqueeze(mask, {1});
  }
  k = transposeOnce(k, {0, 1, 3, 2});
  const auto addsNoHeads = [&](Value x) {
    return !x || x.rank() < 3 || x.dim(-3) == 1 || areSameHeads(x.dim(-3), q.dim(1));
  };
  if (!areSameHeads(k.dim(1), v.dim(1)) || !addsNoHeads(k) || !addsNoHeads(mask))
    return decline(kHeadsDiffer);
  dropRepetition(k, v);
  const auto undefined = guarded ? ops::UndefinedRows::ZeroWeights : ops::UndefinedRows::Stay;
  Attributes attributes{{"scale", scale}, {"undefined_rows", static_cast<int64_t>(undefined)}};
  if (fill) attributes.set("fill", *fill);
  if (const Value uncut = mask ? beforeCutting(mask, k.dim(2)) : Value()) {
    mask = uncut;
    attributes.set("cuts_bias", 1);
  }
  const Value result = ops::fusedAttention({q, k, v, mask}, attributes);
  return rank == 3 ? squeeze(result, {1}) : result;
}

}  // namespace

void addAttention(Rules& rules, const Recognized& wanted) {
  if (!wanted.attention && !wanted.fusedAttention) return;
  const bool standard = wanted.attention;
  const Pattern query = any();
  const Pattern transposedKey = any();
  const Pattern value = any();
  const Pattern mask = any();
  const Scaled scaledQuery(query);
  const Scaled scaledKey(transposedKey);
  const Scaled scores(op("MatMul", {scaledQuery.pattern, scaledKey.pattern}));
  const Replaced replaced(scores.pattern);
  const Pattern logits = anyOf({scores.pattern, replaced.scaled.pattern});
  const Pattern weights = op("Softmax", {anyOf({logits + mask, logits})});
  // PyTorch gives zeros for a query that sees no key.
  const Pattern guarded = op("Where", {op("IsNaN", {weights}), number(0), weights});

  const auto replace = [=](Match& m) -> Outcome {
    const double scale =
        scaledQuery.factor(m) * scaledKey.factor(m) * scores.factor(m) * replaced.scaled.factor(m);
    const int64_t axis = m.node(weights).attributes.integer("axis");
    Spelled spelled{m[query], m[transposedKey], m[value], m.has(mask) ? m[mask] : Value(),
                    scale,    m.has(guarded)};
    const size_t rank = spelled.query.rank();
    if (!(scale > 0) || !std::isnormal(static_cast<float>(scale))) {
      return decline("the scale is not one positive number");
    }
    if ((rank != 3 && rank != 4) || spelled.transposedKey.rank() != rank ||
        spelled.value.rank() != rank || m.dims(weights).size() != rank) {
      return decline("the operands do not all have rank 3, or all rank 4");
    }
    if (normalizeAxis(axis, rank) != rank - 1) return decline("the softmax is not over the keys");
    if (spelled.query.dtype() == DType::Float64)
      return decline("the dtype is not float32 or narrower");
    if (!m.has(replaced.condition))
      return standard ? asStandardAttention(spelled) : asFusedAttention(spelled);

    if (standard) return decline("ONNX's Attention cannot replace scores");
    const float fill = replaced.fill(m);
    if (!(fill < 0)) return decline("the masked scores are not replaced by one negative number");
    if (fill > kAbsorbingFill && (m.has(mask) || m.has(replaced.bias)))
      return decline("a mask is added, and another replaces scores by a number above -1e30");
    spelled.mask = m.has(mask) ? replaced.asBias(m) + m[mask] : replaced.asBias(m);
    return asFusedAttention(spelled, fill);
  };
  rules.push_back({"Attention", op("MatMul", {anyOf({guarded, weights}), value}), replace});
}

}  // namespace heddle::spellings
