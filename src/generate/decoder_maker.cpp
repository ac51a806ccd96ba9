// Makes a decoder: wraps its graphs, and compiles them one after the other.
#include "generate/decoder.h"

namespace heddle {

class DecoderMaker final : public Job<Decoder> {
 public:
  DecoderMaker(generate::DecoderGraphs graphs, const DecoderOptions& options)
      : layout_(std::move(graphs.layout)),
        maxLength_(options.maxLength),
        isOnGpu_(options.session.gpu != nullptr) {
    SessionOptions compiling = options.session;
    compiling.state.clear();
    if (graphs.encoder) encoder_ = Session::startPacking(std::move(*graphs.encoder), compiling);
    compiling.state = std::move(graphs.state);
    step_ = Session::startPacking(std::move(graphs.step), compiling);
  }

  bool advance() override {
    if (!encoder_) return step_->advance();
    if (!encoder_->advance()) encoderSession_ = std::exchange(encoder_, nullptr)->finish();
    return true;
  }

  Decoder finish() override {
    return {step_->finish(), std::move(encoderSession_), std::move(layout_), maxLength_, isOnGpu_};
  }

 private:
  generate::DecoderLayout layout_;
  int64_t maxLength_;
  bool isOnGpu_;
  JobPtr<Session> encoder_;
  std::optional<Session> encoderSession_;
  JobPtr<Session> step_;
};

JobPtr<Decoder> Decoder::startCreating(Graph model, std::optional<Graph> encoder,
                                       const DecoderOptions& options) {
  // The originals go before any weight is packed, which would otherwise exist twice.
  const Graph decoderGraph = std::move(model);
  const std::optional<Graph> encoderGraph = std::move(encoder);
  return std::make_unique<DecoderMaker>(
      generate::wrapDecoder(decoderGraph, encoderGraph ? &*encoderGraph : nullptr,
                            options.session.gpu != nullptr),
      options);
}

Decoder Decoder::create(Graph model, std::optional<Graph> encoder, const DecoderOptions& options) {
  return startCreating(std::move(model), std::move(encoder), options)->complete();
}

}  // namespace heddle
