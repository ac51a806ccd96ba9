#include "onnx/scope.h"

#include "base/error.h"

namespace heddle::onnx {

Value Scope::lookUp(const std::string& name) const {
  for (const Scope* level = this; level != nullptr; level = level->outer) {
    const auto found = level->values.find(name);
    if (found != level->values.end()) return found->second;
  }
  fail(ErrorCode::InvalidModel, "nothing defines the value \"", name, "\"");
}

BoundAttributes Scope::bind(const std::vector<AttributeProto>& attributes) const {
  BoundAttributes bound;
  for (const AttributeProto& attribute : attributes) {
    if (attribute.reference.empty()) {
      bound[attribute.name] = {&attribute, this};
    } else if (const auto given = invocation.arguments.find(attribute.reference);
               given != invocation.arguments.end()) {
      bound[attribute.name] = given->second;
    }
  }
  return bound;
}

}  // namespace heddle::onnx
