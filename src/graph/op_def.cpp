#include "graph/op_def.h"

#include "graph/signature.h"

namespace heddle {

namespace {

std::shared_ptr<const Signature> parseSignature(const OpDef& op, std::string_view furtherInputs) {
  return std::make_shared<const Signature>(op.signature, op.attributes, furtherInputs);
}

}  // namespace

void OpDef::extend(std::string_view furtherInputs) {
  attributes = "*";
  parsedCache = parseSignature(*this, furtherInputs);
}

const Signature& OpDef::parsed() const {
  if (!parsedCache) parsedCache = parseSignature(*this, {});
  return *parsedCache;
}

OpRef makeOp(OpDef definition) { return std::make_shared<const OpDef>(std::move(definition)); }

void OpRegistry::add(OpDef definition) {
  OpRef op = makeOp(std::move(definition));
  // A key is a view of its operator's name, so the two are replaced together.
  ops_.erase(op->name);
  ops_.emplace(op->name, op);
}

OpRef OpRegistry::find(std::string_view name) const {
  const auto entry = ops_.find(name);
  return entry != ops_.end() ? entry->second : nullptr;
}

}  // namespace heddle
