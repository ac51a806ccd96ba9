#include "generate/wrapping.h"

#include "base/error.h"
#include "generate/last_position.h"
#include "generate/survey.h"
#include "graph/expressions.h"
#include "passes/passes.h"
#include "passes/prepare/flags.h"
#include "passes/recognize/cache_appends.h"
#include "webgpu/planners/token_pick.h"

namespace heddle::generate {
namespace {

/// Settles arithmetic on shapes, and inlines each If that it decides. It computes no tensor, so
/// weights stay as they are, lazy or not.
Graph settled(Graph graph) {
  return foldConstants(std::move(graph), [](const Graph&) { return std::vector<Datum>(); });
}

/// The type of an input for a batch of one. The batch is any axis that is named like `batch`, and
/// the first axis, unless that is a cache's and has another name.
ValueType forOneSequence(ValueType type, const Dim& batch, bool isCache = false) {
  if (!type.shape) return type;
  for (Dim& dim : *type.shape) {
    const bool leads = &dim == type.shape->data() && (!isCache || dim.name().empty());
    if (!dim.isConstant() && (leads || dim.asNamed() == batch.asNamed())) dim = 1;
  }
  return type;
}

/// A constant for an input, in which each free size is `size`.
Value filled(Builder& builder, const ValueType& type, int64_t size, int64_t element) {
  Shape shape;
  for (const Dim& dim : type.dims()) shape.push_back(dim.isConstant() ? dim.value() : size);
  const Ints elements(Tensor::zeros(type.dtype, shape).size(), element);
  return builder.constant(Tensor::fromInts(type.dtype, shape, elements));
}

/// Picks the next token, as two further inputs say.
Value tokenFrom(Value logits) {
  Builder& builder = logits.builder();
  return webgpu::pickToken(
      logits, builder.input(kPickSettings, {DType::Float32, Dims{Dim::symbol()}}),
      builder.input(kScoreAdjustments, {DType::Int32, Dims{Dim::symbol(), 3}}));
}

class Wrapper {
 public:
  explicit Wrapper(const Graph& model)
      : model_(model), ports_(findRoles(model)), ids_(ports_.find(Role::Ids)->port.type.dims()) {}

  DecoderGraphs wrap(const Graph* encoder, bool isForGpu) {
    const bool needsEncoder = ports_.find(Role::Encoded) != nullptr;
    if (encoder != nullptr && !needsEncoder) {
      fail(ErrorCode::InvalidArgument,
           "an encoder was given, but the decoder has no input \"encoder_hidden_states\"");
    }
    if (encoder != nullptr) graphs_.encoder = wrapEncoder(*encoder);
    const Graph plain = plainStep();
    survey(plain);
    graphs_.layout.picksTokens =
        isForGpu && graphs_.layout.vocabulary <= webgpu::kLargestVocabulary;
    graphs_.step = finalStep(plain);
    return std::move(graphs_);
  }

 private:
  /// Follows the encoder with the decoder's first run, of which only the cross caches are kept.
  Graph wrapEncoder(const Graph& encoder) const {
    Builder builder(*model_.registry());
    Values feeds;
    for (const Port& input : inputPorts(encoder)) {
      const bool hasBatch = input.type.dims().size() > 1;
      feeds.push_back(
          builder.input(input.name, hasBatch ? forOneSequence(input.type, 1) : input.type));
    }
    const Values results = builder.inlineGraph(encoder, feeds);
    const std::vector<Port> names = outputPorts(encoder);
    const Port* named = findPort(names, "last_hidden_state");
    const Value encoded = results.at(named != nullptr ? named - names.data() : 0);

    Values arguments;
    for (const auto& [port, role, output] : ports_.inputs) {
      const ValueType type = forOneSequence(port.type, ids_[0]);
      if (role == Role::Encoded) {
        expectToFit(encoded.type(), port);
        arguments.push_back(cast(encoded, type.dtype));
      } else if (role == Role::EncoderMask) {
        const Value mask = builder.find("attention_mask");
        arguments.push_back(mask ? cast(mask, type.dtype)
                                 : full(builder, {shapeOf(encoded, 0, 2)}, type.dtype, 1));
      } else {
        const bool isCache = role == Role::Cache || role == Role::CrossCache;
        const bool isOne = role == Role::Mask || role == Role::LogitCount;
        arguments.push_back(filled(builder, type, isCache ? 0 : 1, isOne ? 1 : 0));
      }
    }
    const Values first = inlineSpecialized(builder, model_, arguments);
    std::vector<GraphOutput> outputs;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto& [port, role, output] = ports_.inputs[i];
      if (!comesFromEncoder(role)) continue;
      outputs.push_back(
          {port.name, (role == Role::CrossCache ? first[output] : arguments[i]).id()});
    }
    return settled(builder.build(std::move(outputs)));
  }

