// Reads and writes ONNX files that stay in JavaScript's memory, or on its disk.

#include <deque>
#include <memory>

#include "api/custom_ops.h"
#include "boundary.h"
#include "gpu.h"
#include "graph_handle.h"
#include "onnx/importer.h"
#include "onnx/outline.h"
#include "onnx/parser.h"
#include "onnx/writer.h"
#include "ops/builtin.h"
#include "slices.h"

namespace heddle::js {
namespace {

val viewOf(std::span<const std::byte> bytes) {
  return val(
      emscripten::typed_memory_view(bytes.size(), reinterpret_cast<const uint8_t*>(bytes.data())));
}

class HostSource final : public onnx::ByteSource {
 public:
  explicit HostSource(const val& source)
      : size_(static_cast<uint64_t>(source["size"].as<double>())),
        read_(source["read"]),
        release_(source["release"]) {}

  uint64_t size() const override { return size_; }
  void read(uint64_t offset, std::span<std::byte> destination) const override {
    expectSuccess(read_(viewOf(destination), static_cast<double>(offset)));
  }
  void release(uint64_t offset) const override {
    expectSuccess(release_(static_cast<double>(offset)));
  }

 private:
  uint64_t size_;
  val read_;
  val release_;
};

class HostSink final : public onnx::ByteSink {
 public:
  explicit HostSink(const val& sink) : reserve_(sink["reserve"]), write_(sink["write"]) {}

  void reserve(uint64_t size) override { expectSuccess(reserve_(static_cast<double>(size))); }
  void write(std::span<const std::byte> bytes) override { expectSuccess(write_(viewOf(bytes))); }

 private:
  val reserve_;
  val write_;
};

val graphWrite(const GraphHandle& handle, const val& file, bool standard) {
  fetchVariables(*handle.graph);
  HostSink sink(file);
  const onnx::Written written = onnx::writeModel(*handle.graph, sink, {.standard = standard});
  val counts = val::object();
  counts.set("nodes", written.nodes);
  counts.set("weightBytes", written.weightBytes);
  return counts;
}

/// A model on its way to a graph: it is parsed, given its external files, and then read.
struct OpenModel {
  explicit OpenModel(const val& file) : source(file), parsing(onnx::startParsing(source)) {}

  HostSource source;
  JobPtr<onnx::Model> parsing;
  onnx::Model parsed;
  std::deque<HostSource> files;
  JobPtr<Graph> reading;
  /// What the FileLease of a graph with lazy weights points at.
  std::shared_ptr<const bool> isOpen = std::make_shared<const bool>(true);
};

std::unique_ptr<OpenModel> modelOpen(const val& file) { return std::make_unique<OpenModel>(file); }

/// Once the model is parsed, gives the names of its external files.
val modelParse(OpenModel& model, double milliseconds) {
  if (!workOn(*model.parsing, milliseconds)) return val::null();
  model.parsed = model.parsing->finish();
  return arrayOf(model.parsed.externalFiles);
}

/// The dtype is undefined if it is one that Heddle lacks.
val describeTensor(const std::string& name, const onnx::TensorProto& tensor) {
  ValueType type{.shape = toDims(tensor.indices ? tensor.denseShape : tensor.shape)};
  try {
    type.dtype = dtypeFromOnnx(tensor.dtype);
  } catch (const Error&) {
    type.dtype = DType::Undefined;
  }
  return describe(name, type);
}

/// A graph as the file states it.
val describeStated(const onnx::GraphProto& graph, const onnx::Model& model) {
  const auto port = [](const onnx::ValueProto& value) { return describe(value.name, value.type); };
  const auto initializer = [&](const onnx::Initializer& each) {
    return describeTensor(each.name, model.tensors[each.tensor]);
  };
  Parcel noTensors;
  val description = val::object();
  description.set("inputs", arrayOf(graph.inputs, port));
  description.set("outputs", arrayOf(graph.outputs, port));
  description.set("initializers", arrayOf(graph.initializers, initializer));
  description.set(
      "nodes", arrayOf(graph.nodes, [&](const onnx::NodeProto& node) {
        val attributes = val::object();
        for (const auto& [name, reference, plain, tensor, body, type] : node.attributes) {
          if (plain) attributes.set(name, describeAttribute(*plain, noTensors));
          if (tensor) attributes.set(name, describeTensor(name, model.tensors[*tensor]));
          if (body) attributes.set(name, describeStated(*body, model));
        }
        return describeNode(nameOf(node), node.op, arrayOf(node.inputs), arrayOf(node.outputs),
                            attributes);
      }));
  return description;
}

val modelOutline(const OpenModel& model) {
  const onnx::Outline outline = onnx::outlineOf(model.parsed, builtinOps(), customOps());
  val description = describeStated(model.parsed.graph, model.parsed);
  description.set("opset", static_cast<double>(model.parsed.opset));
  description.set("operators", arrayOf(outline, [](const auto& entry) {
                    val use = val::object();
                    use.set("op", entry.first);
                    use.set("count", entry.second.count);
                    use.set("known", entry.second.known);
                    return use;
                  }));
  return description;
}

/// There is one of `files` for each external file, and `dims` holds [name, size] pairs. If
/// `lazily`, the graph reads its large weights through `model` when it is compiled.
void modelSupply(OpenModel& model, const val& files, const val& dims, bool lazily) {
  onnx::ReadOptions options{.customOps = &customOps()};
  if (lazily) options.lease = model.isOpen;
  for (const std::string& name : model.parsed.externalFiles) {
    options.externalData[name] = &model.files.emplace_back(files[model.files.size()]);
  }
  for (const val& dim : itemsOf(dims)) {
    options.dims[dim[0].as<std::string>()] = static_cast<int64_t>(dim[1].as<double>());
  }
  model.reading = onnx::startImporting(model.parsed, model.source, builtinOps(), options);
}

/// Null until the graph is whole.
std::unique_ptr<GraphHandle> modelRead(OpenModel& model, double milliseconds) {
  if (!workOn(*model.reading, milliseconds)) return nullptr;
  return std::make_unique<GraphHandle>(model.reading->finish());
}

}  // namespace

EMSCRIPTEN_BINDINGS(onnx) {
  emscripten::class_<OpenModel>("Model");
  expose<graphWrite>("graphWrite");
  expose<modelOpen>("modelOpen");
  expose<modelParse>("modelParse");
  expose<modelOutline>("modelOutline");
  expose<modelSupply>("modelSupply");
  expose<modelRead>("modelRead");
}

}  // namespace heddle::js
