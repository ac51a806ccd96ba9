#include "onnx/importer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/finally.h"
#include "graph/expressions.h"
#include "graph/signature.h"
#include "onnx/constant.h"
#include "onnx/control_flow.h"
#include "onnx/inlined_size.h"
#include "onnx/opsets.h"
#include "onnx/outline.h"
#include "onnx/scope.h"
#include "onnx/upgrades.h"
#include "ops/nn/only_in_training.h"

namespace heddle::onnx {
namespace {

/// Omitted results at the end need not be computed, unless their number has a meaning.
size_t resultCount(const NodeProto& node, const OpDef& op) {
  size_t count = node.outputs.size();
  if (op.parsed().outputs().back().variadic) return count;
  while (count > 0 && node.outputs[count - 1].empty()) --count;
  return std::max(count, op.parsed().defaultOutputCount());
}

/// A Loop's body may declare the iteration number and the condition as vectors of one element.
Values withDeclaredRanks(Values parameters, const GraphProto& body) {
  for (size_t i = 0; i < 2 && i < body.inputs.size(); ++i) {
    const std::optional<Dims>& shape = body.inputs[i].type.shape;
    if (shape && shape->size() == 1) parameters[i] = unsqueeze(parameters[i], {0});
  }
  return parameters;
}

void expectKnownOpset(int64_t opset) {
  if (opset < 1) fail(ErrorCode::InvalidModel, "the model states no version of ONNX's operators");
  if (opset > kNewestOpset) {
    fail(ErrorCode::Unsupported, "the model uses opset ", opset, ", and the newest supported is ",
         kNewestOpset);
  }
}

Values outputsOf(const GraphProto& graph, const Scope& scope) {
  Values results;
  for (const ValueProto& output : graph.outputs) {
    results.push_back(scope.lookUp(output.name));
    if (!results.back())
      fail(ErrorCode::InvalidModel, "the output \"", output.name, "\" is omitted");
  }
  return results;
}

class Importer final : public Job<Graph> {
 public:
  Importer(const Model& model, const ByteSource& source, const OpRegistry& registry,
           const ReadOptions& options)
      : model_(model),
        customOps_(options.customOps != nullptr ? *options.customOps : OpRegistry()),
        sizes_(options.dims),
        builder_(registry),
        main_{.opset = model.opset} {
    expectKnownOperators(outlineOf(model, registry, customOps_));
    expectInlinable(model, customOps_);
    const Values inputs = addInputs(model.graph.inputs, sizes_, builder_);
    for (size_t i = 0; i < inputs.size(); ++i)
      outermost_.values[model.graph.inputs[i].name] = inputs[i];
    for (const NodeProto& node : model.graph.nodes)
      outermostNames_.insert(node.outputs.begin(), node.outputs.end());
    reading_ = startReadingWeights(model, source, options.externalData, options.lease);
  }

  bool advance() override {
    if (reading_) {
      if (reading_->advance()) return true;
      weights_ = std::exchange(reading_, nullptr)->finish();
      addInitializers(model_.graph, outermost_);
    }
    if (nextNode_ == model_.graph.nodes.size()) return false;
    addNode(model_.graph.nodes[nextNode_++], outermost_);
    return true;
  }

  Graph finish() override {
    const Values results = outputsOf(model_.graph, outermost_);
    std::vector<GraphOutput> outputs;
    std::set<std::string> listed;
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string& name = model_.graph.outputs[i].name;
      if (listed.insert(name).second) outputs.push_back({name, results[i].id()});
    }
    Graph graph = builder_.buildWhole(std::move(outputs));
    for (const auto& [name, type] : model_.graph.outputs) {
      if (type.shape) graph.declareShape(name, resolveShape(*type.shape, sizes_));
    }
    graph.setMetadata(model_.metadata);
    return graph;
  }

 private:
  /// One builder holds all scopes, and its names are unique. The outermost graph's come first,
  /// then those of subgraphs. A function's would clash from one call to the next.
  void define(Scope& scope, const std::string& name, Value value) {
    const bool outermost = &scope == &outermost_;
    if (outermost && !value.info().name.empty()) value = builder_.op("Identity", {value});
    const bool isFree =
        outermost || (&scope.invocation == &main_ && !outermostNames_.contains(name));
    if (isFree && value.info().name.empty() && !builder_.find(name)) builder_.setName(value, name);
    scope.values[name] = value;
  }

  void addInitializers(const GraphProto& graph, Scope& scope) {
    for (const auto& [name, tensor] : graph.initializers) {
      const Value constant = builder_.constant(weights_[tensor]);
      if (!name.empty()) define(scope, name, constant);
    }
  }

  /// Adds a subgraph, or one call of a function, and returns its outputs.
  Values addNestedBody(const GraphProto& graph, Scope& scope, const Values& arguments) {
    const bool isFunction = scope.outer == nullptr;
    if (arguments.size() > graph.inputs.size() ||
        (arguments.size() < graph.inputs.size() && !isFunction)) {
      fail(ErrorCode::InvalidModel, "its body has ", graph.inputs.size(), " inputs, and is given ",
           arguments.size());
    }
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      scope.values[graph.inputs[i].name] = i < arguments.size() ? arguments[i] : Value();
    }
    addInitializers(graph, scope);
    for (const NodeProto& node : graph.nodes) addNode(node, scope);
    return outputsOf(graph, scope);
  }