  static void expectToFit(const ValueType& encoded, const Port& input) {
    const std::span<const Dim> given = encoded.dims();
    const std::span<const Dim> wanted = input.type.dims();
    const bool fits =
        given.empty() || (given.size() == wanted.size() &&
                          (given.back() == wanted.back() || !given.back().isConstant() ||
                           !wanted.back().isConstant()));
    if (fits && encoded.isTensor()) return;
    fail(ErrorCode::ShapeMismatch, "the encoder gives ", encoded, ", but the decoder's input ",
         input, " must be ", input.type);
  }

  /// The model for one sequence, with its flags set. It gives the logits and then each cache.
  Graph plainStep() {
    Builder builder(*model_.registry());
    InputTypeMaker encoderTypes;
    size_t encoderOutput = 0;
    Values arguments;
    for (const DecoderInput& input : ports_.inputs) {
      const auto& [port, role, output] = input;
      ValueType type = forOneSequence(port.type, ids_[0], role == Role::Cache);
      if (role == Role::UsesCache || role == Role::LogitCount) {
        arguments.push_back(filled(builder, type, 1, 1));
        continue;
      }
      if (comesFromEncoder(role)) {
        if (!graphs_.encoder) {
          fail(ErrorCode::InvalidArgument, "the decoder's input ", port,
               " comes from an encoder: give that model as the option encoder");
        }
        const Graph& encoder = *graphs_.encoder;
        const ValueType& given = encoder.value(encoder.outputs()[encoderOutput++].value).type;
        if (given.shape) type = encoderTypes(given);
      } else if (role != Role::Cache && type.dims().empty()) {
        fail(ErrorCode::InvalidModel, "the input ", port, " must have a length, and is ", type);
      } else if (role == Role::Ids || role == Role::Positions) {
        type.shape->back() = ids_[1];
      }
      arguments.push_back(builder.input(port.name, type));
      inputs_.push_back({{port.name, kNoValue, std::move(type)}, role, output});
    }

    const Values results = inlineSpecialized(builder, model_, arguments);
    std::vector<GraphOutput> outputs{{kLogits, results[ports_.logits].id()}};
    for (const auto& [port, role, output] : inputs_) {
      if (role == Role::Cache)
        outputs.push_back({model_.outputs()[output].name, results[output].id()});
    }
    return settled(builder.build(std::move(outputs)));
  }

