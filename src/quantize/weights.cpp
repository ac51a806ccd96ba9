#include "quantize/weights.h"

#include <algorithm>
#include <cstring>

#include "graph/print.h"
#include "passes/core/rewriter.h"
#include "passes/freeze/freeze.h"
#include "passes/layout/permutation.h"

namespace heddle::quantizing {
namespace {

/// Smaller constants add little to a file, and are often no weights but settings.
constexpr size_t kFewestElements = 256;

/// How a node reads the operand that may be a weight.
struct Reading {
  Role role = kOtherRole;
  size_t operand = 0;
  /// That operand, or the one of the Transpose that gives it.
  ValueId source = kNoValue;
  bool isDepthFirst = false;
};

bool swapsAxesOfMatrix(const Graph& graph, const Node* node) {
  return node != nullptr && node->is("Transpose") && node->resolution != Resolution::Deferred &&
         graph.value(node->input(0)).constant.rank() == 2 && permutationOf(*node, 2)[0] == 1;
}

Reading readingBy(const Graph& graph, const Node& node) {
  if (node.is("Conv")) return {kFilters, 1, node.input(1)};
  Reading reading;
  if (node.is("MatMul") || node.is("Gemm")) {
    reading = {kFactor, 1, node.input(1), node.attributes.integerOr("transB", 0) == 0};
  } else if (node.is("Gather") && node.attributes.integer("axis") == 0) {
    reading = {kTable, 0, node.input(0)};
  } else {
    return {};
  }
  if (const Node* producer = graph.producer(reading.source); swapsAxesOfMatrix(graph, producer)) {
    reading.source = producer->input(0);
    reading.isDepthFirst = !reading.isDepthFirst;
  }
  return graph.value(reading.source).constant.rank() == 2 ? reading : Reading();
}

bool isTransposeOf(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.rank() != 2 || b.shape() != Shape{a.dim(1), a.dim(0)})
    return false;
  const size_t width = widthOf(a.dtype());
  const auto rows = static_cast<size_t>(a.dim(0));
  const size_t rowBytes = a.bytes() / rows;
  const std::byte* element = b.data();
  for (const std::byte* column = a.data(); column < a.data() + rowBytes; column += width) {
    for (size_t row = 0; row < rows; ++row, element += width) {
      if (std::memcmp(column + row * rowBytes, element, width) != 0) return false;
    }
  }
  return true;
}

}  // namespace

void Weights::name(const Graph& graph) {
  forEachGraph(graph, [&](const Graph& part) {
    const std::vector<std::string> labels = valueLabels(part);
    for (ValueId id = 0; id < labels.size(); ++id) {
      const ValueInfo& value = part.value(id);
      const Tensor& tensor = value.variable ? value.variable->value() : value.constant;
      if ((tensor.dtype() == DType::Float32 || tensor.dtype() == DType::Float16) &&
          tensor.rank() >= 2 && tensor.size() >= kFewestElements && find(tensor) == nullptr) {
        Weight& weight = weights_.emplace_back();
        weight.name = labels[id];
        weight.values = tensor;
      }
    }
  });
}

Weight* Weights::find(const Graph& graph, ValueId id) {
  return id != kNoValue && graph.value(id).isConstant() ? find(graph.value(id).constant) : nullptr;
}

Weight* Weights::find(const Tensor& tensor) {
  for (Weight& weight : weights_) {
    if (weight.values.data() == tensor.data() && weight.values.shape() == tensor.shape())
      return &weight;
  }
  return nullptr;
}

void Weights::survey(const Graph& graph) {
  const std::vector<bool> reachesFactor =
      valuesThatReach(graph, [&](const Graph&, const Node& node) {
        const Reading reading = readingBy(graph, node);
        return reading.role == kFactor && find(graph, reading.source) != nullptr;
      });
  const auto weightBehind = [&](ValueId id) {
    const Node* producer = id != kNoValue ? graph.producer(id) : nullptr;
    return find(graph, swapsAxesOfMatrix(graph, producer) ? producer->input(0) : id);
  };
  for (const Node& node : graph.nodes()) {
    if (swapsAxesOfMatrix(graph, &node)) continue;
    const Reading reading = readingBy(graph, node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Weight* weight = weightBehind(node.inputs[i]);
      // A body is surveyed by itself, with the constants that it captures inside it.
      if (weight == nullptr || (hasSubgraph(node) && graph.value(node.inputs[i]).isConstant()))
        continue;
      const bool isFirstReader = weight->roles == 0;
      if (isFirstReader) weight->isDepthFirst = reading.isDepthFirst;
      const bool fits = i == reading.operand && weight->isDepthFirst == reading.isDepthFirst;
      weight->roles |= fits ? reading.role : kOtherRole;
      weight->isHead |= reading.role == kFactor && !reachesFactor[node.output()];
      if (isFirstReader && weight->roles == kFactor && !weight->isHead) {
        weight->elementsBefore = innerElements_;
        innerElements_ += weight->values.size();
      }
      weight->consumers.push_back(node.name);
    }
  }
  for (const GraphOutput& output : graph.outputs()) {
    if (Weight* weight = weightBehind(output.value)) weight->skipped = "it is an output";
  }
}

void Weights::dropUnread() {
  std::deque<Weight> read;
  for (Weight& weight : weights_) {
    if (weight.roles != 0) read.push_back(std::move(weight));
  }
  weights_.swap(read);
}

void Weights::findTwins() {
  for (Weight& weight : weights_) {
    for (Weight& earlier : weights_) {
      if (&earlier == &weight || weight.skipped != nullptr) break;
      if (earlier.skipped != nullptr || earlier.twin != nullptr ||
          earlier.isDepthFirst == weight.isDepthFirst ||
          !isTransposeOf(earlier.values, weight.values)) {
        continue;
      }
      weight.twin = &earlier;
      earlier.roles |= weight.roles;
      earlier.isHead |= weight.isHead;
      break;
    }
  }
}

Use Weights::integerUseBy(const Graph& graph, const Node& node) {
  const Reading reading = readingBy(graph, node);
  Weight* weight = find(graph, reading.source);
  if (weight != nullptr && weight->twin != nullptr) weight = weight->twin;
  if (weight == nullptr || weight->form < Form::Channels) return {};
  return {weight, reading.role};
}

std::vector<bool> valuesThatReach(const Graph& graph, NodeTest test) {
  std::vector<bool> reaches(graph.values().size());
  for (auto id = static_cast<NodeId>(graph.nodes().size()); id-- > 0;) {
    const Node& node = graph.node(id);
    const auto isMarked = [&](ValueId output) -> bool { return reaches[output]; };
    if (std::ranges::none_of(node.outputs, isMarked) && !test(graph, node)) continue;
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) reaches[input] = true;
    }
  }
  return reaches;
}

}  // namespace heddle::quantizing
