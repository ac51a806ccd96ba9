// A callback takes descriptions of the operands. It fetches their elements and the attributes, and
// hands in its results, through the call* functions, which refer to the innermost call under way.

#include "custom_op.h"

#include <map>
#include <memory>

#include "api/custom_ops.h"
#include "autodiff/backward.h"
#include "base/error.h"
#include "boundary.h"
#include "graph_handle.h"
#include "ops/builtin.h"
#include "parcel.h"

namespace heddle::js {
namespace {

/// An operator may expand into itself, and each level takes much of the stack.
constexpr int kMaxDepth = 16;

/// Operands that are listed one by one may be omitted.
constexpr std::string_view kSignature =
    "x0?:any, x1?:any, x2?:any, x3?:any, x4?:any, x5?:any, x6?:any, x7?:any, x8?:any, x9?:any, "
    "rest*:any -> results+:any";

using OpsByName = std::map<std::string, OpRef>;

/// One call of a callback.
class HostCall {
 public:
  explicit HostCall(const Attributes& nodeAttributes)
      : attributes(nodeAttributes), outer_(std::exchange(innermost, this)) {}
  HostCall(const HostCall&) = delete;
  HostCall& operator=(const HostCall&) = delete;
  ~HostCall() { innermost = outer_; }

  /// A callback returns nothing, or the code and the message of its failure.
  void make(const val& callback, const val& argument) const {
    int depth = 0;
    for (const HostCall* call = this; call != nullptr; call = call->outer_) ++depth;
    if (depth > kMaxDepth) {
      fail(ErrorCode::LimitExceeded, "custom operators nest more than ", kMaxDepth, " deep");
    }
    const val failure = callback(argument);
    if (failure.isUndefined()) return;
    const auto name = failure[0].as<std::string>();
    ErrorCode code = ErrorCode::CallbackFailed;
    for (int i = 0; i < static_cast<int>(ErrorCode::Internal); ++i) {
      if (errorCodeName(static_cast<ErrorCode>(i)) == name) code = static_cast<ErrorCode>(i);
    }
    fail(code, failure[1].as<std::string>());
  }

  static inline HostCall* innermost = nullptr;

  const Attributes& attributes;
  /// The operands' elements, where they are known; then the results.
  std::vector<Datum> data;
  /// Sizes that are not known yet, by the names that the callback sees.
  std::map<std::string, Dim> dims;
  std::vector<ValueType> types;
  GraphRef expansion;
  /// In an expansion or a gradient, the custom operators that it has ever used, and so keeps.
  OpsByName* used = nullptr;

