// Runs a graph by the names of its values, and carries state from one run to the next.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "api/state.h"
#include "base/job.h"
#include "graph/graph.h"
#include "runtime/executor.h"

namespace heddle {

namespace webgpu {
class Device;
}

enum class Precision : uint8_t {
  Exact,
  /// The CPU may round the activations of a product by weights of 4 or 8 bits to 8 bits. A GPU may
  /// round what a float16 model passes from step to step to float16.
  Fast,
};

struct SessionOptions {
  /// If false, the nodes run as they were written.
  bool optimize = true;
  Precision precision = Precision::Exact;
  /// The inputs that an output of the previous run feeds: {input, output}.
  std::map<std::string, std::string> state;
  /// Null for the CPU. A run on a GPU has to be made in parts, as webgpu/device/device.h describes.
  std::shared_ptr<webgpu::Device> gpu;
  /// If true, the session keeps no state, and the caller feeds it to each run. A cache that is kept
  /// on the device then comes out as api/cache_layout.h describes, marked Datum::isLengthMajor. Any
  /// session can be fed such a cache, and this one grows it in place.
  bool lendsState = false;
};

/// One step of a compiled graph, with the name of the node that it came from.
struct TimedStep {
  std::string name;
  std::string op;
  /// For all the times that it ran. The steps inside it are listed on their own, and left out here.
  double milliseconds = 0;
  /// Whether this is a GPU's session, and the CPU computed no part of the step.
  bool onGpu = false;
};

class Session {
 public:
  /// Shares the graph, so that any named value can be fed or fetched. Each set of feeds and outputs
  /// is compiled when it is first used.
  explicit Session(GraphRef graph, const SessionOptions& options = {});

  /// Consumes the graph and keeps only its packed weights. It serves the declared inputs and
  /// outputs.
  static Session packed(Graph graph, const SessionOptions& options = {});

  /// Those two as jobs, for a caller that must not block.
  static JobPtr<Session> startSharing(GraphRef graph, const SessionOptions& options = {});
  static JobPtr<Session> startPacking(Graph graph, const SessionOptions& options = {});

  Session(Session&&) = default;
  Session& operator=(Session&&) = default;

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  /// The declared outputs, less those that become state.
  std::vector<std::string> defaultOutputs() const;

  /// A whole run, for the default outputs or for those named.
  NamedData run(const NamedData& feeds);
  NamedData run(const NamedData& feeds, const std::vector<std::string>& outputs);

  // Runs that are only looked at: they make no assignments, and leave the state as it was.

  /// Every value that the feeds determine, as the nodes were written, and then the outputs.
  std::vector<std::pair<std::string, Datum>> inspect(const NamedData& feeds) const;
  /// Times each step of the usual run, which it selects. The steps inside an If, a Loop or a
  /// deferred node follow that node's own step.
  std::vector<TimedStep> profile(const NamedData& feeds);

  // A run in parts, for a caller that must not block, or not pay for names at each run.

  /// Sets what later runs are fed and what they return. If it fails, the last choice stands.
  void select(const std::vector<std::string>& feeds, const std::vector<std::string>& outputs);
  /// Lets a selected output, by its position, stay on whatever device computes it.
  void keepOnDevice(size_t output) { route_.kept.at(output) = true; }
  /// Begins a run, with one datum for each selected feed. What they borrow must outlast the run.
  void start(std::span<const Datum> feeds);
  /// select() and start() together.
  void start(const NamedData& feeds, const std::vector<std::string>& outputs);
  Status resume(TimeSlice& slice);
  /// Replaces `outputs` by the selected outputs of a run that is Done, as Executor::collect does.
  void collect(std::vector<Datum>& outputs);
  /// Ends a run that was collected, and advances the state and the variables. This cannot fail.
  void commit();
  /// Ends a run wherever it is, and leaves the state as it was.
  void abandon();

  State& state() { return state_; }

  /// A session that shares this one's weights and starts from its present state.
  Session fork() const;

 private:
  friend class Profiler;
  friend class SessionMaker;

  /// A plan for one set of inputs and outputs, with the memory that it runs in.
  struct Program {
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    Executor executor;
  };

  /// Where one input of a program comes from. An optional that is neither fed nor state is empty.
  struct Source {
    std::optional<size_t> feed;
    std::optional<size_t> state;
  };

  /// How the selected feeds and outputs map onto a program. Positions count its outputs.
  struct Route {
    std::shared_ptr<Program> program;
    std::vector<Port> feeds;
    std::vector<Source> sources;
    std::vector<size_t> outputPositions;
    std::vector<bool> kept;
    std::vector<size_t> statePositions;

    // These hold elements only while a run starts or ends. They are kept for their shapes' memory.
    std::vector<Datum> arguments;
    std::vector<Datum> results;
    std::vector<Datum> nextState;
  };

  Session(const Graph& graph, const SessionOptions& options);
  Session(const Session&) = default;

  Port portNamed(const std::string& name, const std::vector<Port>& declared,
                 std::string_view role) const;
  std::shared_ptr<Program> programFor(const std::vector<Port>& feeds, std::vector<Port> outputs);
  /// Sorts a program's ports, so that the order of the caller's names compiles nothing anew.
  static void putInOrder(std::vector<ValueId>& inputs, std::vector<Port>& outputs);
  /// The part of the shared graph that such a program is compiled from.
  Graph graphFor(const std::vector<ValueId>& inputs, const std::vector<Port>& outputs) const;
  void expectFed(std::span<const ValueId> needed, std::span<const ValueId> available) const;
  Executor& executor() const;
  /// The links whose values this session keeps from run to run.
  std::span<const State::Link> carriedLinks() const;

  /// Null in a packed session, whose one program serves every run.
  GraphRef graph_;
  std::shared_ptr<webgpu::Device> gpu_;
  Target target_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  State state_;
  bool lendsState_;
  /// The most recently used first.
  std::vector<std::shared_ptr<Program>> programs_;
  Route route_;
};

}  // namespace heddle
