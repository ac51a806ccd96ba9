#include "api/state.h"

#include <algorithm>

#include "api/cache_layout.h"
#include "base/error.h"
#include "passes/recognize/cache_appends.h"
#include "runtime/feeding.h"

namespace heddle {
namespace {

bool anyInputDim(const std::vector<Port>& inputs, const std::function<bool(const Dim&)>& test) {
  return std::ranges::any_of(inputs, [&](const Port& port) {
    return port.type.shape && std::ranges::any_of(*port.type.shape, test);
  });
}

/// Whether an axis of size `before` comes out of a run longer than it went in. An axis whose final
/// size inference could not relate to any input, as behind an If, is taken to.
bool isAppendedTo(const Dim& before, const Dim& after, const std::vector<Port>& inputs) {
  if (before.isConstant() || after.isConstant()) return false;
  if (after.asSymbol())
    return !anyInputDim(inputs, [&](const Dim& dim) { return dim.asNamed() == after; });
  // A cache may be padded to a total length that is given apart from it.
  if (after == maximum(before, after)) return true;
  // With every size equal, broadcasting and copying keep that size, and only appending exceeds it.
  constexpr int64_t kProbe = 1024;
  bool dependsOnBefore = false;
  after.forEachSymbol([&](SymbolId symbol) { dependsOnBefore |= before.asSymbol() == symbol; });
  return dependsOnBefore && after.evaluate([](SymbolId) { return kProbe; }) > kProbe;
}

std::vector<bool> growingAxes(const ValueType& input, const ValueType& output,
                              const std::vector<Port>& inputs) {
  std::vector<bool> grows(input.shape ? input.shape->size() : 0);
  if (!output.shape || output.shape->size() != grows.size()) return grows;
  for (size_t axis = 0; axis < grows.size(); ++axis) {
    grows[axis] =
        isAppendedTo((*input.shape)[axis].asNamed(), (*output.shape)[axis].asNamed(), inputs);
  }
  return grows;
}

/// Whether a file gives one name to a state's length and to the length that a run appends to it.
/// The name then says nothing about the state.
bool isNamedAfterItsGrowth(const Dim& before, const Dim& after) {
  const Dim growth = after - before;
  return growth != before && growth.asNamed() == before.asNamed();
}

/// The size that the feeds give to a free dimension, or to another of its name.
std::optional<int64_t> sizeInFeeds(const Dim& dim, std::span<const Port> ports,
                                   std::span<const Datum> feeds) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto& declared = ports[i].type.shape;
    const Shape& actual = feeds[i].tensor.shape();
    if (!declared || declared->size() != actual.size()) continue;
    const auto found = std::ranges::find(*declared, dim.asNamed(), &Dim::asNamed);
    if (found != declared->end()) return actual[static_cast<size_t>(found - declared->begin())];
  }
  return std::nullopt;
}

bool fits(const Datum& datum, const ValueType& type) {
  if (!isOfKindAndDtype(datum, type)) return false;
  if (!datum.isTensor() || !type.shape) return true;
  const auto sizeFits = [](const Dim& dim, int64_t size) {
    return !dim.isConstant() || dim.value() == size;
  };
  return std::ranges::equal(*type.shape, datum.tensor.shape(), sizeFits) ||
         (type.shape->empty() && datum.tensor.size() == 1);
}

const Port& linkedPort(const std::vector<Port>& ports, const std::string& name, const char* role) {
  const Port* port = findPort(ports, name);
  if (port == nullptr) {
    fail(ErrorCode::InvalidArgument, "the state names the ", role, " \"", name, "\", but the ",
         role, "s are ", ports);
  }
  return *port;
}

}  // namespace

Datum State::Link::held(Datum shown) const {
  if (!lengthMajor) return shown;
  // The executor would speak of it as it is held.
  if (!fits(shown, input.type)) failToFeed(input.name, input.type, shown);
  return toLengthMajor(shown.tensor);
}

Datum State::Link::shown(const Datum& held) const {
  return lengthMajor ? fromLengthMajor(held.tensor) : held;
}

State::State(const Graph& graph, const std::vector<Port>& inputs, const std::vector<Port>& outputs,
             const std::map<std::string, std::string>& links) {
  for (const auto& [inputName, outputName] : links) {
    const Port& input = linkedPort(inputs, inputName, "input");
    const Port& output = linkedPort(outputs, outputName, "output");
    if (input.type.dtype != output.type.dtype || input.type.sequence != output.type.sequence ||
        input.type.isMap() || output.type.isMap()) {
      fail(ErrorCode::ShapeMismatch, "the output ", output, " is ", output.type,
           ", so it cannot be the state of the input ", input, ", which is ", input.type);
    }
    links_.push_back({input, output, growingAxes(input.type, output.type, inputs)});
    links_.back().mayBeSkipped = skipsCache(graph, input.value, output.value);
  }
}

