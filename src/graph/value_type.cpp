#include "graph/value_type.h"

#include "base/text.h"

namespace heddle {

double ValueType::leastBytes() const {
  double bytes = bitsOf(dtype) / 8.0;
  for (const Dim& dim : dims()) {
    if (dim.isConstant()) bytes *= static_cast<double>(dim.value());
  }
  return bytes;
}

void appendText(std::string& out, const ValueType& type) {
  out += text(type.optional ? "optional " : "", type.sequence ? "sequence of " : "");
  if (type.isMap()) out += text("map from ", type.key, " to ");
  out += text(type.dtype);
  if (type.isTensor()) out += type.shape ? text(*type.shape) : "[...]";
}

ValueType InputTypeMaker::operator()(ValueType type) {
  if (!type.shape) return type;
  for (Dim& dim : *type.shape) {
    if (dim.isConstant()) continue;
    const auto [entry, added] = symbols_.try_emplace(dim);
    if (added) entry->second = Dim::symbol(dim.name());
    dim = entry->second;
  }
  return type;
}

}  // namespace heddle
