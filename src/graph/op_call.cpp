#include "graph/op_call.h"

#include <algorithm>

#include "graph/op_def.h"
#include "graph/signature.h"

namespace heddle {
namespace {

/// Past this an expression is replaced by a new symbol, which keeps inference linear in the graph.
constexpr size_t kMaxComplexity = 48;

/// Whether `b` is known to be neither 1 nor equal to `a`.
bool cannotStretchTo(const Dim& a, const Dim& b) {
  return a.isConstant() && b.isConstant() && a != b && b != 1;
}

template <class T>
T onlyElement(const std::vector<T>& values) {
  if (values.size() != 1) fail(ErrorCode::ShapeMismatch, "expected one number, not ", values);
  return values[0];
}

}  // namespace

bool hasContents(DType dtype) {
  return dtype == DType::Int64 || dtype == DType::Int32 || dtype == DType::Bool;
}

std::string describeOperands(const OpDef& op, std::span<const ValueInfo* const> operands) {
  constexpr size_t kMostListed = 8;
  const Signature& signature = op.parsed();
  std::string words;
  for (size_t i = 0; i < std::min(operands.size(), kMostListed) && !signature.inputs().empty();
       ++i) {
    if (operands[i] == nullptr) continue;
    const OperandSpec& spec = signature.input(i);
    words += text(words.empty() ? " (" : ", ", spec.name, spec.variadic ? text(" ", i) : "", " is ",
                  operands[i]->type);
  }
  return words.empty() ? words : words + ")";
}

const Dims& OpCall::shape(size_t input) const {
  const std::optional<Dims>& shape = info(input).type.shape;
  if (!shape) throw Deferral();
  return *shape;
}

const Dim& OpCall::dim(size_t input, int64_t axis) const {
  return shape(input)[normalizeAxis(axis, rank(input))];
}

size_t OpCall::axis(std::string_view attribute, size_t input) const {
  return normalizeAxis(attributes.integer(attribute), rank(input));
}

int64_t OpCall::count(std::string_view attribute) const {
  const int64_t value = attributes.integer(attribute);
  if (value < 1 || value > INT32_MAX) {
    fail(ErrorCode::InvalidArgument, attribute, " must be positive and fit 32 bits, not ", value);
  }
  return value;
}

Ints OpCall::ints(size_t input) const {
  const ValueInfo& operand = info(input);
  if (operand.isConstant()) return operand.constant.toInts();
  if (std::optional<Ints> known = operand.knownElements()) return *known;
  if (product(shape(input)) == 0) return {};
  throw Deferral();
}

std::vector<double> OpCall::reals(size_t input) const {
  if (info(input).isConstant()) return info(input).constant.toDoubles();
  const Ints values = ints(input);
  return {values.begin(), values.end()};
}

int64_t OpCall::integer(size_t input) const { return onlyElement(ints(input)); }

double OpCall::real(size_t input) const { return onlyElement(reals(input)); }

int64_t OpCall::fixed(const Dim& dim) {
  if (!dim.isConstant()) throw Deferral();
  return dim.value();
}

void OpCall::expectRank(size_t input, size_t least, size_t most) const {
  if (rank(input) >= least && rank(input) <= most) return;
  const std::string wanted = least == most      ? text(least)
                             : most >= kMaxRank ? text(least, " or more")
                                                : text(least, " to ", most);
  fail(ErrorCode::ShapeMismatch, "the shape ", shape(input), " must have rank ", wanted);
}

Dim OpCall::expectEqual(const Dim& a, const Dim& b, const char* what) {
  if (a == b) return a;
  if (a.upperBound() < b.lowerBound() || b.upperBound() < a.lowerBound()) {
    fail(ErrorCode::ShapeMismatch, what, " differ: ", a, " and ", b);
  }
  assume(Condition::Kind::Equal, a, b);
  return b.complexity() < a.complexity() ? b : a;
}

void OpCall::expectSameShape(std::span<const Dim> a, std::span<const Dim> b, const char* what) {
  if (a.size() != b.size()) {
    fail(ErrorCode::ShapeMismatch, what, " differ in rank: ", a.size(), " and ", b.size());
  }
  for (size_t axis = 0; axis < a.size(); ++axis) expectEqual(a[axis], b[axis], what);
}

void OpCall::expectAtLeast(const Dim& dim, const Dim& least, const char* what) {
  if (dim.lowerBound() >= least.upperBound() || dim == least) return;
  if (dim.upperBound() < least.lowerBound()) {
    fail(ErrorCode::ShapeMismatch, what, " must be at least ", least, ", not ", dim);
  }
  assume(Condition::Kind::AtLeast, dim, least);
}

Dims OpCall::broadcast(const Dims& a, const Dims& b) {
  Dims result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const Dim x = back <= a.size() ? a[a.size() - back] : 1;
    const Dim y = back <= b.size() ? b[b.size() - back] : 1;
    if (cannotStretchTo(x, y) && cannotStretchTo(y, x)) {
      fail(ErrorCode::ShapeMismatch, "the shapes ", a, " and ", b, " do not broadcast");
    }
    if (x != y && x != 1 && y != 1) assume(Condition::Kind::Broadcasts, x, y);
    result[result.size() - back] = broadcastDim(x, y);
  }
  return result;
}

