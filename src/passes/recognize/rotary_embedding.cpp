// Rotary position embedding. The columns of a head are pairs, which are either its two halves or
// neighbours, and each pair (a, b) is turned to (a cos - b sin, b cos + a sin).
#include <array>

#include "graph/expressions.h"
#include "passes/layout/columns.h"
#include "passes/layout/permutation.h"
#include "passes/recognize/repeated_columns.h"
#include "passes/recognize/sizes.h"
#include "passes/recognize/spellings.h"

namespace heddle::spellings {
namespace {

using namespace pattern;

bool joinsColumns(const Graph& graph, const Node& node) {
  const int64_t axis = node.attributes.integer("axis");
  return axis == -1 || axis == std::ssize(graph.value(node.output()).type.dims()) - 1;
}

/// Two values of one shape, side by side or with their columns taking turns.
struct Joined {
  Joined(const Pattern& left, const Pattern& right)
      : parts{left, right},
        concatenation(op("Concat", {viewOf(left), viewOf(right)}, joinsColumns)),
        pattern(viewOf(concatenation)) {}

  /// Whether the views in a match are those of that arrangement.
  bool isAsMeant(const Found& m, bool interleaved) const {
    Dims shape(m.dims(parts[0]).begin(), m.dims(parts[0]).end());
    Dims operand = shape;
    if (interleaved) operand.emplace_back(1);
    for (const size_t side : {0, 1}) {
      if (m.info(parts[side]).type.shape != shape ||
          m.graph().value(m.node(concatenation).input(side)).type.shape != operand) {
        return false;
      }
    }
    shape.back() = shape.back() * 2;
    return m.info(pattern).type.shape == shape;
  }

  std::array<Pattern, 2> parts;
  Pattern concatenation;
  Pattern pattern;
};

/// What is rotated, in the graph that was searched.
struct Pairs {
  ValueId heads;
  int64_t count;
  bool interleaved;
};

struct Rotations {
  Pattern a = any();
  Pattern b = any();
  Pattern cosines = any();
  Pattern sines = any();

  /// transformers computes whole heads, with tables that have each angle twice.
  Pattern x = any();
  Joined quarterTurn{op("Neg", {b}), a};
  Pattern byHeads = x * cosines + quarterTurn.pattern * sines;

  Joined byPairs{a * cosines - b * sines, b* cosines + a* sines};

  Pattern rotated = anyOf({byHeads, byPairs.pattern});
  /// Some models rotate only the first columns of a head.
  Pattern rest = any();
  Pattern partial = op("Concat", {rotated, rest}, joinsColumns);

  RepeatedColumns repeated;

  /// Nothing if `a` and `b` are not the two elements of each pair of one value.
  std::optional<Pairs> pairsOf(const Found& m) const {
    const std::optional<ColumnRange> first = columnsOf(m.graph(), m.id(a));
    const std::optional<ColumnRange> second = columnsOf(m.graph(), m.id(b));
    if (!first || !second || first->whole != second->whole) return {};
    const int64_t width = m.graph().value(first->whole).type.dims().back().value();
    const Pairs pairs{first->whole, width / 2, first->step == 2};
    const bool arePairs = pairs.count > 0 && m.dims(a).back() * 2 == width &&
                          m.dims(b).back() == pairs.count && first->step <= 2 &&
                          second->step == first->step && first->first == 0 &&
                          second->first == (pairs.interleaved ? 1 : pairs.count);
    if (!arePairs || (m.has(x) && m.id(x) != pairs.heads)) return {};
    if (!(m.has(x) ? quarterTurn : byPairs).isAsMeant(m, pairs.interleaved)) return {};
    return pairs;
  }

  /// The value whose first columns are the pairs, and whose others are `rest`; else kNoValue.
  ValueId wholeHeads(const Found& m, const Pairs& pairs) const {
    const std::optional<ColumnRange> front = columnsOf(m.graph(), pairs.heads);
    const std::optional<ColumnRange> back = columnsOf(m.graph(), m.id(rest));
    const bool areAll = front && back && front->whole == back->whole && front->step == 1 &&
                        back->step == 1 && front->first == 0 && back->first == 2 * pairs.count &&
                        m.graph().value(front->whole).type.dims().back() == m.dims(partial).back();
    return areAll ? front->whole : kNoValue;
  }

