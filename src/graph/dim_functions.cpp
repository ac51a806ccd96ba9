// The functions of Dims that are not polynomial, and the identities that simplify them.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/polynomial.h"

namespace heddle {
namespace {

using Kind = Atom::Kind;

/// Whether the difference of two such Dims cannot overflow, as with Slice's INT64_MAX it would.
bool isModest(const Dim& dim) {
  constexpr int64_t kLimit = int64_t{1} << 61;
  return std::ranges::all_of(Polynomial::termsOf(dim), [](const Monomial& term) {
    return term.coefficient > -kLimit && term.coefficient < kLimit;
  });
}

bool provablyAtMost(const Dim& a, const Dim& b) {
  if (a.upperBound() <= b.lowerBound()) return true;
  if (a.isConstant() && b.isConstant()) return false;
  if (isModest(a) && isModest(b) && (b - a).lowerBound() >= 0) return true;
  if (const Atom* least = Polynomial::atomOf(a, Kind::Minimum)) {
    return provablyAtMost(least->arguments[0], b) || provablyAtMost(least->arguments[1], b);
  }
  if (const Atom* most = Polynomial::atomOf(a, Kind::Maximum)) {
    return provablyAtMost(most->arguments[0], b) && provablyAtMost(most->arguments[1], b);
  }
  const Atom* most = Polynomial::atomOf(b, Kind::Maximum);
  return most != nullptr &&
         (provablyAtMost(a, most->arguments[0]) || provablyAtMost(a, most->arguments[1]));
}

Dims sortedPair(const Dim& a, const Dim& b) {
  return Dim::compare(a, b) < 0 ? Dims{a, b} : Dims{b, a};
}

std::optional<Monomial> divideExactly(Monomial term, const Monomial& divisor) {
  if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const AtomRef& factor : divisor.factors) {
    const auto match = std::ranges::find_if(term.factors, [&](const AtomRef& candidate) {
      return Polynomial::compare(*candidate, *factor) == 0;
    });
    if (match == term.factors.end()) return std::nullopt;
    term.factors.erase(match);
  }
  return term;
}

/// a / b, where that leaves no remainder because b is one term, or a is b times one term.
std::optional<Dim> divideExactly(const Dim& a, const Dim& b) {
  const Monomial leading = Polynomial::termsOf(b)[0];
  std::vector<Monomial> quotients;
  for (const Monomial& term : Polynomial::termsOf(a)) {
    if (std::optional<Monomial> quotient = divideExactly(term, leading)) {
      if (Dim alone = Polynomial::from({*quotient}); alone * b == a) return alone;
      quotients.push_back(std::move(*quotient));
    }
  }
  Dim all = Polynomial::from(std::move(quotients));
  return all * b == a ? std::optional(all) : std::nullopt;
}

Dim quotientAtom(const Dim& a, const Dim& b) {
  Bounds bounds;
  if (b.isConstant()) {
    if (a.lowerBound() != bounds.lower) bounds.lower = floorDiv(a.lowerBound(), b.value());
    if (a.upperBound() != bounds.upper) bounds.upper = floorDiv(a.upperBound(), b.value());
  } else if (a.lowerBound() >= 0 && b.lowerBound() >= 0) {
    bounds = {0, a.upperBound()};
  }
  return Polynomial::from(Atom{Kind::FloorDiv, {a, b}, bounds});
}

Dim divideByConstant(const Dim& a, int64_t divisor) {
  // Whole multiples of the divisor come out of the quotient, and common factors cancel.
  std::vector<Monomial> whole;
  std::vector<Monomial> rest;
  int64_t remainder = 0;
  int64_t common = divisor;
  for (Monomial& term : Polynomial::termsOf(a)) {
    if (term.factors.empty() || term.coefficient % divisor == 0) {
      if (const int64_t over = term.coefficient % divisor; over != 0) {
        remainder = over < 0 ? over + divisor : over;
      }
      whole.push_back({floorDiv(term.coefficient, divisor), std::move(term.factors)});
    } else {
      common = std::gcd(common, term.coefficient % divisor);
      rest.push_back(std::move(term));
    }
  }
  const Dim outside = Polynomial::from(std::move(whole));
  if (rest.empty()) return outside;
  for (Monomial& term : rest) term.coefficient /= common;
  const Dim inside = Polynomial::from(std::move(rest));
  remainder /= common;
  divisor /= common;

  // (x / c + r) / d is (x + r c) / (c d), so a stack of strided convolutions stays one quotient.
  const Atom* inner = Polynomial::atomOf(inside, Kind::FloorDiv);
  if (inner != nullptr && inner->arguments[1].isConstant() && divisor < (1 << 16) &&
      inner->arguments[1].value() < (1 << 16)) {
    const Dim& c = inner->arguments[1];
    return outside + floorDiv(inner->arguments[0] + c * remainder, c * divisor);
  }
  return outside + quotientAtom(inside + remainder, divisor);
}

}  // namespace

