#include "quantize/quantizer.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "api/cache_layout.h"
#include "api/freeze.h"
#include "cpu/backend.h"
#include "cpu/micro/rounding.h"
#include "passes/core/rewriter.h"
#include "passes/freeze/shared_weights.h"
#include "quantize/forms.h"
#include "quantize/operators.h"
#include "runtime/constant_evaluator.h"

namespace heddle {

using namespace quantizing;

namespace {

/// The errors are measured on the first feeds, as many as these limits allow, and at least one.
constexpr size_t kMostSamples = 8;
constexpr size_t kMostSampleBytes = size_t{64} << 20;

constexpr double kRunMilliseconds = 5;

void expectUnquantized(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    const bool readsIntegers = node.op->has(kDequantizes) || node.op->name.ends_with("Integer") ||
                               node.op->name.find("QLinear") != std::string::npos ||
                               node.op->name.find("Quantize") != std::string::npos;
    if (readsIntegers && !node.op->has(kCustom)) {
      fail(ErrorCode::InvalidArgument, "the model is quantised already: it has the ", node,
           ". Start from its float version");
    }
  }
}

/// A decoder's caches need not be fed. Made the state of a session, they start out empty.
std::map<std::string, std::string> unfedCaches(const Graph& graph, const NamedData& feeds) {
  std::map<std::string, std::string> state = cacheLinks(graph);
  for (const auto& feed : feeds) state.erase(feed.first);
  return state;
}

bool isFloatTensor(const Datum& datum) { return datum.isTensor() && isFloat(datum.tensor.dtype()); }

/// Whether a datum is a float tensor with NaN, with infinity, or with an element below `least`.
bool isOutOfRange(const Datum& datum, float least) {
  if (!isFloatTensor(datum)) return false;
  const Tensor floats = converted(datum.tensor, DType::Float32);
  for (const float value : floats.elements<float>()) {
    if (!(value >= least && value < INFINITY)) return true;
  }
  return false;
}

/// Fails if NaN or an infinity in a feed has spoilt an output, whose error would then be NaN.
/// Otherwise a feed may hold them: a mask adds minus infinity, and an Imputer replaces NaN.
void expectUsableFeeds(const NamedData& feeds, const std::vector<Datum>& outputs) {
  for (const auto& [name, feed] : feeds) {
    if (!isOutOfRange(feed, -FLT_MAX)) continue;
    for (const Datum& output : outputs) {
      if (isOutOfRange(output, -INFINITY))
        fail(ErrorCode::InvalidArgument, "the feed \"", name, "\" holds NaN or an infinity");
    }
  }
}

}  // namespace

Quantizer::Quantizer(GraphRef graph, const QuantizeOptions& options)
    : original_(std::move(graph)), options_(options) {
  const size_t size = options.blockSize;
  if (size < 16 || size > cpu::kLargestBlock || !std::has_single_bit(size))
    fail(ErrorCode::InvalidArgument, "blockSize must be 16, 32, 64, 128 or 256, not ", size);
  forEachGraph(*original_, expectUnquantized);
  then([this] {
    weights_.name(*original_);
    graph_ = freeze(*original_, {.foldConstants = false, .fuse = false}).graph;
  });
  then([this] { prepare(); });
}

/// Folds what stands between weights and their readers, and batch norms into the weights. Nothing
/// else is fused, and Transposes stay, so that weights and nodes keep the names that users know.
void Quantizer::prepare() {
  ConstantEvaluator evaluator(graph_, cpuBackend());
  const auto fold = [&](Graph part) {
    const NodeNames copiers = nodesThatCopyWeights(part);
    return foldConstants(std::move(part), std::ref(evaluator), [&](const Node& node) {
      return !node.is("Transpose") && !copiers.contains(node.name);
    });
  };
  const auto isBatchNorm = [](const Graph&, const Node& node) {
    return node.is("BatchNormalization");
  };
  graph_ = applyEverywhere(std::move(graph_), [&](Graph part) {
    part = fold(std::move(part));
    return anyNode(part, isBatchNorm) ? fold(foldAffineIntoWeights(std::move(part)))
                                      : std::move(part);
  });
  weights_.name(graph_);
  applyEverywhere(graph_, [&](Graph part) {
    weights_.survey(part);
    return part;
  });
  weights_.dropUnread();
  for (const Weight& weight : weights()) bytesInAll_ += weight.values.bytes();
}

bool Quantizer::advance() {
  if (nextStep_ == steps_.size()) {
    steps_.clear();
    nextStep_ = 0;
    return false;
  }
  if (!steps_[nextStep_]()) ++nextStep_;
  return true;
}

void Quantizer::thenChooseForms() {
  for (Weight& weight : weights()) {
    if (weight.skipped == nullptr) then([&weight] { checkValues(weight); });
  }
  then([this] {
    weights_.findTwins();
    chooseForms(weights_, options_);
  });
}

void Quantizer::thenCompile(std::function<Graph()> graph) {
  repeat([this, graph = std::move(graph)] {
    if (!compiling_) compiling_ = Session::startPacking(graph(), sessionOptions_);
    if (compiling_->advance()) return true;
    session_ = std::make_unique<Session>(std::exchange(compiling_, nullptr)->finish());
    return false;
  });
}

