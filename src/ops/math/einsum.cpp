// Einsum, as diagonals, sums and one matrix product for each operand after the first.
#include <algorithm>
#include <string>
#include <string_view>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

/// A character for each axis: its letter or, for the axes of an ellipsis, a number below any
/// letter. Those count back from kMaxRank, so that ellipses of different lengths broadcast.
using Labels = std::string;

constexpr std::string_view kEllipsis = "...";

bool has(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

/// Those of `labels` that are among `others`, and those that are not.
Labels common(Labels labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Labels labelsOf(std::string_view term, size_t ellipsisRank) {
  Labels labels;
  const size_t dots = term.find(kEllipsis);
  for (size_t i = 0; i < term.size(); ++i) {
    const char letter = term[i];
    if (i == dots) {
      for (size_t n = ellipsisRank; n > 0; --n) labels += static_cast<char>(kMaxRank - n);
      i += kEllipsis.size() - 1;
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      labels += letter;
    } else {
      fail(ErrorCode::InvalidArgument, "the term \"", term,
           "\" may hold only letters and one ellipsis");
    }
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

Equation parseEquation(const OpCall& call) {
  const std::string equation = without(call.attributes.string("equation"), " ");
  const size_t arrow = equation.find("->");
  std::vector<std::string_view> terms = splitText(std::string_view(equation).substr(0, arrow), ',');
  if (terms.empty()) terms.emplace_back();
  if (terms.size() != call.inputCount()) {
    fail(ErrorCode::InvalidArgument, "the equation \"", equation, "\" has ", terms.size(),
         " terms for ", call.inputCount(), " operands");
  }

  Equation parsed;
  Labels all;
  size_t ellipsisRank = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!call.has(i)) fail(ErrorCode::InvalidArgument, "operand ", i, " is missing");
    const size_t unnamed = call.rank(i) - std::min(labelsOf(terms[i], 0).size(), call.rank(i));
    parsed.inputs.push_back(labelsOf(terms[i], unnamed));
    if (parsed.inputs[i].size() != call.rank(i)) {
      fail(ErrorCode::ShapeMismatch, "the term \"", terms[i], "\" does not fit the shape ",
           call.shape(i));
    }
    ellipsisRank = std::max(ellipsisRank, unnamed);
    all += parsed.inputs[i];
  }

  if (arrow == std::string::npos) {
    parsed.output = labelsOf(kEllipsis, ellipsisRank);
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all, letter) == 1) parsed.output += letter;
    }
    return parsed;
  }
  parsed.output = labelsOf(std::string_view(equation).substr(arrow + 2), ellipsisRank);
  for (const char label : parsed.output) {
    if (has(all, label) && std::ranges::count(parsed.output, label) == 1) continue;
    fail(ErrorCode::InvalidArgument, "the result's index ", std::string_view(&label, 1),
         has(all, label) ? " is repeated" : " is in no operand");
  }
  return parsed;
}

/// A tensor with labelled axes.
struct Factor {
  Ints axesOf(std::string_view wanted) const {
    Ints axes;
    for (const char label : wanted) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }

  const Dim& dim(char label) const { return value.shape()[labels.find(label)]; }

  /// The sizes of some axes as a vector, and their product.
  Value sizes(std::string_view wanted) const {
    return gather(shapeOf(value), value.builder().ints(axesOf(wanted)), 0);
  }
  Value count(std::string_view wanted) const {
    Value total = value.builder().ints({1});
    for (const int64_t axis : axesOf(wanted)) total = total * dimOf(value, axis);
    return total;
  }

  /// The tensor as a stack of matrices. Each label is in one of the three.
  Value matrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    const Value arranged = transpose(value, axesOf(batch + rows + columns));
    if (rows.size() == 1 && columns.size() == 1) return arranged;
    return reshape(arranged, {sizes(batch), count(rows), count(columns)});
  }

  Value value;
  Labels labels;
};

