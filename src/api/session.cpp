#include "api/session.h"

#include <algorithm>

#include "base/error.h"
#include "base/finally.h"
#include "cpu/backend.h"
#include "graph/print.h"
#include "passes/recognize/cache_appends.h"
#include "webgpu/backend.h"

namespace heddle {
namespace {

/// Each program holds working memory, so a caller who keeps asking for other values must not make
/// them pile up.
constexpr size_t kMaxPrograms = 8;

std::optional<size_t> positionOf(std::span<const ValueId> values, ValueId value) {
  const auto found = std::ranges::find(values, value);
  if (found == values.end()) return std::nullopt;
  return found - values.begin();
}

/// A declared name such as "total_length" hides the sum which shows that an axis is appended to.
std::vector<Port> withInferredShapes(const Graph& graph, std::vector<Port> outputs) {
  for (Port& output : outputs) {
    if (graph.value(output.value).type.shape) output.type = graph.value(output.value).type;
  }
  return outputs;
}

/// A value by its name, or by what a graph's listing calls it.
ValueId findByLabel(const Graph& graph, const std::string& name) {
  if (const ValueId named = graph.find(name); named != kNoValue) return named;
  const std::vector<std::string> labels = valueLabels(graph);
  const auto found = std::ranges::find(labels, name);
  return found == labels.end() ? kNoValue : static_cast<ValueId>(found - labels.begin());
}

/// A variable then stays on the GPU until it is written, so that it is uploaded once.
void moveVariablesTo(webgpu::Device& gpu, const Plan& plan) {
  for (const PlanValue& value : plan.values) {
    Variable* variable = value.variable.get();
    if (variable == nullptr || gpu.bufferOf(variable->value()) != nullptr) continue;
    if (!variable->fetch()) continue;
    variable->commit(gpu.upload(variable->value(), webgpu::Device::Keep::WithHostCopy),
                     variable->writes());
  }
}

}  // namespace

Session::Session(const Graph& graph, const SessionOptions& options)
    : gpu_(options.gpu),
      target_{gpu_ ? webgpuBackend(gpu_, options.precision == Precision::Fast)
                   : cpuBackend(options.precision == Precision::Fast),
              options.optimize},
      inputs_(inputPorts(graph)),
      outputs_(outputPorts(graph)),
      state_(graph, inputs_, withInferredShapes(graph, outputs_), options.state),
      lendsState_(options.lendsState) {
  if (options.optimize) state_.holdCachesInPlace(graph);
}

std::span<const State::Link> Session::carriedLinks() const {
  return std::span(state_.links()).first(lendsState_ ? 0 : state_.links().size());
}

std::vector<std::string> Session::defaultOutputs() const {
  std::vector<std::string> names;
  for (const Port& output : outputs_) {
    const auto carries = [&](const State::Link& link) { return link.output.name == output.name; };
    if (std::ranges::none_of(carriedLinks(), carries)) names.push_back(output.name);
  }
  return names;
}

NamedData Session::run(const NamedData& feeds) { return run(feeds, defaultOutputs()); }

NamedData Session::run(const NamedData& feeds, const std::vector<std::string>& outputs) {
  const Finally end([this] { abandon(); });
  start(feeds, outputs);
  TimeSlice endless;
  if (resume(endless) != Status::Done) failToWait();

  std::vector<Datum> results;
  collect(results);
  NamedData named;
  for (size_t i = 0; i < results.size(); ++i) named[outputs[i]] = std::move(results[i]);
  commit();
  return named;
}

void Session::start(const NamedData& feeds, const std::vector<std::string>& outputs) {
  std::vector<std::string> names;
  std::vector<Datum> data;
  for (const auto& [name, datum] : feeds) {
    names.push_back(name);
    data.push_back(datum);
  }
  select(names, outputs);
  start(data);
}

Port Session::portNamed(const std::string& name, const std::vector<Port>& declared,
                        std::string_view role) const {
  if (const Port* port = findPort(declared, name)) return *port;
  const ValueId value = graph_ && !name.empty() ? findByLabel(*graph_, name) : kNoValue;
  if (value == kNoValue) {
    fail(ErrorCode::InvalidArgument, "there is no ", role, " \"", name, "\"; the ", role, "s are ",
         declared);
  }
  return {name, value, graph_->value(value).type};
}

void Session::select(const std::vector<std::string>& feeds,
                     const std::vector<std::string>& outputs) {
  Route route;
  std::vector<ValueId> fed;
  for (const std::string& name : feeds) {
    const Port& port = route.feeds.emplace_back(portNamed(name, inputs_, "input"));
    if (const auto earlier = positionOf(fed, port.value)) {
      fail(ErrorCode::InvalidArgument, "the feeds ", route.feeds[*earlier], " and ", port,
           " name the same value");
    }
    fed.push_back(port.value);
  }

  std::vector<Port> wanted;
  for (const std::string& name : outputs) wanted.push_back(portNamed(name, outputs_, "output"));
  for (const State::Link& link : carriedLinks()) wanted.push_back(link.output);
  route.program = programFor(route.feeds, wanted);

  for (const ValueId input : route.program->inputs) {
    route.sources.push_back({positionOf(fed, input), state_.linkInto(input)});
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    auto& positions = i < outputs.size() ? route.outputPositions : route.statePositions;
    positions.push_back(*positionOf(route.program->outputs, wanted[i].value));
  }
  route.kept.resize(outputs.size());
  route.arguments.resize(route.sources.size());
  route.nextState.resize(route.statePositions.size());
  abandon();
  route_ = std::move(route);
}

std::shared_ptr<Session::Program> Session::programFor(const std::vector<Port>& feeds,
                                                      std::vector<Port> outputs) {
  std::vector<ValueId> inputs = valuesOf(feeds);
  for (const Port& input : inputs_) {
    if (input.type.optional) inputs.push_back(input.value);
  }
  for (const State::Link& link : carriedLinks()) inputs.push_back(link.input.value);
  if (!graph_) {
    expectFed(programs_.front()->inputs, inputs);
    return programs_.front();
  }

  putInOrder(inputs, outputs);
  const std::vector<ValueId> results = valuesOf(outputs);
  auto found = std::ranges::find_if(programs_, [&](const auto& program) {
    return program->inputs == inputs && program->outputs == results;
  });
  if (found == programs_.end()) {
    Executor executor(compile(graphFor(inputs, outputs), target_));
    auto program = std::make_shared<Program>(std::move(inputs), results, executor);
    if (programs_.size() == kMaxPrograms) programs_.pop_back();
    found = programs_.insert(programs_.end(), std::move(program));
  }
  std::rotate(programs_.begin(), found, found + 1);
  return programs_.front();
}

void Session::putInOrder(std::vector<ValueId>& inputs, std::vector<Port>& outputs) {
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  std::map<ValueId, Port> distinct;
  for (Port& output : outputs) distinct.try_emplace(output.value, std::move(output));
  outputs.clear();
  for (auto& [value, output] : distinct) outputs.push_back(std::move(output));
}

Graph Session::graphFor(const std::vector<ValueId>& inputs,
                        const std::vector<Port>& outputs) const {
  std::vector<GraphOutput> named;
  for (const Port& output : outputs) named.push_back({output.name, output.value});
  expectFed(graph_->inputsNeededFor(named, inputs), inputs);
  return state_.adapt(graph_->extract(inputs, std::move(named)), inputs, valuesOf(outputs));
}

void Session::expectFed(std::span<const ValueId> needed, std::span<const ValueId> available) const {
  std::string missing;
  for (const Port& input : inputs_) {
    if (!positionOf(needed, input.value) || positionOf(available, input.value)) continue;
    missing += text(missing.empty() ? "" : ", nor for ", input, ", which must be ", input.type);
  }
  if (!missing.empty()) fail(ErrorCode::MissingInput, "there is no feed for the input ", missing);
}

Executor& Session::executor() const {
  if (!route_.program) fail(ErrorCode::InvalidArgument, "no feeds and outputs have been selected");
  return route_.program->executor;
}

void Session::start(std::span<const Datum> feeds) {
  if (feeds.size() != route_.feeds.size()) {
    fail(ErrorCode::InvalidArgument, feeds.size(), " feeds were given for ", route_.feeds);
  }
  const Finally release([this] { releaseElements(route_.arguments); });
  for (size_t i = 0; i < route_.sources.size(); ++i) {
    const auto& [feed, state] = route_.sources[i];
    const State::Link* link = state && !lendsState_ ? &state_.links()[*state] : nullptr;
    Datum& argument = route_.arguments[i];
    if (feed) {
      argument = feeds[*feed];
      if (state || argument.isLengthMajor) argument = state_.argumentFor(state, argument);
    } else if (link != nullptr && link->current && !link->isInitial) {
      argument = *link->current;
    } else if (link != nullptr) {
      argument = state_.valueFor(*state, route_.feeds, feeds);
    }
    if (link != nullptr && link->mayBeSkipped) route_.nextState[*state] = argument.owned();
  }
  if (gpu_) moveVariablesTo(*gpu_, executor().plan());
  executor().start(route_.arguments);
}

Status Session::resume(TimeSlice& slice) {
  const Status status = executor().resume(slice);
  if (status != Status::Done) return status;
  // Until the GPU has finished, the run may still fail.
  bool ready = !gpu_ || !gpu_->isBusy();
  for (size_t i = 0; i < route_.kept.size(); ++i) {
    const size_t position = route_.outputPositions[i];
    // It is the host that gives a cache the layout in which users see it.
    if (!route_.kept[i] || state_.cacheFrom(route_.program->outputs[position]) != nullptr)
      ready &= executor().fetchOutput(position);
  }
  return ready ? Status::Done : Status::Waiting;
}

void Session::collect(std::vector<Datum>& outputs) {
  std::vector<Datum>& results = route_.results;
  const Finally release([&] { releaseElements(results); });
  executor().collect(results);
  outputs.resize(route_.outputPositions.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const size_t position = route_.outputPositions[i];
    outputs[i] = results[position];
    const State::Link* cache = state_.cacheFrom(route_.program->outputs[position]);
    outputs[i].isLengthMajor = cache != nullptr && lendsState_ && route_.kept[i];
    if (cache != nullptr && !outputs[i].isLengthMajor) outputs[i] = cache->shown(outputs[i]);
  }
  for (size_t link = 0; link < route_.nextState.size(); ++link) {
    const Datum& next = results[route_.statePositions[link]];
    if (!state_.links()[link].mayBeSkipped || !isPlaceholderCache(next.tensor))
      route_.nextState[link] = next;
  }
}

void Session::commit() {
  executor().commit();
  for (size_t link = 0; link < route_.nextState.size(); ++link)
    state_.advance(link, route_.nextState[link]);
  releaseElements(route_.nextState);
}

void Session::abandon() {
  if (route_.program) route_.program->executor.abandon();
  releaseElements(route_.nextState);
}

Session Session::fork() const {
  // No run changes a tensor that it has returned, so the two can share the state's elements.
  Session copy(*this);
  copy.route_ = {};
  for (auto& program : copy.programs_) program = std::make_shared<Program>(*program);
  return copy;
}

}  // namespace heddle