void State::holdCachesInPlace(const Graph& graph) {
  for (Link& link : links_) {
    const auto sharesOutput = [&](const Link& other) {
      return other.output.value == link.output.value;
    };
    const DType dtype = link.input.type.dtype;
    link.lengthMajor = (dtype == DType::Float32 || dtype == DType::Float16) &&
                       appendsToCache(graph, link.input.value, link.output.value) &&
                       std::ranges::count_if(links_, sharesOutput) == 1;
  }
}

Graph State::adapt(Graph graph, std::span<const ValueId> inputs,
                   std::span<const ValueId> outputs) const {
  const auto caches = [&](std::span<const ValueId> values, Port Link::* port) {
    std::vector<bool> marks;
    for (const ValueId value : values) {
      marks.push_back(std::ranges::any_of(links_, [&](const Link& link) {
        return link.lengthMajor && (link.*port).value == value;
      }));
    }
    return marks;
  };
  return withLengthMajorPorts(std::move(graph), caches(inputs, &Link::input),
                              caches(outputs, &Link::output));
}

const State::Link* State::cacheFrom(ValueId output) const {
  for (const Link& link : links_) {
    if (link.lengthMajor && link.output.value == output) return &link;
  }
  return nullptr;
}

std::optional<size_t> State::linkInto(ValueId input) const {
  for (size_t i = 0; i < links_.size(); ++i) {
    if (links_[i].input.value == input) return i;
  }
  return std::nullopt;
}

Datum State::argumentFor(std::optional<size_t> link, const Datum& feed) const {
  if (!feed.isLengthMajor) return link ? links_[*link].held(feed) : feed;
  const Tensor& cache = feed.tensor;
  if (link && links_[*link].lengthMajor) {
    const Shape shown{cache.dim(1), cache.dim(2), cache.dim(0), cache.dim(3)};
    if (fits(cache.reshaped(shown), links_[*link].input.type)) return cache;
  }
  return argumentFor(link, fromLengthMajor(cache));
}

void State::advance(size_t link, Datum& next) {
  std::optional<Datum>& current = links_[link].current;
  links_[link].isInitial = false;
  std::swap(current ? *current : current.emplace(), next);
}

Datum State::valueFor(size_t link, std::span<const Port> ports,
                      std::span<const Datum> feeds) const {
  const auto& [input, output, grows, lengthMajor, mayBeSkipped, current, isInitial] = links_[link];
  if (current) return isInitial ? links_[link].held(*current) : *current;
  if (input.type.optional) return {};
  if (input.type.sequence) return Datum::sequenceOf({});

  Shape shape;
  for (const Dim& dim : input.type.shape.value_or(Dims())) {
    auto size = dim.isConstant() ? dim.value() : sizeInFeeds(dim, ports, feeds);
    const auto& after = output.type.shape;
    if (grows[shape.size()] && isNamedAfterItsGrowth(dim, (*after)[shape.size()])) size = 0;
    // An input may leave a size free, such as that of a head, which its output shows to be fixed.
    if (!size && after && after->size() == grows.size() && (*after)[shape.size()].isConstant()) {
      size = (*after)[shape.size()].value();
    }
    if (!size && !grows[shape.size()]) break;
    shape.push_back(size.value_or(0));
  }
  if (!input.type.shape || shape.size() < input.type.shape->size()) {
    fail(ErrorCode::MissingInput, "the state ", input, " is ", input.type,
         ", and the feeds do not settle its size: feed it, or give it to reset()");
  }
  return links_[link].held(Tensor::zeros(input.type.dtype, std::move(shape)));
}

std::vector<Datum> State::prepare(const NamedData& initial) const {
  std::vector<Datum> prepared(links_.size());
  for (const auto& [name, datum] : initial) {
    const auto link = std::ranges::find_if(
        links_, [&](const Link& candidate) { return candidate.input.name == name; });
    if (link == links_.end()) fail(ErrorCode::InvalidArgument, "\"", name, "\" is no state input");
    if (!fits(datum, link->input.type)) {
      fail(ErrorCode::ShapeMismatch, "the state ", link->input, " must be ", link->input.type,
           datum.isTensor() ? text(", not ", datum.tensor) : "");
    }
    prepared[static_cast<size_t>(link - links_.begin())] = datum.owned();
  }
  return prepared;
}

void State::restart(std::vector<Datum> prepared) {
  for (size_t i = 0; i < links_.size(); ++i) {
    links_[i].current.reset();
    // An optional starts empty in any case.
    if (!prepared[i].isNone()) links_[i].current = std::move(prepared[i]);
    links_[i].isInitial = true;
  }
}

}  // namespace heddle
