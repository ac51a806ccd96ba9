// Loads a model, differentiates it as fine-tuning would, and runs the gradients.
#include "api/call.h"
#include "api/load.h"
#include "autodiff/gradients.h"
#include "autodiff/sweep.h"
#include "outcome.h"
#include "runner.h"

namespace heddle::fuzz {
namespace {

/// The gradients of every output for every input and weight, as far as they are floats. The seed
/// may pick an input to lose its rank, since rules then meet nodes that no shape rule has checked.
Graph gradientsOf(const Graph& model, size_t seed) {
  Builder builder(*model.registry());
  const size_t unranked = seed % (2 * model.inputs().size() + 1);
  Values arguments;
  for (const ValueId input : model.inputs()) {
    ValueType type = model.value(input).type;
    if (arguments.size() == unranked) type.shape.reset();
    arguments.push_back(builder.input(model.value(input).name, type));
  }
  const Values outputs = builder.inlineGraph(model, arguments);

  Values sources;
  for (const ValueId weight : weightsOf(builder.graph())) sources.emplace_back(builder, weight);
  for (const Value argument : arguments) {
    if (autodiff::isDifferentiable(argument.type())) sources.push_back(argument);
  }
  std::vector<GraphOutput> results;
  for (const Value output : outputs) {
    if (!autodiff::isDifferentiable(output.type())) continue;
    for (const Value gradient : gradients(output, sources)) {
      results.push_back({text("gradient ", results.size()), gradient.id()});
    }
  }
  return builder.build(std::move(results));
}

}  // namespace
}  // namespace heddle::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace heddle;
  fuzz::allowingRefusal([&] {
    const Graph model = loadOnnx(std::as_bytes(std::span(data, size)));
    fuzz::compileAndRun(fuzz::gradientsOf(model, size), size);
  });
  return 0;
}
