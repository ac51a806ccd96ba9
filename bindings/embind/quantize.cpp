// Quantising.

#include <memory>

#include "boundary.h"
#include "gpu.h"
#include "graph_handle.h"
#include "parcel.h"
#include "quantize/quantizer.h"
#include "slices.h"

namespace heddle::js {
namespace {

std::unique_ptr<Quantizer> quantizerCreate(const GraphHandle& handle, int to, size_t blockSize) {
  fetchVariables(*handle.graph);
  return std::make_unique<Quantizer>(handle.graph,
                                     QuantizeOptions{static_cast<QuantizeTo>(to), blockSize});
}

/// Tells whether the work that is queued is done, and fills in `progress`.
bool quantizerResume(Quantizer& quantizer, double milliseconds, val progress) {
  const bool isDone = workOn(quantizer, milliseconds);
  progress.set("loaded", quantizer.bytesDone());
  progress.set("total", quantizer.bytesInAll());
  return isDone;
}

val quantizerWeights(Quantizer& quantizer) {
  return arrayOf(quantizer.weights(), [](const quantizing::Weight& weight) {
    val described = describe(weight.name, ValueType::of(weight.values));
    described.set("consumers", arrayOf(weight.consumers));
    return described;
  });
}

void quantizerSkip(Quantizer& quantizer, size_t weight) {
  quantizer.weights().at(weight).skipped = "skip picked it";
}

void quantizerCalibrate(Quantizer& quantizer, const val& names, const Parcel& feeds) {
  quantizer.calibrate(namedData(names, feeds));
}

void quantizerConvert(Quantizer& quantizer) { quantizer.convert(); }

/// Fills the empty object `stats`. Its `errors` are [name, error] pairs.
std::unique_ptr<GraphHandle> quantizerFinish(Quantizer& quantizer, val stats) {
  Quantized result = quantizer.finish();
  stats.set("bytesBefore", result.bytesBefore);
  stats.set("bytesAfter", result.bytesAfter);
  stats.set("skipped", arrayOf(result.skipped, [](const auto& entry) {
              val described = val::object();
              described.set("name", val(entry.first));
              described.set("reason", val(entry.second));
              return described;
            }));
  stats.set("errors", arrayOf(result.errors, [](const auto& entry) {
              val pair = val::array();
              pair.call<void>("push", val(entry.first));
              pair.call<void>("push", val(entry.second));
              return pair;
            }));
  return std::make_unique<GraphHandle>(std::move(result.graph));
}

}  // namespace

EMSCRIPTEN_BINDINGS(quantize) {
  emscripten::class_<Quantizer>("Quantizer");
  expose<quantizerCreate>("quantizerCreate");
  expose<quantizerResume>("quantizerResume");
  expose<quantizerWeights>("quantizerWeights");
  expose<quantizerSkip>("quantizerSkip");
  expose<quantizerCalibrate>("quantizerCalibrate");
  expose<quantizerConvert>("quantizerConvert");
  expose<quantizerFinish>("quantizerFinish");
}

}  // namespace heddle::js
