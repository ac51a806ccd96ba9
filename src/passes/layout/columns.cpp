#include "passes/layout/columns.h"

#include <algorithm>

#include "passes/core/rewriter.h"

namespace heddle {

std::optional<ColumnRange> columnsOf(const Graph& graph, ValueId part) {
  const Node* cut = producerOf(graph, part);
  if (cut == nullptr || !(cut->is("Split") || cut->is("Slice"))) return {};
  const ValueId whole = cut->input(0);
  const std::span<const Dim> shape = graph.value(whole).type.dims();
  if (shape.empty() || !shape.back().isConstant()) return {};
  const auto isLast = [&](std::optional<int64_t> axis) {
    return axis == -1 || axis == std::ssize(shape) - 1;
  };
  if (cut->is("Split")) {
    if (!isLast(cut->attributes.integer("axis"))) return {};
    Dim first = 0;
    for (size_t i = 0; cut->outputs[i] != part; ++i)
      first = first + graph.value(cut->outputs[i]).type.dims().back();
    if (!first.isConstant()) return {};
    return ColumnRange{whole, first.value(), 1};
  }
  const auto number = [&](size_t input, int64_t omitted) -> std::optional<int64_t> {
    if (cut->input(input) == kNoValue) return omitted;
    const std::optional<Ints> elements = graph.value(cut->input(input)).knownElements();
    if (!elements || elements->size() != 1) return {};
    return elements->front();
  };
  const std::optional<int64_t> start = number(1, 0);
  const int64_t step = number(4, 1).value_or(0);
  if (!start || step < 1 || !isLast(number(3, 0))) return {};
  const int64_t width = shape.back().value();
  return ColumnRange{whole, std::clamp<int64_t>(*start + (*start < 0 ? width : 0), 0, width), step};
}

std::optional<int64_t> firstColumnOf(const Graph& graph, ValueId part) {
  const std::optional<ColumnRange> columns = columnsOf(graph, part);
  if (!columns || columns->step != 1 || graph.value(part).type.dims().size() != 3) return {};
  return columns->first;
}

}  // namespace heddle
