// Loads a model, and then prints and exports it, as a viewer or a converter would.
#include "graph/print.h"
#include "onnx/reader.h"
#include "onnx/writer.h"
#include "ops/builtin.h"
#include "outcome.h"

namespace {

/// Reads all that it is given, for the sanitizer to see.
struct CopyingSink final : heddle::onnx::ByteSink {
  void reserve(uint64_t /*size*/) override {}
  void write(std::span<const std::byte> bytes) override { last.assign(bytes.begin(), bytes.end()); }

  std::vector<std::byte> last;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace heddle;
  fuzz::allowingRefusal([&] {
    const onnx::MemorySource file(std::as_bytes(std::span(data, size)));
    const onnx::ModelReader reader(file);
    // The model serves as each of its own external files.
    onnx::ReadOptions options;
    for (const std::string& name : reader.externalFiles()) options.externalData[name] = &file;
    const Graph graph = reader.read(builtinOps(), options);
    toString(graph);
    toDot(graph);
    CopyingSink sink;
    onnx::writeModel(graph, sink);
  });
  return 0;
}
