#include "api/custom_ops.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "graph/signature.h"
#include "ops/builtin.h"

namespace heddle {
namespace {

struct Registrations {
  std::map<Registration, OpDef> definitions;
  Registration last = 0;
  /// The newest of each name. It is replaced whole, so that a failure changes nothing.
  OpRegistry visible;
};

Registrations& registrations() {
  static Registrations all;
  return all;
}

}  // namespace

Registration registerOp(OpDef definition) {
  if (definition.expand ? !!definition.compute : !definition.shape || !definition.compute) {
    fail(ErrorCode::InvalidArgument, "the operator ", definition.name,
         " needs either a shape rule and a function to compute it, or an expansion");
  }
  definition.traits |= kCustom;
  Registrations& all = registrations();
  OpRegistry visible = all.visible;
  visible.add(definition);
  all.definitions.emplace(++all.last, std::move(definition));
  all.visible = std::move(visible);
  return all.last;
}

void unregisterOp(Registration registration) {
  Registrations& all = registrations();
  if (!all.definitions.contains(registration)) return;
  OpRegistry visible;
  for (const auto& [order, definition] : all.definitions) {
    if (order != registration) visible.add(definition);
  }
  all.definitions.erase(registration);
  all.visible = std::move(visible);
}

const OpRegistry& customOps() { return registrations().visible; }

OpRef findOp(std::string_view name) {
  OpRef op = customOps().find(name);
  if (!op) op = builtinOps().find(name);
  if (!op) fail(ErrorCode::Unsupported, "there is no operator named ", name);
  return op;
}

size_t countResults(const OpDef& op, const Values& operands, const Attributes& attributes) try {
  Builder scratch(builtinOps());
  Values inputs;
  std::vector<const ValueInfo*> infos;
  for (const Value operand : operands) {
    Value copy;
    if (operand) {
      const ValueInfo& info = operand.info();
      copy = info.isConstant() ? scratch.constant(info.constant) : scratch.placeholder(info.type);
    }
    inputs.push_back(copy);
    infos.push_back(copy ? &copy.info() : nullptr);
  }
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  infos.resize(inputs.size());

  const Attributes complete = op.parsed().complete(attributes);
  if (op.expand) {
    Expansion call(scratch, inputs, infos, complete, op.parsed().defaultOutputCount());
    return op.expand(call).size();
  }
  std::vector<ValueInfo> results(kMostCountedResults);
  ShapeCall call(infos, complete, results);
  op.shape(call);
  return static_cast<size_t>(std::ranges::count_if(
      results, [](const ValueInfo& result) { return result.type != ValueType(); }));
} catch (const Deferral&) {
  return op.parsed().defaultOutputCount();
} catch (const Error& error) {
  fail(error.code(), op.name, ": ", error.what());
}

}  // namespace heddle
