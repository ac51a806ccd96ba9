#include "graph/attributes.h"

#include <algorithm>

#include "base/error.h"

namespace heddle {
namespace {

[[gnu::noinline]] std::shared_ptr<const Attribute::Variant> sharedValue(
    Attribute::Variant&& value) {
  return std::make_shared<const Attribute::Variant>(std::move(value));
}

}  // namespace

Attribute::Attribute(int64_t value) : value_(sharedValue(value)) {}
Attribute::Attribute(double value) : value_(sharedValue(value)) {}
Attribute::Attribute(const char* value) : value_(sharedValue(std::string(value))) {}
Attribute::Attribute(std::string value) : value_(sharedValue(std::move(value))) {}
Attribute::Attribute(Ints values) : value_(sharedValue(std::move(values))) {}
Attribute::Attribute(std::vector<double> values) : value_(sharedValue(std::move(values))) {}
Attribute::Attribute(std::vector<std::string> values) : value_(sharedValue(std::move(values))) {}
Attribute::Attribute(Tensor value) : value_(sharedValue(std::move(value))) {}
Attribute::Attribute(GraphRef value) : value_(sharedValue(std::move(value))) {}

Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute& Attribute::operator=(const Attribute& other) = default;
Attribute& Attribute::operator=(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

bool Attribute::operator==(const Attribute& other) const { return *value_ == *other.value_; }

void appendText(std::string& out, const Attribute& attribute) {
  switch (attribute.kind()) {
    case AttributeKind::Int: out += text(*attribute.as<int64_t>()); break;
    case AttributeKind::Float: out += text(*attribute.as<double>()); break;
    case AttributeKind::String: out += text("\"", *attribute.as<std::string>(), "\""); break;
    case AttributeKind::Ints: out += text(*attribute.as<Ints>()); break;
    case AttributeKind::Floats: out += text(*attribute.as<std::vector<double>>()); break;
    case AttributeKind::Strings: out += text(*attribute.as<std::vector<std::string>>()); break;
    case AttributeKind::Tensor: out += text(*attribute.as<Tensor>()); break;
    case AttributeKind::Graph: out += "graph"; break;
  }
}

Attributes::Entry::Entry(std::string_view entryName, Attribute entryValue)
    : name(entryName), value(std::move(entryValue)) {}

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.name, entry.value);
}

const Attribute* Attributes::find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  return entry != entries_.end() ? &entry->value : nullptr;
}

Attributes& Attributes::set(std::string_view name, Attribute value) {
  const auto place = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
  if (place != entries_.end() && place->name == name) {
    place->value = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
  return *this;
}

Attributes& Attributes::erase(std::string_view name) {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  if (entry != entries_.end()) entries_.erase(entry);
  return *this;
}

template <class T>
const T& Attributes::get(std::string_view name) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr) fail(ErrorCode::InvalidArgument, "the attribute ", name, " is missing");
  if (attribute->as<T>() == nullptr) {
    fail(ErrorCode::InvalidArgument, "the attribute ", name, " cannot be ", *attribute);
  }
  return *attribute->as<T>();
}

int64_t Attributes::integer(std::string_view name) const { return get<int64_t>(name); }

double Attributes::real(std::string_view name) const { return get<double>(name); }

const std::string& Attributes::string(std::string_view name) const {
  return get<std::string>(name);
}

const Ints& Attributes::ints(std::string_view name) const { return get<Ints>(name); }

int64_t Attributes::integerOr(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

Ints Attributes::intsOr(std::string_view name, Ints fallback) const {
  if (has(name)) return ints(name);
  return fallback;
}

const std::vector<double>& Attributes::reals(std::string_view name) const {
  return get<std::vector<double>>(name);
}

const std::vector<std::string>& Attributes::strings(std::string_view name) const {
  return get<std::vector<std::string>>(name);
}

const Tensor& Attributes::tensor(std::string_view name) const { return get<Tensor>(name); }

const GraphRef& Attributes::graph(std::string_view name) const { return get<GraphRef>(name); }

[[gnu::noinline]] bool Attributes::has(const char* name) const { return find(name) != nullptr; }

[[gnu::noinline]] int64_t Attributes::integer(const char* name) const { return get<int64_t>(name); }

[[gnu::noinline]] double Attributes::real(const char* name) const { return get<double>(name); }

[[gnu::noinline]] const std::string& Attributes::string(const char* name) const {
  return get<std::string>(name);
}

Attributes Attributes::select(std::initializer_list<std::string_view> names) const {
  Attributes selected;
  for (const std::string_view name : names) {
    if (const Attribute* attribute = find(name)) selected.set(name, *attribute);
  }
  return selected;
}

}  // namespace heddle
