// Decoders, and the generations that run on them.

#include "generate/decoder.h"

#include <memory>

#include "boundary.h"
#include "compiling.h"
#include "generate/generation.h"
#include "graph_handle.h"
#include "parcel.h"

namespace heddle::js {
namespace {

using DecoderCompilation = Compiling<Decoder>;

/// The graph is left empty if it is consumed.
Graph graphFrom(GraphHandle& handle, bool consume) {
  return consume ? std::move(*handle.graph) : *handle.graph;
}

/// JavaScript has checked that each number is a safe integer.
int64_t integerOf(const val& number) { return static_cast<int64_t>(number.as<double>()); }

Ints idsOf(const val& array) {
  Ints ids;
  for (const val& id : itemsOf(array)) ids.push_back(integerOf(id));
  return ids;
}

std::unique_ptr<DecoderCompilation> decoderCompile(GraphHandle& model, bool consumeModel,
                                                   const val& encoder, bool consumeEncoder,
                                                   bool optimize, bool isFast, double maxLength,
                                                   const val& gpu) {
  const DecoderOptions options{sessionOptions(optimize, isFast, gpu),
                               static_cast<int64_t>(maxLength)};
  std::optional<Graph> encoderGraph;
  if (!encoder.isUndefined()) encoderGraph = graphFrom(encoder.as<GraphHandle&>(), consumeEncoder);
  return std::make_unique<DecoderCompilation>(
      Decoder::startCreating(graphFrom(model, consumeModel), std::move(encoderGraph), options),
      options.session.gpu);
}

std::unique_ptr<Decoder> decoderFork(const Decoder& decoder) {
  return std::make_unique<Decoder>(decoder.fork());
}

void decoderReset(Decoder& decoder) { decoder.reset(); }

void decoderAbandon(Decoder& decoder) { decoder.abandon(); }

/// `request` is a Request of bindings/js/generate/driver.ts.
std::unique_ptr<Generation> generationCreate(const Decoder& decoder, const val& request,
                                             const val& names, const Parcel& encode) {
  GenerationOptions options{
      .maxTokens = integerOf(request["maxTokens"]),
      .sampling = {.repetitionPenalty = request["repetitionPenalty"].as<double>(),
                   .temperature = request["temperature"].as<double>(),
                   .topK = integerOf(request["topK"]),
                   .topP = request["topP"].as<double>(),
                   .minP = request["minP"].as<double>(),
                   .seed = static_cast<uint64_t>(integerOf(request["seed"]))},
      .encode = namedData(names, encode)};
  for (const val& ending : itemsOf(request["stop"])) options.stop.push_back(idsOf(ending));
  for (const val& entry : itemsOf(request["bias"]))
    options.sampling.bias.emplace_back(integerOf(entry[0]), entry[1].as<double>());
  return std::make_unique<Generation>(decoder, idsOf(request["ids"]), std::move(options));
}

void generationStart(Generation& generation, Decoder& decoder, bool showsScores) {
  generation.start(decoder, showsScores);
}

/// Works for about `milliseconds`, or until it has to wait for a GPU, and tells whether it is done.
bool generationResume(Generation& generation, Decoder& decoder, double milliseconds) {
  TimeSlice slice(milliseconds);
  return generation.resume(decoder, slice) == Status::Done;
}

/// A view of the heap, which lasts until the next call.
val generationScores(Generation& generation) {
  const std::span<float> scores = generation.scores();
  return val(emscripten::typed_memory_view(scores.size(), scores.data()));
}

/// The token, or -1 for the one that stops the loop.
int generationPick(Generation& generation, const Decoder& decoder) {
  return static_cast<int>(generation.pick(decoder).value_or(-1));
}

val generationStats(const Generation& generation) {
  const GenerationStats& stats = generation.stats();
  val described = val::object();
  described.set("promptTokens", static_cast<double>(stats.promptTokens));
  described.set("reusedTokens", static_cast<double>(stats.reusedTokens));
  described.set("newTokens", static_cast<double>(stats.newTokens));
  described.set("promptMs", stats.promptMs);
  described.set("decodeMs", stats.decodeMs);
  return described;
}

}  // namespace

EMSCRIPTEN_BINDINGS(decoder) {
  emscripten::class_<Decoder>("Decoder");
  emscripten::class_<DecoderCompilation>("DecoderCompilation");
  emscripten::class_<Generation>("Generation");
  expose<decoderCompile>("decoderCompile");
  expose<resumeCompiling<Decoder>>("decoderCompileResume");
  expose<decoderFork>("decoderFork");
  expose<decoderReset>("decoderReset");
  expose<decoderAbandon>("decoderAbandon");
  expose<generationCreate>("generationCreate");
  expose<generationStart>("generationStart");
  expose<generationResume>("generationResume");
  expose<generationScores>("generationScores");
  expose<generationPick>("generationPick");
  expose<generationStats>("generationStats");
}

}  // namespace heddle::js
