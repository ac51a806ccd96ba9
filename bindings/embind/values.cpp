#include "values.h"

#include "base/text.h"
#include "graph/print.h"

namespace heddle::js {

Value valueAt(Builder& builder, int id) {
  return id < 0 ? Value() : Value(builder, static_cast<ValueId>(id));
}

Values valuesOf(Builder& builder, const val& ids) {
  Values values;
  for (const val& id : itemsOf(ids)) values.push_back(valueAt(builder, id.as<int>()));
  return values;
}

ValueId publish(Value value) {
  Builder& builder = value.builder();
  std::string name = text(std::string(1, kGeneratedNamePrefix), value.id());
  while (builder.find(name)) name += '\'';
  if (value.info().name.empty()) builder.setName(value, name);
  return value.id();
}

val publishAll(const Values& values) {
  return arrayOf(values, [](Value value) { return value ? static_cast<int>(publish(value)) : -1; });
}

}  // namespace heddle::js
