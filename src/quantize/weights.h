// A model's weights: which there are, how its nodes read them, and the form that each is given.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "cpu/matmul/packing.h"
#include "graph/graph.h"
#include "passes/passes.h"
#include "quantize/moments.h"

namespace heddle::quantizing {

/// How a node reads a weight.
enum Role : uint8_t {
  /// As the right factor of a MatMul or a Gemm.
  kFactor = 1,
  /// As a table of embeddings, whose rows a Gather picks.
  kTable = 2,
  /// As the filters of a Conv.
  kFilters = 4,
  kOtherRole = 8,
};

enum class Form : uint8_t {
  Original,
  Float16,
  /// Int8, with a scale for each output channel.
  Channels,
  /// Integers of 4 or 8 bits with a scale for each block, as MatMulNBits takes them.
  Blocks,
};

/// A weight in its new form.
struct Encoded {
  Tensor elements;
  Tensor scales;
  Tensor zeroPoints;
  /// For a factor in Channels: the sum of each channel's weights, and if it was calibrated, what
  /// each activation has to be multiplied by first.
  Tensor sums;
  Tensor smoothing;
};

/// A float32 or float16 constant of two or more dimensions, which is large enough to matter.
struct Weight {
  /// A factor, a table or filters are a matrix of `depth` weights for each of some `channels`. Each
  /// row of a table is a channel.
  size_t channels() const { return static_cast<size_t>(values.shape()[isDepthFirst ? 1 : 0]); }
  size_t depth() const { return values.size() / channels(); }
  /// That matrix, with the depth first, in elements that are laid out as `values` is.
  cpu::MatrixView matrixIn(const Tensor& floats) const {
    return {floats.data<float>(), isDepthFirst ? channels() : 1, isDepthFirst ? 1 : depth()};
  }

  std::string name;
  Tensor values;
  /// The names of the nodes that read it, or read its Transpose.
  std::vector<std::string> consumers;
  uint8_t roles = 0;
  bool isDepthFirst = false;
  /// Whether it is a factor that no other follows, such as a classifier's or a vocabulary's.
  bool isHead = false;
  /// For any other factor, the elements of those that are read before it.
  size_t elementsBefore = 0;

  /// Why it stays as it is, or null.
  const char* skipped = nullptr;
  /// An earlier weight whose transpose this is. Only that one is stored.
  Weight* twin = nullptr;
  Form form = Form::Original;
  int bits = 8;
  size_t blockSize = 0;
  /// Whether a product by its blocks may round the activations to 8 bits.
  bool roundsActivations = false;
  /// Factors that multiply the same activations share these.
  std::shared_ptr<Moments> moments;
  Encoded encoded;
};

/// A node's use of a weight as a factor, a table or filters.
struct Use {
  explicit operator bool() const { return weight != nullptr; }

  /// Of two twins, the one that is stored.
  Weight* weight = nullptr;
  Role role = kOtherRole;
};

class Weights {
 public:
  /// Notes the weights of a graph and its bodies under their names, which passes may drop later.
  void name(const Graph& graph);
  /// Notes how the nodes of one graph, without its bodies, read weights.
  void survey(const Graph& graph);
  /// Drops the weights that no surveyed node reads.
  void dropUnread();

  /// Makes twins of matrices of which one is the other's transpose, unless either is skipped.
  void findTwins();

  std::deque<Weight>& all() { return weights_; }
  /// The elements of all factors but the heads.
  size_t innerElements() const { return innerElements_; }
  /// The weight that a value is, or null.
  Weight* find(const Graph& graph, ValueId id);
  Weight* find(const Tensor& tensor);
  /// Nothing unless that weight is to be integers.
  Use integerUseBy(const Graph& graph, const Node& node);

 private:
  std::deque<Weight> weights_;
  size_t innerElements_ = 0;
};

/// For each value, whether a node that `test` picks depends on it.
std::vector<bool> valuesThatReach(const Graph& graph, NodeTest test);

}  // namespace heddle::quantizing
