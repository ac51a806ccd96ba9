// Loads and compiles a model, and runs it.
#include "api/freeze.h"
#include "api/load.h"
#include "outcome.h"
#include "runner.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace heddle;
  fuzz::allowingRefusal([&] {
    // The size picks the way, so that most mutants of a model go as it did.
    Graph graph = loadOnnx(std::as_bytes(std::span(data, size)));
    if (size % 8 == 1) graph = freeze(graph, {}).graph;
    fuzz::compileAndRun(std::move(graph), size);
  });
  return 0;
}
