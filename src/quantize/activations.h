// What calibration observes, and the quantising of the activations around convolutions.
#pragma once

#include <deque>
#include <vector>

#include "graph/graph.h"
#include "quantize/weights.h"

namespace heddle::quantizing {

/// The values that one uint8 activation can hold.
struct ByteGrid {
  float scale;
  int zeroPoint;
};

/// Counts values by their sign, exponent and first four binary digits, which needs no range ahead.
class Histogram {
 public:
  void add(const Tensor& values);
  bool isEmpty() const { return counts_.empty(); }
  /// The grid with the least squared error, which may clip the rarest values.
  ByteGrid bestGrid() const;

 private:
  double bestBound(bool isNegative, double otherBound) const;

  std::vector<double> counts_;
};

/// One for each activation that is to be bytes, in the order in which passes meet them.
using Histograms = std::deque<Histogram>;

/// A graph that computes the same and, whenever it runs, adds to the moments of the factors that
/// are to be integers. Such a run fails if an activation is not finite.
Graph observeProducts(Graph graph, Weights& weights);

/// The same for the activations around convolutions, which fill `histograms`.
Graph observeConvolutions(Graph graph, Weights& weights, Histograms& histograms);

/// Puts a QuantizeLinear and a DequantizeLinear at each of those that a run has reached. It takes
/// the graph that observeConvolutions was given.
Graph quantizeConvolutions(Graph graph, Weights& weights, const Histograms& histograms);

}  // namespace heddle::quantizing
