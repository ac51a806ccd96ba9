// The named, constant settings of a node.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/tensor.h"

namespace heddle {

class Graph;
using GraphRef = std::shared_ptr<const Graph>;

/// The kinds, in the order of Attribute's alternatives.
enum class AttributeKind : uint8_t { Int, Float, String, Ints, Floats, Strings, Tensor, Graph };

/// Copies share the value, since the lists of a forest or of a vocabulary run to megabytes.
class Attribute {
 public:
  using Variant = std::variant<int64_t, double, std::string, Ints, std::vector<double>,
                               std::vector<std::string>, Tensor, GraphRef>;

  template <std::integral T>
  Attribute(T value) : Attribute(static_cast<int64_t>(value)) {}
  Attribute(DType dtype) : Attribute(static_cast<int64_t>(dtype)) {}
  Attribute(int64_t value);
  Attribute(double value);
  Attribute(const char* value);
  Attribute(std::string value);
  Attribute(Ints values);
  Attribute(std::vector<double> values);
  Attribute(std::vector<std::string> values);
  Attribute(Tensor value);
  Attribute(GraphRef value);

  // Out of line: inlined at each use, these would cost kilobytes.
  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(const Attribute& other);
  Attribute& operator=(Attribute&& other) noexcept;
  ~Attribute();

  AttributeKind kind() const { return static_cast<AttributeKind>(value_->index()); }

  /// The value if it is a T, else null.
  template <class T>
  const T* as() const {
    return std::get_if<T>(value_.get());
  }

  /// Graphs are equal only if they are the same object.
  bool operator==(const Attribute& other) const;

  // A friend, and so out of sight for the many types that convert to an Attribute.
  friend void appendText(std::string& out, const Attribute& attribute);

 private:
  std::shared_ptr<const Variant> value_;
};

/// Attributes by name, in name order. A node's attributes have been checked against its operator's
/// declaration and include the defaults, so rules and kernels just read them. A getter fails if the
/// attribute is absent or of another kind.
class Attributes {
 public:
  struct Entry {
    Entry(std::string_view entryName, Attribute entryValue);
    /// Spares each `{"axis", 1}` the code that makes and destroys an Attribute.
    template <class T>
      requires std::is_scalar_v<T>
    [[gnu::noinline]] Entry(const char* entryName, T entryValue)
        : Entry(std::string_view(entryName), Attribute(entryValue)) {}
    bool operator==(const Entry&) const = default;

    std::string name;
    Attribute value;
  };

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  Attributes& set(std::string_view name, Attribute value);
  Attributes& erase(std::string_view name);

  int64_t integer(std::string_view name) const;
  int64_t integerOr(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  DType dtype(std::string_view name) const { return dtypeFromOnnx(integer(name)); }
  double real(std::string_view name) const;
  const std::string& string(std::string_view name) const;
  const Ints& ints(std::string_view name) const;
  Ints intsOr(std::string_view name, Ints fallback) const;
  const std::vector<double>& reals(std::string_view name) const;
  const std::vector<std::string>& strings(std::string_view name) const;
  const Tensor& tensor(std::string_view name) const;
  const GraphRef& graph(std::string_view name) const;

  // For literals. Making a string_view at each of some 500 calls would cost kilobytes.
  bool has(const char* name) const;
  int64_t integer(const char* name) const;
  bool flag(const char* name) const { return integer(name) != 0; }
  double real(const char* name) const;
  const std::string& string(const char* name) const;

  /// Those of the named attributes that are present.
  Attributes select(std::initializer_list<std::string_view> names) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool operator==(const Attributes&) const = default;

 private:
  template <class T>
  const T& get(std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace heddle
