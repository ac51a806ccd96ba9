#include "graph/signature.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "base/error.h"

namespace heddle {
namespace {

constexpr auto kKindNames = std::to_array<std::string_view>(
    {"int", "float", "string", "ints", "floats", "strings", "tensor", "graph"});

bool strip(std::string_view& input, std::string_view prefix, std::string_view suffix) {
  if (!input.starts_with(prefix) || !input.ends_with(suffix)) return false;
  input = input.substr(prefix.size(), input.size() - prefix.size() - suffix.size());
  return true;
}

/// The text before and after the first separator; the second is empty if there is none.
std::pair<std::string_view, std::string_view> cut(std::string_view input,
                                                  std::string_view separator) {
  const size_t at = input.find(separator);
  if (at == std::string_view::npos) return {input, {}};
  return {input.substr(0, at), input.substr(at + separator.size())};
}

void appendOperands(std::vector<OperandSpec>& specs, std::string_view list) {
  for (const std::string_view item : splitText(list, ',')) {
    if (item.empty()) continue;
    OperandSpec& spec = specs.emplace_back();
    std::tie(spec.name, spec.type) = cut(item, ":");
    const bool anyNumber = strip(spec.name, "", "*");
    spec.variadic = anyNumber || strip(spec.name, "", "+");
    spec.optional = anyNumber || strip(spec.name, "", "?");
    spec.parameter = strip(spec.type, "", "!");
    spec.sequence = strip(spec.type, "seq(", ")");
    if (strip(spec.type, "@", "")) std::tie(spec.dtypeAttribute, spec.type) = cut(spec.type, "|");
  }
}

/// Whole numbers within the range of int64_t, as integers.
std::optional<Ints> wholeNumbers(const std::vector<double>& values) {
  Ints whole;
  for (const double value : values) {
    if (!(std::abs(value) < 0x1p63) || value != std::trunc(value)) return std::nullopt;
    whole.push_back(static_cast<int64_t>(value));
  }
  return whole;
}

/// JavaScript has one kind of number and one empty list, so those take the kind that is declared.
std::optional<Attribute> convert(const Attribute& given, AttributeKind kind) {
  if (given.kind() == kind) return given;
  if (const auto* integer = given.as<int64_t>();
      integer != nullptr && kind == AttributeKind::Float) {
    return static_cast<double>(*integer);
  }
  if (const auto* real = given.as<double>(); real != nullptr && kind == AttributeKind::Int) {
    if (const std::optional<Ints> whole = wholeNumbers({*real})) return whole->front();
  }
  if (const auto* reals = given.as<std::vector<double>>()) {
    if (kind == AttributeKind::Strings && reals->empty()) return std::vector<std::string>();
    if (kind == AttributeKind::Ints) return wholeNumbers(*reals);
  }
  if (const auto* ints = given.as<Ints>()) {
    if (kind == AttributeKind::Strings && ints->empty()) return std::vector<std::string>();
    if (kind == AttributeKind::Floats) return std::vector<double>(ints->begin(), ints->end());
  }
  return std::nullopt;
}

Attribute parseDefault(std::string_view written, AttributeKind kind) {
  if (kind == AttributeKind::String) return std::string(written);
  const std::vector<std::string_view> words = splitText(written, ' ');
  if (kind == AttributeKind::Strings) return std::vector<std::string>(words.begin(), words.end());
  std::vector<double> numbers;
  for (const std::string_view word : words) {
    numbers.push_back(std::strtod(std::string(word).c_str(), nullptr));
  }
  const bool single = kind == AttributeKind::Int || kind == AttributeKind::Float;
  return convert(single ? Attribute(numbers.at(0)) : Attribute(numbers), kind).value();
}

AttributeSpec parseAttribute(std::string_view item) {
  AttributeSpec spec;
  const auto [declaration, fallback] = cut(item, "=");
  const auto [name, kind] = cut(declaration, ":");
  spec.name = name;
  const bool hasDefault = declaration.size() < item.size();
  spec.required = !strip(spec.name, "", "?") && !hasDefault;
  if (const auto known = std::ranges::find(kKindNames, kind); known != kKindNames.end()) {
    spec.kind = static_cast<AttributeKind>(known - kKindNames.begin());
  } else {
    spec.kind = AttributeKind::String;
    spec.choices = splitText(kind, '|');
  }
  if (hasDefault) spec.fallback = parseDefault(fallback, spec.kind);
  return spec;
}

bool isVariable(std::string_view type) { return !type.empty() && type[0] >= 'A' && type[0] <= 'Z'; }

/// What a type accepts, in words, if it does not accept `dtype`.
std::optional<std::string_view> refusal(std::string_view type, DType dtype) {
  const bool floating = isFloat(dtype) && bitsOf(dtype) >= 16;
  const bool integer = isInteger(dtype) && bitsOf(dtype) >= 8;
  const auto unless = [](bool accepted, std::string_view words) {
    return accepted ? std::nullopt : std::optional(words);
  };
  if (type == "index")
    return unless(dtype == DType::Int32 || dtype == DType::Int64, "int32 or int64");
  if (type[0] == 'F') return unless(floating, "floating-point");
  if (type[0] == 'I') return unless(integer, "of an integer dtype");
  if (type[0] == 'N') return unless(floating || integer, "numeric");
  return unless(type[0] == 'T' || dtypeName(dtype) == type, type);
}

}  // namespace

Signature::Signature(std::string_view operands, std::string_view attributes,
                     std::string_view furtherInputs)
    : anyAttributes_(attributes == "*") {
  const auto [inputs, outputs] = cut(operands, "->");
  appendOperands(inputs_, inputs);
  appendOperands(inputs_, furtherInputs);
  appendOperands(outputs_, outputs);
  if (anyAttributes_) return;
  for (const std::string_view item : splitText(attributes, ',')) {
    attributes_.push_back(parseAttribute(item));
  }
}

const OperandSpec& Signature::input(size_t index) const {
  return inputs_[std::min(index, inputs_.size() - 1)];
}

const AttributeSpec* Signature::attribute(std::string_view name) const {
  const auto spec = std::ranges::find(attributes_, name, &AttributeSpec::name);
  return spec != attributes_.end() ? &*spec : nullptr;
}

size_t Signature::defaultOutputCount() const {
  return std::max<size_t>(std::ranges::count(outputs_, false, &OperandSpec::optional), 1);
}

Attributes Signature::complete(const Attributes& given) const {
  if (anyAttributes_) return given;
  Attributes complete;
  for (const auto& [name, value] : given) {
    const AttributeSpec* spec = attribute(name);
    if (spec == nullptr) fail(ErrorCode::InvalidArgument, "there is no attribute named ", name);
    std::optional<Attribute> converted = convert(value, spec->kind);
    if (!converted) {
      fail(ErrorCode::InvalidArgument, "the attribute ", name, " must be of kind ",
           kKindNames[static_cast<size_t>(spec->kind)], ", not ", value);
    }
    if (!spec->choices.empty() &&
        std::ranges::count(spec->choices, *value.as<std::string>()) == 0) {
      fail(ErrorCode::InvalidArgument, "the attribute ", name, " must be one of ", spec->choices,
           ", not ", value);
    }
    complete.set(name, std::move(*converted));
  }
  for (const AttributeSpec& spec : attributes_) {
    if (complete.has(spec.name)) continue;
    if (spec.required) fail(ErrorCode::InvalidArgument, "the attribute ", spec.name, " is missing");
    if (spec.fallback) complete.set(spec.name, *spec.fallback);
  }
  return complete;
}

std::vector<ValueType> Signature::resultTypes(std::span<const ValueInfo* const> operands,
                                              const Attributes& attributes,
                                              size_t outputCount) const {
  if (operands.size() > inputs_.size() && (inputs_.empty() || !inputs_.back().variadic)) {
    fail(ErrorCode::InvalidArgument, "it takes at most ", inputs_.size(), " operands, not ",
         operands.size());
  }
  if (outputCount > outputs_.size() && !outputs_.back().variadic) {
    fail(ErrorCode::InvalidArgument, "it gives at most ", outputs_.size(), " results, not ",
         outputCount);
  }

  // A variable has the dtype of the first operand that uses it.
  const auto firstUse = [&](std::string_view variable) {
    size_t i = 0;
    while (i < operands.size() && (operands[i] == nullptr || input(i).type != variable)) ++i;
    return i;
  };
  for (size_t i = 0; i < std::max(operands.size(), inputs_.size()); ++i) {
    const OperandSpec& spec = input(i);
    if (i >= operands.size() || operands[i] == nullptr) {
      if (spec.optional && !(spec.variadic && i < operands.size())) continue;
      fail(ErrorCode::InvalidArgument, "the operand ", spec.name, " is missing");
    }
    if (spec.type == "any") continue;
    const ValueType& type = operands[i]->type;
    if (type.optional || type.isMap() || type.sequence != spec.sequence) {
      fail(ErrorCode::InvalidArgument, spec.name, " must be a ",
           spec.sequence ? "sequence of tensors" : "tensor");
    }
    if (const std::optional<std::string_view> wanted = refusal(spec.type, type.dtype)) {
      fail(ErrorCode::InvalidArgument, spec.name, " must be ", *wanted);
    }
    if (isVariable(spec.type) && operands[firstUse(spec.type)]->type.dtype != type.dtype) {
      fail(ErrorCode::InvalidArgument, "the dtypes ", operands[firstUse(spec.type)]->type.dtype,
           " and ", type.dtype, " differ");
    }
  }

  std::vector<ValueType> results(outputCount);
  for (size_t i = 0; i < outputCount; ++i) {
    const OperandSpec& spec = outputs_[std::min(i, outputs_.size() - 1)];
    results[i].sequence = spec.sequence;
    if (attributes.has(spec.dtypeAttribute) &&
        (spec.type.empty() || attributes.flag(spec.dtypeAttribute))) {
      results[i].dtype = attributes.dtype(spec.dtypeAttribute);
    } else if (!isVariable(spec.type)) {
      results[i].dtype = dtypeNamed(spec.type).value_or(DType::Undefined);
    } else {
      const auto [variable, otherwise] = cut(spec.type, "|");
      size_t source = firstUse(variable);
      if (source == operands.size()) source = firstUse(otherwise);
      if (source < operands.size()) results[i].dtype = operands[source]->type.dtype;
    }
  }
  return results;
}

}  // namespace heddle
