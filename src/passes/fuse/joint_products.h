// Makes one product of several that multiply the same value by constant weights, each a float32
// MatMul by a matrix, a MatMulNBits, or a DynamicQuantizeMatMul with a scale for each column. The
// joint weights are left for foldConstants.
#pragma once

#include <span>

#include "passes/core/rewriter.h"

namespace heddle {

using ProductNodes = std::span<const Node* const>;

/// Whether the nodes are such products, of one kind, and their weights together take at most so
/// many bytes as they are stored now.
bool canJoin(const Graph& graph, ProductNodes products, size_t maxBytes);

/// The order of the joint product's columns. Only products of one width can alternate.
enum class Columns : uint8_t { OneAfterAnother, Alternating };

/// For a node with the operator of the products.
struct JointProduct {
  Values operands;
  Attributes attributes;
};

JointProduct joinProducts(Rewriter& rewriter, ProductNodes products, Columns order);

}  // namespace heddle
