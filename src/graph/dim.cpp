#include "graph/dim.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "graph/polynomial.h"

namespace heddle {
namespace {

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr size_t kMaxTerms = 32;

template <class T>
int order(const T& a, const T& b) {
  return a < b ? -1 : static_cast<int>(b < a);
}

template <class T, class Compare>
int orderLists(const std::vector<T>& a, const std::vector<T>& b, Compare compare) {
  int result = order(a.size(), b.size());
  for (size_t i = 0; result == 0 && i < a.size(); ++i) result = compare(a[i], b[i]);
  return result;
}

int orderAtoms(const AtomRef& a, const AtomRef& b) {
  return a == b ? 0 : Polynomial::compare(*a, *b);
}

int orderFactors(const Monomial& a, const Monomial& b) {
  return orderLists(a.factors, b.factors, orderAtoms);
}

// The limits of int64_t are infinities in the arithmetic of bounds.
int64_t multiplyLimits(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  const bool infinite = a == kLowest || a == kHighest || b == kLowest || b == kHighest;
  if (!infinite && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? kHighest : kLowest;
}

int64_t addLimits(int64_t a, int64_t b, int64_t unbounded) {
  int64_t sum = 0;
  return a == unbounded || b == unbounded || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

Bounds boundsOf(const Monomial& term) {
  Bounds bounds{term.coefficient, term.coefficient};
  for (const AtomRef& factor : term.factors) {
    const auto [lower, upper] = std::minmax({multiplyLimits(bounds.lower, factor->bounds.lower),
                                             multiplyLimits(bounds.lower, factor->bounds.upper),
                                             multiplyLimits(bounds.upper, factor->bounds.lower),
                                             multiplyLimits(bounds.upper, factor->bounds.upper)});
    bounds = {lower, upper};
  }
  return bounds;
}

/// The symbols that stand for names are numbered from here on, out of newSymbol's reach.
constexpr SymbolId kFirstNameId = SymbolId{1} << 63;

Dim newSymbol(std::string name, Bounds bounds) {
  static std::atomic<SymbolId> nextId = 0;
  return Polynomial::from(Atom{.bounds = bounds, .id = ++nextId, .name = std::move(name)});
}

int64_t evaluateAtom(const Atom& atom, const std::function<int64_t(SymbolId)>& valueOf) {
  if (atom.kind == Atom::Kind::Symbol) return valueOf(atom.id);
  // Every function takes two arguments, or folds over more. On constants none allocates.
  Dim result = atom.arguments[0].evaluate(valueOf);
  for (const Dim& argument : std::span(atom.arguments).subspan(1)) {
    result = applyFunction(atom.kind, {{result, argument.evaluate(valueOf)}});
  }
  return result.value();
}

void appendAtom(std::string& out, const Atom& atom) {
  static constexpr const char* kNames[] = {"?", "div", "min", "max", "broadcast", "product"};
  out += atom.name.empty() ? kNames[static_cast<size_t>(atom.kind)] : atom.name;
  for (size_t i = 0; i < atom.arguments.size(); ++i) {
    out += text(i == 0 ? "(" : ", ", atom.arguments[i], i + 1 == atom.arguments.size() ? ")" : "");
  }
}

}  // namespace

Dim Polynomial::from(Atom atom) {
  return from(std::vector<Monomial>{{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim Polynomial::from(std::vector<Monomial> terms) {
  Dim dim;
  Polynomial sum;
  for (Monomial& term : terms) {
    if (term.factors.empty()) {
      dim.constant_ = checkedAdd(dim.constant_, term.coefficient);
      continue;
    }
    const auto place = std::ranges::find_if(
        sum.terms, [&](const Monomial& other) { return orderFactors(term, other) <= 0; });
    if (place != sum.terms.end() && orderFactors(term, *place) == 0) {
      place->coefficient = checkedAdd(place->coefficient, term.coefficient);
    } else {
      sum.terms.insert(place, std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Monomial& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return dim;

  sum.bounds = {dim.constant_, dim.constant_};
  for (const Monomial& term : sum.terms) {
    const Bounds bounds = boundsOf(term);
    sum.bounds = {addLimits(sum.bounds.lower, bounds.lower, kLowest),
                  addLimits(sum.bounds.upper, bounds.upper, kHighest)};
    for (const AtomRef& factor : term.factors) {
      ++sum.complexity;
      for (const Dim& argument : factor->arguments) sum.complexity += argument.complexity();
    }
  }
  dim.terms_ = std::make_shared<const Polynomial>(std::move(sum));
  return dim;
}

std::vector<Monomial> Polynomial::termsOf(const Dim& dim) {
  std::vector<Monomial> terms;
  if (dim.terms_) terms = dim.terms_->terms;
  if (dim.constant_ != 0) terms.push_back({dim.constant_, {}});
  return terms;
}

const Atom* Polynomial::atomOf(const Dim& dim, Atom::Kind kind) {
  if (!dim.terms_ || dim.constant_ != 0 || dim.terms_->terms.size() != 1) return nullptr;
  const Monomial& term = dim.terms_->terms[0];
  const bool alone = term.coefficient == 1 && term.factors.size() == 1;
  return alone && term.factors[0]->kind == kind ? term.factors[0].get() : nullptr;
}

int Polynomial::compare(const Atom& a, const Atom& b) {
  if (a.kind != b.kind) return order(a.kind, b.kind);
  return a.id != b.id ? order(a.id, b.id) : orderLists(a.arguments, b.arguments, Dim::compare);
}

Dim Dim::symbol(std::string name) { return newSymbol(std::move(name), {.lower = 0}); }

Dim Dim::signedSymbol() { return newSymbol({}, {}); }

std::optional<SymbolId> Dim::asSymbol() const {
  const Atom* atom = Polynomial::atomOf(*this, Atom::Kind::Symbol);
  return atom != nullptr ? std::optional(atom->id) : std::nullopt;
}

Dim Dim::asNamed() const try {
  return substitute([](const Dim& symbol) {
    Atom atom = *Polynomial::atomOf(symbol, Atom::Kind::Symbol);
    if (!atom.name.empty()) atom.id = kFirstNameId + std::hash<std::string>()(atom.name) / 2;
    return Polynomial::from(std::move(atom));
  });
} catch (const Error&) {
  // It divides by a difference of such symbols.
  return *this;
}

std::string Dim::name() const {
  const Dim named = asSymbol() ? *this : asNamed();
  const Atom* atom = Polynomial::atomOf(named, Atom::Kind::Symbol);
  return atom != nullptr ? atom->name : std::string();
}

int64_t Dim::lowerBound() const { return terms_ ? terms_->bounds.lower : constant_; }

int64_t Dim::upperBound() const { return terms_ ? terms_->bounds.upper : constant_; }

size_t Dim::complexity() const { return terms_ ? terms_->complexity : 0; }

Dim Dim::substitute(const std::function<Dim(const Dim&)>& replacement) const {
  Dim sum = constant_;
  if (!terms_) return sum;
  for (const Monomial& term : terms_->terms) {
    Dim product = term.coefficient;
    for (const AtomRef& factor : term.factors) {
      Dims arguments;
      for (const Dim& argument : factor->arguments) {
        arguments.push_back(argument.substitute(replacement));
      }
      product = product * (arguments.empty() ? replacement(Polynomial::from(*factor))
                                             : applyFunction(factor->kind, arguments));
    }
    sum = sum + product;
  }
  return sum;
}

int64_t Dim::evaluate(const std::function<int64_t(SymbolId)>& valueOf) const {
  int64_t sum = constant_;
  if (!terms_) return sum;
  for (const Monomial& term : terms_->terms) {
    int64_t product = term.coefficient;
    for (const AtomRef& factor : term.factors) {
      product = checkedMultiply(product, evaluateAtom(*factor, valueOf));
    }
    sum = checkedAdd(sum, product);
  }
  return sum;
}

void Dim::forEachSymbol(const std::function<void(SymbolId)>& visit) const {
  if (!terms_) return;
  for (const Monomial& term : terms_->terms) {
    for (const AtomRef& factor : term.factors) {
      if (factor->kind == Atom::Kind::Symbol) visit(factor->id);
      for (const Dim& argument : factor->arguments) argument.forEachSymbol(visit);
    }
  }
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.isConstant() && b.isConstant()) return checkedAdd(a.value(), b.value());
  std::vector<Monomial> terms = Polynomial::termsOf(a);
  for (Monomial& term : Polynomial::termsOf(b)) terms.push_back(std::move(term));
  return Polynomial::from(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.isConstant() && b.isConstant()) return checkedMultiply(a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::vector<Monomial> left = Polynomial::termsOf(a);
  const std::vector<Monomial> right = Polynomial::termsOf(b);
  if (left.size() > 1 && right.size() > 1 && left.size() * right.size() > kMaxTerms) {
    const bool sizes = a.lowerBound() >= 0 && b.lowerBound() >= 0;
    return Polynomial::from(Atom{Atom::Kind::Product, {a, b}, {.lower = sizes ? 0 : kLowest}});
  }
  std::vector<Monomial> terms;
  for (const Monomial& x : left) {
    for (const Monomial& y : right) {
      Monomial& term = terms.emplace_back(checkedMultiply(x.coefficient, y.coefficient));
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors),
                         [](const AtomRef& p, const AtomRef& q) { return orderAtoms(p, q) < 0; });
    }
  }
  return Polynomial::from(std::move(terms));
}

int Dim::compare(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return order(a.constant_, b.constant_);
  if (!a.terms_ || !b.terms_) return a.terms_ ? 1 : -1;
  return orderLists(a.terms_->terms, b.terms_->terms, [](const Monomial& x, const Monomial& y) {
    return x.coefficient != y.coefficient ? order(x.coefficient, y.coefficient)
                                          : orderFactors(x, y);
  });
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Dims toDims(const Ints& values) { return {values.begin(), values.end()}; }

std::optional<Ints> toInts(std::span<const Dim> dims) {
  Ints values;
  for (const Dim& dim : dims) {
    if (!dim.isConstant()) return std::nullopt;
    values.push_back(dim.value());
  }
  return values;
}

void appendText(std::string& out, const Dim& dim) {
  const Dim named = dim.asNamed();
  if (named.isConstant()) return appendText(out, named.value());
  bool first = true;
  for (const Monomial& term : Polynomial::termsOf(named)) {
    const bool negative = term.coefficient < 0;
    if (!first) out += negative ? " - " : " + ";
    if (first && negative) out += '-';
    first = false;
    const std::string magnitude = text(term.coefficient).substr(negative ? 1 : 0);
    bool joined = magnitude != "1" || term.factors.empty();
    if (joined) out += magnitude;
    for (const AtomRef& factor : term.factors) {
      if (std::exchange(joined, true)) out += '*';
      // Exporters give names such as "past + length", which would read as two terms.
      const bool isAlone = term.coefficient == 1 && term.factors.size() == 1;
      const bool needsBrackets = !isAlone && factor->name.find_first_of("+-") != std::string::npos;
      if (needsBrackets) out += '(';
      appendAtom(out, *factor);
      if (needsBrackets) out += ')';
    }
  }
}

}  // namespace heddle
