// The device-independent passes. Each consumes a graph and returns one that computes the same.
#pragma once

#include <functional>
#include <vector>

#include "base/function_ref.h"
#include "base/job.h"
#include "graph/graph.h"
#include "passes/core/near_miss.h"

namespace heddle {

using Pass = FunctionRef<Graph(Graph)>;
using NodeTest = FunctionRef<bool(const Graph&, const Node&)>;

/// Applies a pass to a graph, and to the bodies of its control-flow nodes at every depth.
Graph applyEverywhere(Graph graph, Pass pass);

/// Drops Dropout, has batch norm use its running statistics, and makes variables constants. Adds
/// the number of nodes that it changed to `removed`.
Graph removeTrainingOps(Graph graph, size_t& removed);

/// Runs a graph that has no inputs, or gives nothing if that is to be left to the run.
using Evaluator = std::function<std::vector<Datum>(Graph)>;

/// Evaluates the nodes whose operands are all constants, and inlines an If whose condition is one.
/// Leaves what is impure, what dequantises, what fails, and what would be much larger than its
/// operands. `selects`, if given, limits it to some nodes.
Graph foldConstants(Graph graph, const Evaluator& evaluate,
                    const std::function<bool(const Node&)>& selects = nullptr);

/// Which results of folding are left as lazy tensors; see fold_lazily.h.
struct Laziness {
  /// Computes their parts later, and must always give results. Without it none are lazy.
  Evaluator compute;
  /// Whether they are the rearrangements and widenings of large float16 matrices, which the host
  /// packs as they are. Otherwise they are the results of lazy operands.
  bool halfMatrices = false;
};

/// foldConstants a node at a time, since folding may convert or rescale every weight.
JobPtr<Graph> startFolding(Graph graph, Evaluator evaluate, Laziness laziness);

/// Drops nodes that change nothing, joins chains of reshapes and of transposes, and gives reshapes
/// constant targets where that frees them from shape arithmetic.
Graph simplify(Graph graph);

/// Drops an Expand before arithmetic that would broadcast the operand anyway, because another
/// operand has the result's shape. That spares the copy behind the gradient of a sum or a mean.
Graph dropExpands(Graph graph);

/// Removes the results of an If that nothing reads, and the nodes that compute only those.
Graph dropUnreadResults(Graph graph);

/// Moves a Gather of one row ahead of the products, norms and arithmetic that only it reads. A
/// transformer that classifies by one token then runs the end of its last layer on that token
/// alone.
Graph pickRowsEarly(Graph graph);

/// Merges equal nodes, equal constants, and shape arithmetic that has equal results.
Graph mergeDuplicates(Graph graph);

/// What to recognise besides layer norm, RMS norm, GELU and rotary embedding.
struct Recognized {
  /// If true, attention becomes ONNX's Attention. Otherwise, if `fusedAttention`, it becomes the
  /// operator that kernels compute, which no model file can hold.
  bool attention = false;
  /// Swish and HardSwish.
  bool activations = true;
  bool fusedAttention = false;
};

/// Recognises fused operators that a model spells out.
Graph recognizeFusedOps(Graph graph, const Recognized& wanted = {}, NearMisses* report = nullptr);

/// Shortens each chain of additions, subtractions, multiplications and divisions by constants to at
/// most a Mul and an Add.
Graph joinAffineChains(Graph graph);

/// Moves a batch norm, or a constant scale or shift, into the weights of the convolution or matrix
/// product before it. The arithmetic on the weights is left for foldConstants.
Graph foldAffineIntoWeights(Graph graph, NearMisses* report = nullptr);

/// Makes `x·W + (x·A)·B`, where the three matrices are constants, one product by `W + A·B`. The
/// arithmetic on the weights is left for foldConstants.
Graph mergeAdapters(Graph graph);

/// Makes a MatMul of matrices and the Add after it one Gemm.
Graph formGemms(Graph graph);

/// Keeps quantised weights from being expanded at every run. It makes a MatMulNBits of each float32
/// or widened MatMul whose right factor is DequantizeLinear of a constant matrix of 4 or 8 bits,
/// transposed or not, with a scale for each block of the depth, each column, or all.
Graph formWeightOnlyProducts(Graph graph, NearMisses* report);

/// The same for embeddings. It makes a GatherBlockQuantized of each Gather from DequantizeLinear of
/// a constant table of 4 bits, with a scale for each block.
Graph formWeightOnlyLookUps(Graph graph, NearMisses* report);

/// Convolutions have no kernel for quantised filters and float activations, so this dequantises
/// such filters once. They can then be packed like any others.
Graph foldWeightOnlyFilters(Graph graph, const Evaluator& evaluate);

/// Moves each Transpose past the elementwise operators, views, reductions and the like that read
/// it, where that lets it cancel another. This keeps a region of convolutions channels-last.
Graph sinkTransposes(Graph graph);

/// Has a Loop that appends to a carried tensor hold it with that axis outermost, so that it grows
/// in place.
Graph growAlongOutermostAxes(Graph graph);

/// Makes float16 and bfloat16 arithmetic happen in float32, without rounding between operators,
/// and has elements narrower than a byte moved as bytes.
Graph widenNarrowTypes(Graph graph);

/// Replaces the nodes that `selects` picks by their expansions, if that can be done yet, and tells
/// whether it replaced any.
bool expandOnce(Graph& graph, NodeTest selects);

/// Replaces each node that has an expansion and that `keep` does not accept, until none is left.
/// Widens narrow types on the way.
Graph expandOperators(Graph graph, NodeTest keep);

}  // namespace heddle
