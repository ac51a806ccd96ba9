// What the runtime needs from a device.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "passes/core/near_miss.h"
#include "runtime/kernel.h"

namespace heddle {

class Backend;
class ConstantEvaluator;
struct Plan;

/// Packed weights that are still in use, by the constant that they came from, so that several
/// plans of one graph hold them once.
class WeightCache {
 public:
  Tensor get(const Tensor& source, std::string_view layout, const std::function<Tensor()>& pack);

 private:
  struct Entry {
    std::weak_ptr<Storage> source;
    std::weak_ptr<Storage> packed;
    DType dtype = DType::Undefined;
    Shape shape;
  };
  std::map<std::string, Entry> entries_;
};

/// Parts of a compilation's work, to be done in order; see KernelRequest::postpone.
using PostponedWork = std::vector<std::function<void()>>;

/// What a graph is compiled for. Subgraphs are compiled for the same.
struct Target {
  std::shared_ptr<const Backend> backend;
  /// If false, the nodes run as they were written: expanded and laid out, never folded or fused.
  bool optimize = true;
  std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>();
  /// That of the compilation under way, whose limits its subgraphs share.
  std::weak_ptr<ConstantEvaluator> evaluator;
  /// For a device, that of the compilation under way. A subgraph is compiled without a pause, so it
  /// leaves its uploads to the graph around it.
  std::weak_ptr<PostponedWork> postponed;
  /// If the caller holds a report here, compiling adds the fusions that it nearly made, those in
  /// the bodies of If and Loop included.
  std::weak_ptr<NearMisses> nearMisses;
};

/// A branch of an If or the body of a Loop, once it is compiled.
struct CompiledBody {
  /// The attribute that held its graph.
  std::string_view name;
  /// The kernel owns it.
  const Plan* plan;
};

/// A node for which a kernel is wanted.
class KernelRequest {
 public:
  KernelRequest(const Graph& owner, const Node& wanted, const Target& compiledFor)
      : graph(owner), node(wanted), attributes(wanted.attributes), target(compiledFor) {}

  bool has(size_t input) const { return node.input(input) != kNoValue; }
  const ValueInfo& input(size_t index = 0) const { return graph.value(node.inputs[index]); }
  const ValueInfo& output(size_t index = 0) const { return graph.value(node.outputs[index]); }
  DType dtype(size_t index = 0) const { return input(index).type.dtype; }

  /// The operand's elements if it is present and a constant, else null.
  const Tensor* constant(size_t index) const;

  /// Rearranges a constant operand for the kernel, which from then on sees only that operand's
  /// shape. `layout` names the arrangement, with every parameter that it depends on.
  Tensor pack(size_t index, std::string_view layout,
              const std::function<Tensor(const Tensor&)>& packer);

  /// Leaves a part of a packer's work to be done after the kernel is created, so that
  /// compiling can pause within a large weight. The part has to hold the tensors that it uses.
  void postpone(std::function<void()> part) { postponed_.push_back(std::move(part)); }
  PostponedWork takePostponed() { return std::move(postponed_); }

  /// Declares that the kernel has taken what it needs from a constant operand.
  void absorb(size_t index) { absorbed_.push_back(index); }
  bool isAbsorbed(size_t index) const;

  const Graph& graph;
  const Node& node;
  const Attributes& attributes;
  const Target& target;
  /// A kernel lists the subgraphs that it compiles here, so that a plan can be printed.
  std::vector<CompiledBody> bodies;

 private:
  std::vector<size_t> absorbed_;
  PostponedWork postponed_;
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Whether there is a kernel for the node, or lower() will make it one that has. If not, the node
  /// is expanded.
  virtual bool supports(const Graph& graph, const Node& node) const = 0;

  /// Rewrites a graph of supported nodes into the backend's own: layouts and, if `optimize`,
  /// fusions. Arithmetic on constants that it adds is folded afterwards.
  virtual Graph lower(Graph graph, bool optimize, NearMisses* report) const = 0;

  /// Whether kernels may round their activations to gain speed, as Precision::Fast describes.
  virtual bool roundsActivations() const { return false; }

  /// For a device, the backend that folds constants and runs what the device cannot. Null if this
  /// is that one.
  virtual std::shared_ptr<const Backend> host() const { return nullptr; }

  /// The last rewrite before kernels are created, in which a device chooses its nodes.
  virtual Graph partition(Graph graph, bool /*optimize*/) const { return graph; }

  /// Fails with `unsupported` if there is none.
  virtual KernelFactory createKernel(KernelRequest& request) const = 0;
};

/// A backend's kernels, by the name of their operator.
class KernelTable {
 public:
  using Create = std::function<KernelFactory(KernelRequest&)>;
  using Accepts = bool (*)(const Graph&, const Node&);

  /// `accepts` limits the kernel to some nodes; the others are expanded, or go to a later entry.
  void add(std::string_view op, Create create, Accepts accepts = nullptr);

  /// Null if no entry accepts the node.
  const Create* find(const Graph& graph, const Node& node) const;

 private:
  struct Entry {
    Create create;
    Accepts accepts;
  };
  std::multimap<std::string, Entry, std::less<>> entries_;
};

}  // namespace heddle