  void addNode(const NodeProto& node, Scope& scope) {
    std::string name = nameOf(node);
    if (!scope.invocation.caller.empty()) name = text(scope.invocation.caller, "/", name);
    Values results;
    try {
      results = resultsOf(node, name, scope);
    } catch (const Deferral&) {
      fail(ErrorCode::Unsupported, node, ": at opset ", scope.invocation.opset,
           " the ranks of its operands must be known");
    } catch (const Error& error) {
      // What would be a caller's mistake in a builder is here the model's.
      const ErrorCode code =
          error.code() == ErrorCode::InvalidArgument ? ErrorCode::InvalidModel : error.code();
      const std::string_view message = error.what();
      if (message.find(" node \"") != std::string_view::npos) fail(code, message);
      fail(code, node.op, " node \"", name, "\": ", message);
    }
    for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
      if (!node.outputs[i].empty()) define(scope, node.outputs[i], results[i]);
    }
  }

  Values resultsOf(const NodeProto& node, const std::string& name, Scope& scope) {
    Values inputs;
    for (const std::string& input : node.inputs) {
      inputs.push_back(input.empty() ? Value() : scope.lookUp(input));
    }

    BoundAttributes bound = scope.bind(node.attributes);

    if (const FunctionProto* function = model_.functionFor(node, customOps_)) {
      Invocation invocation{function->opset != 0 ? function->opset : scope.invocation.opset, name,
                            std::move(bound)};
      Scope inner{invocation, nullptr, scope.inLoop};
      invocation.arguments.merge(inner.bind(function->defaults));
      return addNestedBody(function->body, inner, inputs);
    }

    const OpRef custom = customOps_.find(node.op);
    const Bodies bodies = custom ? Bodies() : takeBodies(bound, scope, node.op == "Loop");
    Attributes attributes = readAttributes(bound, !custom && node.op == "Constant");
    builder_.setNodeName(name);
    if (custom) return builder_.add(custom, inputs, attributes, node.outputs.size());
    if (node.op == "Constant") return {builder_.constant(constantOf(attributes))};
    const size_t count = resultCount(node, *builder_.registry().find(successorOf(node.op)));
    Call call{builder_, node.op, std::move(inputs), std::move(attributes), count, scope.inLoop};
    if (node.op == "Identity" && node.isOnlyInTraining)
      return {ops::onlyInTraining(call.operand(0))};
    if (node.op == "ai.onnx.ml.LabelEncoder") upgradeLabelEncoder(call, model_.mlOpset);
    if (!node.domain.empty()) return call.add();
    expectKnownOpset(scope.invocation.opset);
    if (!bodies.empty()) return addControlFlow(std::move(call), bodies, scope.invocation.opset);
    return addUpgraded(std::move(call), scope.invocation.opset);
  }

  /// Removes the attributes that hold graphs.
  Bodies takeBodies(BoundAttributes& bound, const Scope& scope, bool isLoop) {
    Bodies bodies;
    for (const auto& [name, attribute] : bound) {
      if (!attribute.proto->graph) continue;
      bodies[name] = [this, attribute, &scope, isLoop](const Values& parameters) {
        Scope inner{attribute.scope->invocation, attribute.scope, scope.inLoop || isLoop};
        // A body may never run, so shapes that do not fit it are an error only if it does.
        const bool deferred = builder_.deferShapeErrors(true);
        const Finally restore([&] { builder_.deferShapeErrors(deferred); });
        const GraphProto& body = *attribute.proto->graph;
        return addNestedBody(body, inner,
                             isLoop ? withDeclaredRanks(parameters, body) : parameters);
      };
    }
    for (const auto& [name, body] : bodies) bound.erase(name);
    return bodies;
  }

  /// A tensor may stay lazy only as a constant, since a step keeps its attributes for its runs.
  Attributes readAttributes(const BoundAttributes& bound, bool ofConstant) const {
    Attributes attributes;
    for (const auto& [name, attribute] : bound) {
      const AttributeProto& proto = *attribute.proto;
      if (proto.tensor) {
        if (!ofConstant) weights_[*proto.tensor].load();
        attributes.set(name, weights_[*proto.tensor]);
      } else if (proto.type) {
        attributes.set("dtype", proto.type->dtype).set("sequence", proto.type->sequence);
      } else if (proto.plain) {
        attributes.set(name, *proto.plain);
      } else {
        fail(ErrorCode::Unsupported, "the attribute ", name,
             " is of a kind that no operator takes");
      }
    }
    return attributes;
  }

  const Model& model_;
  const OpRegistry customOps_;
  const NamedSizes sizes_;
  /// Null once it has given the weights.
  JobPtr<std::vector<Tensor>> reading_;
  std::vector<Tensor> weights_;

  Builder builder_;
  const Invocation main_;
  Scope outermost_{main_};
  std::set<std::string> outermostNames_;
  size_t nextNode_ = 0;
};

}  // namespace

JobPtr<Graph> startImporting(const Model& model, const ByteSource& source,
                             const OpRegistry& registry, const ReadOptions& options) {
  return std::make_unique<Importer>(model, source, registry, options);
}

}  // namespace heddle::onnx
