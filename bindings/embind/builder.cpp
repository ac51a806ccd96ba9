// Building graphs.

#include "graph/builder.h"

#include <memory>

#include "api/custom_ops.h"
#include "autodiff/gradients.h"
#include "boundary.h"
#include "custom_op.h"
#include "graph/signature.h"
#include "graph_handle.h"
#include "ops/builtin.h"
#include "ops/control/control_flow.h"
#include "parcel.h"
#include "values.h"

namespace heddle::js {
namespace {

Attribute attributeOf(AttributeKind kind, const val& value, const Parcel& tensors) {
  switch (kind) {
    case AttributeKind::Int: return value.as<int64_t>();
    case AttributeKind::Float: return value.as<double>();
    case AttributeKind::String: return value.as<std::string>();
    case AttributeKind::Ints: return emscripten::vecFromJSArray<int64_t>(value);
    case AttributeKind::Floats: return emscripten::vecFromJSArray<double>(value);
    case AttributeKind::Strings: return stringsOf(value);
    default: return tensors.data[value.as<size_t>()].tensor;
  }
}

/// `entries` holds [name, kind, value]. Where the operator wants a dtype's number, its name will
/// do.
Attributes attributesOf(const OpDef& op, const val& entries, const Parcel& tensors) {
  Attributes attributes;
  for (const val& entry : itemsOf(entries)) {
    const auto name = entry[0].as<std::string>();
    Attribute value =
        attributeOf(static_cast<AttributeKind>(entry[1].as<int>()), entry[2], tensors);
    const AttributeSpec* spec = op.parsed().attribute(name);
    const auto* word = value.as<std::string>();
    if (spec != nullptr && spec->kind == AttributeKind::Int && word != nullptr) {
      if (const auto dtype = dtypeNamed(*word)) value = *dtype;
    }
    attributes.set(name, std::move(value));
  }
  return attributes;
}

std::unique_ptr<Builder> builderCreate() { return std::make_unique<Builder>(builtinOps()); }

size_t builderNodeCount(const Builder& builder) { return builder.graph().nodes().size(); }

ValueId builderInput(Builder& builder, const std::string& name, int dtype, const val& shape,
                     bool sequence, bool optional) {
  ValueType type = typeOf(dtype, shape, [&](const val& dim) {
    return dim.isNull() ? Dim::symbol() : builder.dimension(stringOf(dim));
  });
  type.sequence = sequence;
  type.optional = optional;
  return builder.input(name, std::move(type)).id();
}

ValueId builderConstant(Builder& builder, const Parcel& parcel) {
  return publish(builder.constant(parcel.data[0].tensor));
}

val builderDescribe(Builder& builder, int id) {
  const ValueInfo& info = valueAt(builder, id).info();
  return describe(info.name, info.type);
}

void builderSetName(Builder& builder, int id, const std::string& name) {
  builder.setName(valueAt(builder, id), name);
}

int builderFind(Builder& builder, const std::string& name) {
  const Value value = builder.find(name);
  return value ? static_cast<int>(value.id()) : -1;
}

/// The dtype for a plain number at `position`: the one that the operator demands there, else that
/// of the operand that it must match, else that of the first operand that is no condition.
std::string builderNumberDType(Builder& builder, const std::string& name, const val& ids,
                               size_t position) {
  // A custom operator says nothing of its operands, but a built-in that it replaces does.
  const OpRef builtin = builtinOps().find(name);
  const Signature& signature = (builtin ? builtin : opNamed(name))->parsed();
  if (signature.inputs().empty()) return "float32";
  const std::string_view wanted = signature.input(position).type;
  if (wanted == "index") return "int64";
  std::optional<DType> dtype = dtypeNamed(wanted);
  const Values operands = valuesOf(builder, ids);
  for (size_t i = 0; !dtype && i < operands.size(); ++i) {
    if (operands[i] && signature.input(i).type == wanted) dtype = operands[i].dtype();
  }
  for (size_t i = 0; !dtype && i < operands.size(); ++i) {
    if (operands[i] && operands[i].dtype() != DType::Bool) dtype = operands[i].dtype();
  }
  return std::string(dtypeName(dtype.value_or(DType::Float32)));
}

val builderOp(Builder& builder, const std::string& name, const val& ids, const val& attributes,
              const Parcel& tensors, size_t outputCount, bool builtInOnly) {
  const OpRef op = builtInOnly ? builtinOps().find(name) : opNamed(name);
  const Values operands = valuesOf(builder, ids);
  const Attributes given = attributesOf(*op, attributes, tensors);
  if (outputCount == kDefaultOutputCount && op->has(kCustom)) {
    outputCount = countResults(*op, operands, given);
  }
  return publishAll(builder.add(op, operands, given, outputCount));
}

void builderSetNodeName(Builder& builder, const std::string& name) { builder.setNodeName(name); }

/// `callback` takes the ids of the parameters, and an empty array to fill with those of the
/// results.
BodyFunction bodyOf(Builder& builder, const val& callback) {
  return [&builder, &callback](const Values& parameters) {
    const val results = val::array();
    expectSuccess(callback(publishAll(parameters), results));
    return valuesOf(builder, results);
  };
}

val builderIf(Builder& builder, int condition, const val& thenBranch, const val& elseBranch) {
  return publishAll(ops::makeIf(
      valueAt(builder, condition), [&] { return bodyOf(builder, thenBranch)({}); },
      [&] { return bodyOf(builder, elseBranch)({}); }));
}

val builderLoop(Builder& builder, int tripCount, int condition, const val& initial,
                const val& body) {
  return publishAll(ops::makeLoop(builder, valueAt(builder, tripCount), valueAt(builder, condition),
                                  valuesOf(builder, initial), bodyOf(builder, body)));
}

val builderScan(Builder& builder, const val& initial, const val& sequences, const val& body) {
  return publishAll(ops::makeScan(valuesOf(builder, initial), valuesOf(builder, sequences),
                                  bodyOf(builder, body)));
}

void builderRelyOnShapes(Builder& builder) { builder.relyOnShapes(); }

/// Without `fillsZeros`, the id is -1 for each of `wrt` that `y` does not depend on.
val builderGradients(Builder& builder, int y, const val& wrt, int seed, bool fillsZeros) {
  const auto differentiate = fillsZeros ? gradients : reachedGradients;
  return publishAll(
      differentiate(valueAt(builder, y), valuesOf(builder, wrt), valueAt(builder, seed)));
}

std::unique_ptr<GraphHandle> builderBuild(Builder& builder, const val& names, const val& ids) {
  std::vector<GraphOutput> outputs;
  for (const std::string& name : stringsOf(names)) {
    outputs.push_back({name, ids[outputs.size()].as<ValueId>()});
  }
  return std::make_unique<GraphHandle>(builder.buildWhole(std::move(outputs)));
}

}  // namespace

EMSCRIPTEN_BINDINGS(builder) {
  emscripten::class_<Builder>("Builder");
  expose<builderCreate>("builderCreate");
  expose<builderNodeCount>("builderNodeCount");
  expose<builderInput>("builderInput");
  expose<builderConstant>("builderConstant");
  expose<builderDescribe>("builderDescribe");
  expose<builderSetName>("builderSetName");
  expose<builderFind>("builderFind");
  expose<builderNumberDType>("builderNumberDType");
  expose<builderOp>("builderOp");
  expose<builderSetNodeName>("builderSetNodeName");
  expose<builderIf>("builderIf");
  expose<builderLoop>("builderLoop");
  expose<builderScan>("builderScan");
  expose<builderRelyOnShapes>("builderRelyOnShapes");
  expose<builderGradients>("builderGradients");
  expose<builderBuild>("builderBuild");
}

}  // namespace heddle::js