void Quantizer::thenRun(const NamedData& feeds) {
  repeat([this, &feeds, isStarted = false]() mutable {
    if (!std::exchange(isStarted, true)) session_->start(feeds, session_->defaultOutputs());
    TimeSlice slice(kRunMilliseconds);
    const Status status = session_->resume(slice);
    if (status == Status::Waiting) failToWait();
    if (status == Status::Yield) return true;
    session_->collect(outputs_);
    // Without a commit, the next run starts with empty caches too.
    session_->abandon();
    return false;
  });
}

void Quantizer::calibrate(NamedData feeds) {
  feeds_ = std::move(feeds);
  if (feedCount_++ == 0) {
    sessionOptions_.state = unfedCaches(graph_, feeds_);
    thenChooseForms();
    thenCompile([this] {
      return observeProducts(options_.to == QuantizeTo::Int8
                                 ? observeConvolutions(graph_, weights_, histograms_)
                                 : graph_,
                             weights_);
    });
  }
  thenRun(feeds_);
  then([this] {
    expectUsableFeeds(feeds_, outputs_);
    keepSample();
  });
}

void Quantizer::keepSample() {
  for (auto& [name, feed] : feeds_) {
    feed = feed.owned();
    sampleBytes_ += feed.tensor.bytes();
  }
  for (const Datum& output : outputs_) sampleBytes_ += output.tensor.bytes();
  if (samples_.empty() || (feedCount_ <= kMostSamples && sampleBytes_ <= kMostSampleBytes)) {
    samples_.push_back({std::move(feeds_), std::move(outputs_)});
  } else {
    sampleBytes_ = kMostSampleBytes + 1;
  }
  feeds_.clear();
  outputs_.clear();
}

void Quantizer::convert() {
  session_ = nullptr;
  if (feedCount_ == 0) thenChooseForms();
  for (Weight& weight : weights()) {
    repeat([this, &weight] {
      if (encodeNext(weight)) return true;
      weight.moments = nullptr;
      bytesDone_ += weight.values.bytes();
      return false;
    });
  }
  then([this] {
    if (!histograms_.empty())
      graph_ = quantizeConvolutions(std::move(graph_), weights_, histograms_);
    result_.graph = describedLike(*original_, useEncodedWeights(std::move(graph_), weights_));
  });
  if (!samples_.empty()) thenCompile([this] { return result_.graph; });
  for (const Sample& sample : samples_) {
    thenRun(sample.feeds);
    then([this, &sample] { compare(sample); });
  }
  then([this] { report(); });
}

/// Does a piece of the work, and tells whether there is more.
bool Quantizer::encodeNext(Weight& weight) {
  if (weight.moments && !weight.moments->isInformative()) weight.moments = nullptr;
  if (weight.form == Form::Float16) encodeFloat16(weight);
  if (weight.form == Form::Channels) encodeChannels(weight);
  if (weight.form != Form::Blocks) return false;
  if (weight.moments && weight.moments->factorNext()) return true;
  if (!encoder_) encoder_.emplace(weight);
  if (!encoder_->advance()) encoder_.reset();
  return encoder_.has_value();
}

void Quantizer::compare(const Sample& sample) {
  sums_.resize(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!isFloatTensor(sample.outputs[i])) continue;
    const Tensor before = converted(sample.outputs[i].tensor, DType::Float32);
    const Tensor after = converted(outputs_[i].tensor, DType::Float32);
    if (!after || before.shape() != after.shape()) {
      sums_[i].error = NAN;
      continue;
    }
    const float* actual = after.data<float>();
    for (const double expected : before.elements<float>()) {
      const double value = *actual++;
      // A masked score is minus infinity in both.
      if (std::isinf(expected) && value == expected) continue;
      sums_[i].error += (value - expected) * (value - expected);
      sums_[i].output += expected * expected;
    }
  }
}

void Quantizer::report() {
  result_.bytesBefore = weightBytesOf(*original_);
  result_.bytesAfter = weightBytesOf(result_.graph);
  for (const Weight& weight : weights()) {
    const char* reason = (weight.twin != nullptr ? *weight.twin : weight).skipped;
    if (reason != nullptr) result_.skipped.emplace_back(weight.name, reason);
  }
  if (!session_) return;
  const std::vector<std::string> names = session_->defaultOutputs();
  for (size_t i = 0; i < sums_.size(); ++i) {
    if (!isFloatTensor(samples_[0].outputs[i])) continue;
    const auto [error, output] = sums_[i];
    result_.errors.emplace_back(names[i], error == 0 ? 0 : std::sqrt(error / output));
  }
}

Quantized quantize(Graph graph, const QuantizeOptions& options,
                   std::span<const NamedData> calibration) {
  Quantizer quantizer(std::make_shared<Graph>(std::move(graph)), options);
  const auto work = [&] {
    while (quantizer.advance()) {
    }
  };
  work();
  for (const NamedData& feeds : calibration) {
    quantizer.calibrate(feeds);
    work();
  }
  quantizer.convert();
  return quantizer.complete();
}

}  // namespace heddle