/// Replaces each pair of axes with the same label by their diagonal.
Factor takeDiagonals(OpCall& call, Factor x) {
  for (const char label : Labels(x.labels)) {
    const size_t first = x.labels.find(label);
    const size_t second = x.labels.rfind(label);
    if (first == second) continue;
    call.expectEqual(x.value.shape()[first], x.value.shape()[second], "the sides of a diagonal");
    Ints order;
    Labels others;
    for (size_t axis = 0; axis < x.labels.size(); ++axis) {
      if (axis == first || axis == second) continue;
      order.push_back(static_cast<int64_t>(axis));
      others += x.labels[axis];
    }
    order.push_back(static_cast<int64_t>(first));
    order.push_back(static_cast<int64_t>(second));
    const Value squares = transpose(x.value, order);
    const Value side = dimOf(squares, -1);
    const Value flat = reshape(squares, {shapeOf(squares, 0, -2), side * side});
    x = {gather(flat, iota(side.builder(), side) * (side + 1), -1), others + label};
  }
  return x;
}

Factor sumAllBut(const Factor& x, std::string_view kept) {
  const Ints axes = x.axesOf(without(x.labels, kept));
  return {axes.empty() ? x.value : reduce("ReduceSum", x.value, axes, false),
          common(x.labels, kept)};
}

/// A matrix product does not broadcast the axis that it sums over, so this stretches any of the
/// `summed` axes of `x` that may have size 1 where `other` has more.
Factor stretched(const Factor& x, const Factor& other, std::string_view summed) {
  Extents shape;
  bool needed = false;
  for (const char label : x.labels) {
    const Dim& size = x.dim(label);
    const bool stretches =
        has(summed, label) && size != other.dim(label) && (size == 1 || !size.isConstant());
    shape.push_back(stretches ? Extent(other.count({&label, 1})) : Extent(1));
    needed = needed || stretches;
  }
  return {needed ? expand(x.value, shape) : x.value, x.labels};
}

/// The product of two factors, summed over all labels but those that are `kept`.
Factor contract(OpCall& call, Factor a, Factor b, const Labels& kept) {
  a = sumAllBut(a, kept + b.labels);
  b = sumAllBut(b, kept + a.labels);
  const Labels shared = common(a.labels, b.labels);
  for (const char label : shared) call.broadcast({a.dim(label)}, {b.dim(label)});
  const Labels batch = common(shared, kept);
  const Labels summed = without(shared, kept);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const Value left = stretched(a, b, summed).matrices(batch, rows, summed);
  const Value right = stretched(b, a, summed).matrices(batch, summed, columns);
  Value product = summed.empty() ? left * right : matmul(left, right);
  if (rows.size() != 1 || columns.size() != 1) {
    product = reshape(product, {shapeOf(product, 0, -2), a.sizes(rows), b.sizes(columns)});
  }
  return {product, batch + rows + columns};
}

Values expandEinsum(Expansion& call) {
  const Equation equation = parseEquation(call);
  Factor result = takeDiagonals(call, {call[0], equation.inputs[0]});
  // What the result and the operands after each one still need.
  std::vector<Labels> kept(call.inputCount(), equation.output);
  for (size_t i = kept.size(); i-- > 1;)
    kept[i - 1] = kept[i] + without(equation.inputs[i], kept[i]);
  for (size_t i = 1; i < call.inputCount(); ++i) {
    result = contract(call, result, takeDiagonals(call, {call[i], equation.inputs[i]}), kept[i]);
  }
  result = sumAllBut(result, equation.output);
  return {transpose(result.value, result.axesOf(equation.output))};
}

}  // namespace

void addEinsumOps(OpRegistry& registry) {
  registry.add({.name = "Einsum",
                .signature = "Inputs+:N -> Output:N",
                .attributes = "equation:string",
                .expand = expandEinsum});
}

}  // namespace heddle::ops