Dim floorDiv(const Dim& a, const Dim& b) {
  if (!b.isConstant()) {
    std::optional<Dim> exact = divideExactly(a, b);
    return exact ? *exact : quotientAtom(a, b);
  }
  if (b.value() == 0) fail(ErrorCode::ShapeMismatch, "a size is divided by zero");
  if (b.value() < 0) return floorDiv(-a, -b);
  return a.isConstant() ? Dim(floorDiv(a.value(), b.value())) : divideByConstant(a, b.value());
}

Dim ceilDiv(const Dim& a, const Dim& b) {
  if (a.isConstant() && b.isConstant() && b.value() > 0) return ceilDiv(a.value(), b.value());
  return floorDiv(a + b - 1, b);
}

Dim minimum(const Dim& a, const Dim& b) {
  if (provablyAtMost(a, b)) return a;
  if (provablyAtMost(b, a)) return b;
  return Polynomial::from(
      Atom{Kind::Minimum,
           sortedPair(a, b),
           {std::min(a.lowerBound(), b.lowerBound()), std::min(a.upperBound(), b.upperBound())}});
}

Dim maximum(const Dim& a, const Dim& b) {
  if (provablyAtMost(a, b)) return b;
  if (provablyAtMost(b, a)) return a;
  return Polynomial::from(
      Atom{Kind::Maximum,
           sortedPair(a, b),
           {std::max(a.lowerBound(), b.lowerBound()), std::max(a.upperBound(), b.upperBound())}});
}

Dim unclamped(const Dim& dim) {
  const Atom* most = Polynomial::atomOf(dim, Kind::Maximum);
  if (most == nullptr) return dim;
  const Dims& pair = most->arguments;
  return pair[0] == 0 ? pair[1] : (pair[1] == 0 ? pair[0] : dim);
}

Dim broadcastDim(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.isConstant() || b.isConstant()) return a.isConstant() ? a : b;

  // Kept as a sorted set, so that a chain of layers that each broadcast with the same mask settles.
  Dims sizes;
  for (const Dim& side : {a, b}) {
    const Atom* set = Polynomial::atomOf(side, Kind::Broadcast);
    for (const Dim& size : set != nullptr ? set->arguments : Dims{side}) {
      const auto place = std::ranges::lower_bound(sizes, size, Dim::Order());
      if (place == sizes.end() || *place != size) sizes.insert(place, size);
    }
  }
  // n broadcasts with min(n, limit), the length of a table sliced to [:n], to n or not at all.
  const Dims all = sizes;
  std::erase_if(sizes, [&](const Dim& size) {
    const Atom* least = Polynomial::atomOf(size, Kind::Minimum);
    if (least == nullptr) return false;
    const Dims& pair = least->arguments;
    return (pair[0].lowerBound() >= 1 && std::ranges::count(all, pair[1]) > 0) ||
           (pair[1].lowerBound() >= 1 && std::ranges::count(all, pair[0]) > 0);
  });
  if (sizes.size() == 1) return sizes[0];
  return Polynomial::from(
      Atom{Kind::Broadcast,
           std::move(sizes),
           {std::min(a.lowerBound(), b.lowerBound()), std::max(a.upperBound(), b.upperBound())}});
}

Dim applyFunction(Kind kind, std::span<const Dim> arguments) {
  Dim result = arguments[0];
  for (const Dim& next : arguments.subspan(1)) {
    switch (kind) {
      case Kind::FloorDiv: result = floorDiv(result, next); break;
      case Kind::Minimum: result = minimum(result, next); break;
      case Kind::Maximum: result = maximum(result, next); break;
      case Kind::Broadcast: result = broadcastDim(result, next); break;
      case Kind::Product:
      case Kind::Symbol: result = result * next; break;
    }
  }
  return result;
}

}  // namespace heddle