 private:
  HostCall* outer_;
};

/// Every free size gets a name. Arithmetic on one then gives NaN or another name, which stand for
/// an unknown size, where on null it would give a wrong number.
val describeOperands(const OpCall& operands, HostCall& call) {
  const auto nameOf = [&](const Dim& dim) {
    std::string name = dim.name().empty() ? "?" : dim.name();
    while (call.dims.try_emplace(name, dim).first->second != dim) name += '?';
    return val(name);
  };
  val specs = val::array();
  for (size_t i = 0; i < operands.inputCount(); ++i) {
    val spec = val::null();
    if (operands.has(i)) {
      const ValueType& type = operands.info(i).type;
      if (!type.isTensor()) fail(ErrorCode::InvalidArgument, "its operands must be tensors");
      spec = val::object();
      describeType(spec, type, nameOf);
    }
    specs.call<void>("push", spec);
  }
  return specs;
}

void expectResults(size_t given, const OpCall& node) {
  if (given >= node.outputCount()) return;
  fail(ErrorCode::InvalidArgument, "it gives ", given, " results, not ", node.outputCount());
}

void infer(const val& callback, ShapeCall& node) {
  HostCall call(node.attributes);
  call.make(callback, describeOperands(node, call));
  // While results are being counted, any number will do.
  if (node.outputCount() != kMostCountedResults) expectResults(call.types.size(), node);
  for (size_t i = 0; i < call.types.size(); ++i) node.setType(std::move(call.types[i]), i);
}

std::vector<Tensor> compute(const val& callback, std::span<const Tensor> operands,
                            const Attributes& attributes) {
  HostCall call(attributes);
  call.data.assign(operands.begin(), operands.end());
  call.make(callback, val(operands.size()));
  std::vector<Tensor> results;
  results.reserve(call.data.size());
  for (Datum& result : call.data) results.push_back(std::move(result.tensor));
  return results;
}

/// Has a callback build a graph of its own, whose inputs are the operands other than small
/// constants, and inlines that. So JavaScript never holds a builder that belongs to a pass.
Values build(const val& callback, HostCall& call, Builder& builder, const Values& operands) {
  Values arguments;
  std::vector<const ValueInfo*> infos;
  for (const Value operand : operands) {
    infos.push_back(operand ? &operand.info() : nullptr);
    const bool isSmall =
        operand && operand.info().isConstant() && operand.info().constant.size() <= kMaxContents;
    call.data.emplace_back(isSmall ? operand.info().constant : Tensor());
    if (operand && !isSmall) arguments.push_back(operand);
  }
  call.make(callback, describeOperands(OpCall(infos, call.attributes, 0), call));
  for (const ValueInfo& value : call.expansion->values()) {
    // Freezing would not see it.
    if (value.variable) fail(ErrorCode::Unsupported, "a variable must reach it as an operand");
  }
  return builder.inlineGraph(*call.expansion, arguments);
}

Values expand(const val& callback, OpsByName& used, Expansion& node) {
  HostCall call(node.attributes);
  call.used = &used;
  Values results = build(callback, call, node.builder, node.inputs());
  expectResults(results.size(), node);
  return results;
}

/// The callback's operands are the node's, its results and their gradients, which it tells apart by
/// the number of results. It names each output after the operand whose gradient it is.
Values gradient(const val& callbackFor, Backward& node) {
  OpsByName used;
  HostCall call(node.attributes);
  call.used = &used;
  Values operands = node.inputs();
  operands.insert(operands.end(), node.results().begin(), node.results().end());
  for (size_t i = 0; i < node.outputCount(); ++i) operands.push_back(node.gradient(i));
  const Values given = build(callbackFor(node.outputCount()), call, node.builder, operands);
  Values gradients(node.inputCount());
  for (size_t i = 0, next = 0; i < gradients.size() && next < given.size(); ++i) {
    if (call.expansion->outputs()[next].name == text("gradient ", i)) gradients[i] = given[next++];
  }
  return gradients;
}

/// `callbacks` has `expand`, or else `infer`, `run` and perhaps `gradientFor`.
Registration opRegister(const std::string& name, const val& callbacks, bool pure) {
  OpDef op{.name = name, .signature = kSignature, .attributes = "*"};
  op.traits = kExactDtypes | kAnyRank | (pure ? 0 : kImpure);
  if (callbacks["expand"].isUndefined()) {
    op.shape = [callback = callbacks["infer"]](ShapeCall& node) { infer(callback, node); };
    op.compute = [callback = callbacks["run"]](std::span<const Tensor> operands,
                                               const Attributes& attributes) {
      return compute(callback, operands, attributes);
    };
    if (const val callback = callbacks["gradientFor"]; !callback.isUndefined()) {
      op.gradient = [callback](Backward& node) { return gradient(callback, node); };
    }
  } else {
    op.expand = [callback = callbacks["expand"], used = std::make_shared<OpsByName>()](
                    Expansion& node) { return expand(callback, *used, node); };
  }
  return registerOp(std::move(op));
}

void opUnregister(Registration registration) { unregisterOp(registration); }

void callOperands(Parcel& parcel) { parcel.data = HostCall::innermost->data; }

val callAttributes(Parcel& tensors) {
  return describeAttributes(HostCall::innermost->attributes, tensors);
}

void callGiveType(int dtype, const val& shape) {
  HostCall& call = *HostCall::innermost;
  call.types.push_back(typeOf(dtype, shape, [&](const val& dim) {
    const auto known = dim.isNull() ? call.dims.end() : call.dims.find(stringOf(dim));
    return known != call.dims.end() ? known->second : ShapeCall::dataDependent();
  }));
}

void callGiveTensors(const Parcel& results) { HostCall::innermost->data = results.data; }

void callGiveGraph(const GraphHandle& handle) { HostCall::innermost->expansion = handle.graph; }

}  // namespace

OpRef opNamed(const std::string& name) {
  OpsByName* used = HostCall::innermost != nullptr ? HostCall::innermost->used : nullptr;
  if (used == nullptr) return findOp(name);
  if (OpRef builtin = builtinOps().find(name)) return builtin;
  OpRef& op = (*used)[name];
  if (!op) op = findOp(name);
  return op;
}

EMSCRIPTEN_BINDINGS(customOp) {
  expose<opRegister>("opRegister");
  expose<opUnregister>("opUnregister");
  expose<callOperands>("callOperands");
  expose<callAttributes>("callAttributes");
  expose<callGiveType>("callGiveType");
  expose<callGiveTensors>("callGiveTensors");
  expose<callGiveGraph>("callGiveGraph");
}

}  // namespace heddle::js
