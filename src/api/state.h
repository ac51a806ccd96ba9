// What a session carries between runs: outputs that become the next run's inputs, such as an RNN's
// hidden state or a decoder's key/value cache.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/port.h"

namespace heddle {

class State {
 public:
  struct Link {
    Port input;
    Port output;
    /// For each axis of the input, whether the model appends to it.
    std::vector<bool> grows;
    /// Whether programs take and give it as api/cache_layout.h describes.
    bool lengthMajor = false;
    /// Whether a run may give a placeholder for it, and so leave it as that run found it.
    bool mayBeSkipped = false;
    /// As programs take it. Absent until a run or a reset gives one.
    std::optional<Datum> current;
    /// Whether `current` is instead as users see it: a reset cannot wait for a GPU to convert it.
    bool isInitial = false;

    /// A value as programs take it, and as users see it. The first fails if it does not fit.
    Datum held(Datum shown) const;
    Datum shown(const Datum& held) const;
  };

  /// `links` maps the names of the graph's inputs to those of its outputs.
  State(const Graph& graph, const std::vector<Port>& inputs, const std::vector<Port>& outputs,
        const std::map<std::string, std::string>& links);

  /// Holds the key/value caches so that they can grow in place. It comes before any run.
  void holdCachesInPlace(const Graph& graph);
  /// Has a graph, whose ports stand for these values, take and give the state as it is held.
  Graph adapt(Graph graph, std::span<const ValueId> inputs, std::span<const ValueId> outputs) const;
  /// The link that has such a graph give this output otherwise than users see it, or null.
  const Link* cacheFrom(ValueId output) const;

  const std::vector<Link>& links() const { return links_; }
  std::optional<size_t> linkInto(ValueId input) const;

  /// A feed as programs take it, for an input with this link or none. It may be a lent cache.
  Datum argumentFor(std::optional<size_t> link, const Datum& feed) const;

  /// What a link feeds to a program that has these feeds: its current value, or else zeros.
  Datum valueFor(size_t link, std::span<const Port> ports, std::span<const Datum> feeds) const;
  /// Exchanges a link's value for the next, which cannot fail.
  void advance(size_t link, Datum& next);

  /// Starts again from `initial`, and from zeros for the inputs that it leaves out.
  void reset(const NamedData& initial = {}) { restart(prepare(initial)); }
  /// The same in two parts, of which only the first can fail. It gives a datum for each link.
  std::vector<Datum> prepare(const NamedData& initial) const;
  void restart(std::vector<Datum> prepared);

 private:
  std::vector<Link> links_;
};

}  // namespace heddle
