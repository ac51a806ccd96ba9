// Makes a model smaller, by storing its weights in float16 or as integers of 8 or 4 bits.
// docs/quantizing.md says what each kind of weight becomes.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "api/session.h"
#include "base/job.h"
#include "quantize/activations.h"
#include "quantize/encode.h"
#include "quantize/options.h"

namespace heddle {

struct Quantized {
  Graph graph;
  /// Of constants and variables.
  size_t bytesBefore = 0;
  size_t bytesAfter = 0;
  /// The weights that stay as they were, each with the reason.
  std::vector<std::pair<std::string, std::string>> skipped;
  /// After calibration, each float output's RMS error over its RMS, on the first feeds. It is NaN
  /// if quantising has changed the output's shape.
  std::vector<std::pair<std::string, double>> errors;
};

/// A job that is given its work in parts, so that feeds can arrive one by one. Making it,
/// calibrate() and convert() each queue work, which advance() must use up before the next call.
class Quantizer final : public Job<Quantized> {
 public:
  /// Fails if the graph is quantised already.
  Quantizer(GraphRef graph, const QuantizeOptions& options);

  /// Before calibrate() and convert(), a weight's `skipped` may be set to leave it alone.
  std::deque<quantizing::Weight>& weights() { return weights_.all(); }

  /// Runs the model on these feeds, to learn which errors matter. Memory does not grow with the
  /// number of calls. A decoder's caches are empty if the first feeds leave them out.
  void calibrate(NamedData feeds);
  /// Queues the rest of the work, after which finish() gives the result.
  void convert();

  bool advance() override;
  Quantized finish() override { return std::move(result_); }

  /// Of the weights as they were: the bytes that are converted so far, and all.
  size_t bytesDone() const { return bytesDone_; }
  size_t bytesInAll() const { return bytesInAll_; }

 private:
  /// Feeds, and what the original model gives for them.
  struct Sample {
    NamedData feeds;
    std::vector<Datum> outputs;
  };
  struct SquaredSums {
    double error = 0;
    double output = 0;
  };

  /// Queues a step that is called again for as long as it gives true.
  void repeat(std::function<bool()> step) { steps_.push_back(std::move(step)); }
  template <class Step>
  void then(Step step) {
    repeat([step] {
      step();
      return false;
    });
  }
  void thenChooseForms();
  void thenCompile(std::function<Graph()> graph);
  /// Runs the session, and leaves its results in `outputs_`.
  void thenRun(const NamedData& feeds);

  void prepare();
  bool encodeNext(quantizing::Weight& weight);
  void keepSample();
  void compare(const Sample& sample);
  void report();

  GraphRef original_;
  QuantizeOptions options_;
  std::vector<std::function<bool()>> steps_;
  size_t nextStep_ = 0;

  /// The original, ready for inference.
  Graph graph_;
  quantizing::Weights weights_;
  quantizing::Histograms histograms_;
  std::optional<quantizing::BlockEncoder> encoder_;
  size_t bytesDone_ = 0;
  size_t bytesInAll_ = 0;

  SessionOptions sessionOptions_;
  JobPtr<Session> compiling_;
  std::unique_ptr<Session> session_;
  size_t feedCount_ = 0;
  NamedData feeds_;
  std::vector<Datum> outputs_;
  std::vector<Sample> samples_;
  size_t sampleBytes_ = 0;
  std::vector<SquaredSums> sums_;

  Quantized result_;
};

/// The whole job.
Quantized quantize(Graph graph, const QuantizeOptions& options,
                   std::span<const NamedData> calibration = {});

}  // namespace heddle