  void survey(const Graph& plain) {
    DecoderLayout& layout = graphs_.layout;
    std::vector<ValueId> positions;
    int64_t embeddings = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].role == Role::Ids) embeddings = countEmbeddings(plain, plain.inputs()[i]);
      if (inputs_[i].role == Role::Positions) positions.push_back(plain.inputs()[i]);
      if (inputs_[i].role != Role::Cache) layout.feeds.push_back(inputs_[i]);
    }
    layout.positions = countPositions(plain, positions);
    layout.readsSeveral = ids_[1] != 1 && hasCausalMask(plain) && masksInBothBranches(model_);

    const ValueType declared = model_.describedType(model_.outputs()[ports_.logits]);
    for (const ValueType* type : {&declared, &plain.value(plain.outputs()[0].value).type}) {
      if (!type->dims().empty() && type->dims().back().isConstant())
        layout.vocabulary = type->dims().back().value();
    }
    // A classifier has a decoder's names, but no caches, and far fewer logits than tokens.
    const bool hasCaches = ports_.find(Role::Cache) != nullptr;
    const bool classifies = !hasCaches && layout.vocabulary < embeddings / 2;
    if (layout.vocabulary <= 0 || classifies) {
      fail(ErrorCode::InvalidModel, "the model is no decoder: its logits are ", declared,
           ", and must end in the size of the vocabulary",
           classifies ? text(", which is ", embeddings) : "");
    }
    // A model that gives the last position's logits alone needs no mask.
    const std::span<const Dim> logits = plain.value(plain.outputs()[0].value).type.dims();
    if (!hasCaches && logits.size() == 3 && logits[1] != 1 && attendsBothWays(plain)) {
      fail(ErrorCode::InvalidModel,
           "the model is no decoder: its attention has no causal mask, so like BERT it fills in "
           "tokens and does not predict the next");
    }
  }

  /// A cache is fed what the last run gave, so it takes from its output the sizes that the file
  /// leaves free. Caches whose outputs have the same length get one symbol for theirs.
  static ValueType cacheType(ValueType type, const ValueType& output, InputTypeMaker& symbols) {
    if (output.dims().size() != type.dims().size()) return type;
    ValueType named = output;
    for (Dim& dim : *named.shape) dim = dim.asNamed();
    named = symbols(std::move(named));
    for (size_t axis = 0; axis < type.dims().size(); ++axis) {
      if (!type.dims()[axis].isConstant()) (*type.shape)[axis] = named.dims()[axis];
    }
    return type;
  }

  /// The length of a sliding cache follows from its last length alone.
  static bool grows(const Graph& plain, ValueId input, ValueId output) {
    if (!appendsToCache(plain, input, output) || !plain.value(output).type.shape) return false;
    const std::optional<SymbolId> before = plain.value(input).type.dims()[2].asSymbol();
    bool dependsOnMore = false;
    plain.value(output).type.dims()[2].forEachSymbol(
        [&](SymbolId symbol) { dependsOnMore |= symbol != before; });
    return dependsOnMore;
  }

  Graph finalStep(const Graph& plain) {
    Builder builder(*model_.registry());
    std::vector<GraphOutput> outputs = plain.outputs();
    InputTypeMaker cacheSymbols;
    size_t cache = 0;
    Values arguments;
    for (const auto& [port, role, output] : inputs_) {
      ValueType type = port.type;
      if (role == Role::Cache) {
        const GraphOutput& present = outputs[++cache];
        type = cacheType(std::move(type), plain.value(present.value).type, cacheSymbols);
        graphs_.state[port.name] = present.name;
        if (grows(plain, plain.inputs()[arguments.size()], present.value))
          graphs_.layout.growing.push_back(port.name);
      }
      arguments.push_back(builder.input(port.name, std::move(type)));
    }

    const Values results = builder.inlineGraph(plain, arguments);
    for (size_t i = 0; i < results.size(); ++i) outputs[i].value = results[i].id();
    const int64_t vocabulary = graphs_.layout.vocabulary;
    Value logits = reshape(atLastPosition(results[0]), {-1, vocabulary});
    if (logits.type().fixedShape() != Shape{1, vocabulary})
      logits = gather(logits, builder.ints({-1}), 0);
    logits = reshape(cast(logits, DType::Float32), {vocabulary});
    outputs[0].value = logits.id();
    if (graphs_.layout.picksTokens) outputs.push_back({kToken, tokenFrom(logits).id()});
    return builder.build(std::move(outputs));
  }

  const Graph& model_;
  DecoderPorts ports_;
  /// The batch size, and the number of new tokens.
  std::span<const Dim> ids_;
  /// Those of a step.
  std::vector<DecoderInput> inputs_;
  DecoderGraphs graphs_;
};

}  // namespace

DecoderGraphs wrapDecoder(const Graph& model, const Graph* encoder, bool isForGpu) {
  return Wrapper(model).wrap(encoder, isForGpu);
}

}  // namespace heddle::generate
