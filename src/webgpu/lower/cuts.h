// The ways in which a node with large weights can be computed in parts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace heddle::webgpu {

/// An axis along which a node can be computed in parts that need nothing of each other.
struct Cut {
  struct Operand {
    size_t input;
    /// The axis has the same number of elements for each position of the cut. In a constant, it may
    /// have been flattened with the axes that follow it.
    size_t axis;
    /// The size of the axis, for an operand that is no constant.
    int64_t length;
  };

  /// Adds an operand, if the node has it. False if that cannot be cut along this axis.
  bool add(const Graph& graph, const Node& node, size_t input, size_t axis);

  /// The number of positions, such as columns or groups.
  int64_t size;
  size_t resultAxis;
  /// The attribute that holds `size`, if there is one.
  std::string_view attribute = {};
  /// The operands that have the axis. The others are read whole by each part.
  std::vector<Operand> operands = {};
};

/// The groups of a convolution that has several.
std::optional<Cut> groupCut(const Graph& graph, const Node& node);

/// The columns of a product or a table, or the filters of a convolution with one group.
std::optional<Cut> weightCut(const Graph& graph, const Node& node);

}  // namespace heddle::webgpu
