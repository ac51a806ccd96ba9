// Low-rank adapters (LoRA): two small trainable matrices beside each product by a fixed one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace heddle {

/// Has each product that quantises its activations as it runs read them as floats instead, so that
/// gradients pass through it. The weights stay integers.
Graph withFloatActivations(const Graph& graph);

/// A node that multiplies by a constant matrix, which may be transposed, cast or quantised.
struct WeightProduct {
  const Node* node;
  /// The constant that holds the matrix's elements.
  ValueId weight;
  int64_t inputs;
  int64_t outputs;
  /// Whether the result is an output of the graph, but for a bias, an activation or a reshape.
  bool isHead;
};

/// In the graph's order. The bodies of branches and loops are not searched.
std::vector<WeightProduct> findWeightProducts(const Graph& graph);

/// Adds `x · downᵀ · upᵀ` to a product of `x`.
struct Adapter {
  /// The product's result.
  ValueId product;
  /// [rank, inputs] and [outputs, rank].
  VariableRef down;
  VariableRef up;
};

/// The graph with the adapters, each multiplied by `scale`.
Graph addAdapters(const Graph& graph, std::span<const Adapter> adapters, double scale);

}  // namespace heddle
