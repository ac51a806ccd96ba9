// Symbolic dimensions: integers that may be unknown until a graph runs.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/shape.h"

namespace heddle {

using SymbolId = uint64_t;

/// A constant, or a polynomial over symbols and over floorDiv, min, max and broadcast of other
/// Dims. Polynomials are kept in a normal form, so `a == b` proves equality; `a != b` proves
/// nothing. Constants allocate nothing. Arithmetic that overflows fails with `limit-exceeded`.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T constant) : constant_(static_cast<int64_t>(constant)) {}

  /// A new symbol for a size, so never negative. Its name is for display, and is a hint: symbols
  /// that share one are usually equal, but need not be.
  static Dim symbol(std::string name = {});
  /// A new symbol for an integer of either sign.
  static Dim signedSymbol();

  bool isConstant() const { return terms_ == nullptr; }
  /// The value of a constant.
  int64_t value() const { return constant_; }

  /// The symbol, if this Dim is one symbol and nothing more.
  std::optional<SymbolId> asSymbol() const;
  /// What this would be if symbols of one name were equal. The result is for comparing with
  /// another such, and its symbols are those of no graph.
  Dim asNamed() const;
  /// The name of the one symbol that asNamed() comes to; otherwise empty.
  std::string name() const;

  /// Bounds that hold whatever the symbols are. The limits of int64_t stand for "unbounded".
  int64_t lowerBound() const;
  int64_t upperBound() const;

  /// The number of symbols and operations in the expression, written out.
  size_t complexity() const;

  /// Replaces each symbol by what `replacement` returns for it, and simplifies.
  Dim substitute(const std::function<Dim(const Dim& symbol)>& replacement) const;
  int64_t evaluate(const std::function<int64_t(SymbolId)>& valueOf) const;
  void forEachSymbol(const std::function<void(SymbolId)>& visit) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
  friend bool operator==(const Dim& a, const Dim& b) { return compare(a, b) == 0; }

  /// An arbitrary total order of expressions, for sorting and for maps.
  static int compare(const Dim& a, const Dim& b);
  struct Order {
    bool operator()(const Dim& a, const Dim& b) const { return compare(a, b) < 0; }
  };

 private:
  friend class Polynomial;

  int64_t constant_ = 0;
  std::shared_ptr<const class Polynomial> terms_;
};

using Dims = std::vector<Dim>;

/// Division by a positive number. A divisor that turns out to be zero is an error.
Dim floorDiv(const Dim& a, const Dim& b);
Dim ceilDiv(const Dim& a, const Dim& b);
Dim minimum(const Dim& a, const Dim& b);
Dim maximum(const Dim& a, const Dim& b);
/// `n` for `maximum(n, 0)`, and any other Dim as it is.
Dim unclamped(const Dim& dim);

/// The size that two sizes broadcast to, given that they do. ShapeCall::broadcast checks that.
Dim broadcastDim(const Dim& a, const Dim& b);

Dim product(std::span<const Dim> dims);

Dims toDims(const Ints& values);
/// The values, if every Dim is a constant.
std::optional<Ints> toInts(std::span<const Dim> dims);

void appendText(std::string& out, const Dim& dim);

}  // namespace heddle