  /// Of axes 1 and 2, one along which neither table varies; else 0.
  int64_t axisOfHeads(const Found& m) const {
    const auto isShared = [&](const Pattern& table, int64_t axis) {
      const int64_t own = axis + std::ssize(m.dims(table)) - 4;
      return own < 0 || m.dims(table)[static_cast<size_t>(own)] == 1;
    };
    for (const int64_t axis : {1, 2}) {
      if (isShared(cosines, axis) && isShared(sines, axis)) return axis;
    }
    return 0;
  }
};

/// A table as RotaryEmbedding takes it: [batch, length, pairs].
Value oneColumnForEachPair(Value table, int64_t headAxis, const Pairs& pairs) {
  while (table.rank() < 4) table = unsqueeze(table, {0});
  table = squeeze(table, {headAxis});
  if (table.dim(2) == pairs.count) return table;
  return pairs.interleaved ? slice(table, 2, 0, 2 * pairs.count, 2)
                           : slice(table, 2, 0, pairs.count);
}

/// RotaryEmbedding of x, which is [batch, length, heads * size] or [batch, heads, length, size].
/// Heddle stretches a table of one sequence or one position, which other runtimes refuse to.
Value rotateWith(Value x, Values tables, const Attributes& attributes, bool portable) {
  const bool packed = x.rank() == 3;
  for (const Value table : tables) {
    if (stretchesAsNamed(table.dim(0), x.dim(0)) && stretchesAsNamed(table.dim(1), x.dim(-2)))
      continue;
    const Value sizes = shapeFrom(x.builder(), {shapeOf(table, 0, 2), 1});
    x = packed ? expand(x, {sizes}) : expand(x, {dimOf(table, 0), 1, dimOf(table, 1), 1});
  }
  for (Value& table : tables) {
    if (portable && (table.dim(0) != x.dim(0) || table.dim(1) != x.dim(-2)))
      table = expand(table, {sizeFromSource(x, 0), sizeFromSource(x, -2), 1});
  }
  return emit("RotaryEmbedding", {x, tables[0], tables[1]}, attributes);
}

/// Rotates [batch, heads, length, size]. If that is a Transpose of a projection, this rotates the
/// projection, so that the Transpose comes last, where attention and the cache absorb it.
Value rotateHeads(Value x, const Values& tables, Attributes attributes, bool portable) {
  const Ints swap{0, 2, 1, 3};
  const Node* before = producerOf(x, "Transpose");
  if (before == nullptr || permutationOf(*before, 4) != swap || !x.dim(1).isConstant() ||
      x.dim(1) == 0) {
    return rotateWith(x, tables, attributes, portable);
  }
  const int64_t heads = x.dim(1).value();
  const Value rows = reshape(x.operand(), {shapeOf(x.operand(), 0, 2), (x.dim(3) * heads).value()});
  const Value rotated = rotateWith(rows, tables, attributes.set("num_heads", heads), portable);
  return transpose(reshape(rotated, {shapeOf(rotated, 0, 2), heads, x.dim(3).value()}), swap);
}

Outcome replaceRotation(Match& m, Rotations& parts, bool portable) {
  const std::optional<Pairs> pairs = parts.pairsOf(m);
  if (!pairs) return {};
  const ValueId heads = m.has(parts.partial) ? parts.wholeHeads(m, *pairs) : pairs->heads;
  if (heads == kNoValue) return {};
  const ValueType& type = m.graph().value(heads).type;
  if (!isFloat(type.dtype) || type.dtype == DType::Float64)
    return decline("the dtype is not float32 or narrower");
  if (type.dims().size() != 4 || m.dims(parts.rotated).size() != 4)
    return decline("the heads do not have rank 4");
  const int64_t headAxis = parts.axisOfHeads(m);
  if (headAxis == 0) return decline("the angles may differ from head to head");
  const bool byHeads = m.has(parts.x);
  for (const Pattern& table : {parts.cosines, parts.sines}) {
    if (m.dims(table).empty() || m.dims(table).back() != pairs->count * (byHeads ? 2 : 1) ||
        (byHeads &&
         !parts.repeated.prove(m.graph(), m.id(table), pairs->interleaved ? 1 : pairs->count))) {
      return decline("the tables are not known to have one angle for each pair of columns");
    }
  }

  Attributes attributes{{"interleaved", pairs->interleaved ? 1 : 0}};
  if (heads != pairs->heads) attributes.set("rotary_embedding_dim", 2 * pairs->count);
  const Values tables{oneColumnForEachPair(m[parts.cosines], headAxis, *pairs),
                      oneColumnForEachPair(m[parts.sines], headAxis, *pairs)};
  const Ints headsFirst{0, headAxis, 3 - headAxis, 3};
  const Value x = transposeOnce(m.rewriter()[heads], headsFirst);
  return transposeOnce(rotateHeads(x, tables, attributes, portable), headsFirst);
}

}  // namespace

void addRotaryEmbedding(Rules& rules, const Recognized& wanted) {
  const auto parts = std::make_shared<Rotations>();
  const bool portable = !wanted.fusedAttention;
  rules.push_back({"RotaryEmbedding", anyOf({parts->partial, parts->rotated}),
                   [=](Match& m) { return replaceRotation(m, *parts, portable); }});
}

}  // namespace heddle::spellings