void OpCall::expectBroadcastsTo(const Dims& shape, const Dims& target) {
  bool fits = shape.size() <= target.size();
  for (size_t back = 1; fits && back <= shape.size(); ++back) {
    const Dim& from = shape[shape.size() - back];
    const Dim& to = target[target.size() - back];
    fits = !cannotStretchTo(to, from);
    if (from != to && from != 1) assume(Condition::Kind::Stretches, from, to);
  }
  if (!fits) fail(ErrorCode::ShapeMismatch, "the shape ", shape, " does not broadcast to ", target);
}

void OpCall::assume(Condition::Kind kind, const Dim& a, const Dim& b) {
  conditions_.push_back({kind, a, b});
  recheck();
}

Dims ShapeCall::dims(size_t input) {
  const ValueInfo& operand = info(input);
  if (operand.contents) return *operand.contents;
  if (operand.isConstant()) return toDims(operand.constant.toInts());
  const int64_t count = fixed(product(shape(input)));
  // More than this many are not sizes of one tensor; they can wait for their values.
  if (count > static_cast<int64_t>(kMaxContents)) throw Deferral();
  Dims elements;
  for (int64_t i = 0; i < count; ++i) {
    elements.push_back(Dim::signedSymbol());
    opaque_.push_back(elements.back().asSymbol().value_or(0));
    require(Resolution::Values);
  }
  return elements;
}

const Tensor* ShapeCall::values(size_t input) {
  if (info(input).isConstant()) return &info(input).constant;
  require(info(input).contents ? Resolution::Shapes : Resolution::Values);
  return nullptr;
}

Dim ShapeCall::unknown() {
  recheck();
  Dim size = Dim::symbol();
  // Only a lone symbol can be read off a shape, so setShape replaces what is computed from this.
  opaque_.push_back(size.asSymbol().value_or(0));
  return size;
}

void ShapeCall::setShape(Dims shape, size_t output) {
  if (output >= results_.size()) return;
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::LimitExceeded, "rank ", shape.size(), " is above the limit of ", kMaxRank);
  }
  for (Dim& dim : shape) {
    if (dim.upperBound() < 0) {
      fail(ErrorCode::ShapeMismatch, "the shape ", shape, " has a negative dimension");
    }
    bool opaque = dim.complexity() > kMaxComplexity;
    if (!opaque_.empty()) {
      dim.forEachSymbol([&](SymbolId id) { opaque |= std::ranges::count(opaque_, id) > 0; });
    }
    if (opaque) dim = unknown();
  }
  results_[output].type.shape = std::move(shape);
}

void ShapeCall::setType(ValueType type, size_t output) {
  if (output >= results_.size()) return;
  if (!type.isTensor()) type.shape.reset();
  results_[output].type = std::move(type);
}

void ShapeCall::setContents(Dims contents, size_t output) {
  if (output >= results_.size()) return;
  ValueInfo& result = results_[output];
  const bool tracked =
      hasContents(result.type.dtype) && result.type.fixedShape() &&
      product(result.type.dims()) == contents.size() && contents.size() <= kMaxContents &&
      resolution() < Resolution::Values &&
      std::ranges::all_of(
          contents, [](const Dim& dim) { return dim.complexity() <= kMaxComplexity; });
  if (tracked) result.contents = std::move(contents);
}

}  // namespace heddle
