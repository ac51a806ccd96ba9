#include <bit>

#include "graph/expressions.h"
#include "passes/passes.h"
#include "passes/recognize/quantized_forms.h"

namespace heddle {

Graph formWeightOnlyLookUps(Graph graph, NearMisses* report) {
  using namespace pattern;
  const DequantizedWeights& table = dequantizedWeights();
  const Pattern indices = any();
  const Pattern rows = op("Gather", {table.dequantized, indices});

  const auto replace = [&](Match& m) -> Outcome {
    const Attributes& attributes = m.node(table.dequantized).attributes;
    const int64_t blockSize = attributes.integer("block_size");
    const DType dtype = m.info(table.integers).type.dtype;
    const Tensor& scales = m.info(table.scale).constant;
    if (dtype != DType::Int4 && dtype != DType::Uint4) return decline("the table is not of 4 bits");
    if (!table.hasConstantParameters(m) || scales.dtype() != m.info(rows).type.dtype) {
      return decline("the scale or the zero point is computed, or the scale has another dtype");
    }
    if (scales.size() <= 1 || blockSize < 16 || blockSize > (1 << 30) ||
        !std::has_single_bit(static_cast<uint64_t>(blockSize))) {
      return decline("the block size is not a power of 2 from 16 on");
    }
    return emit("com.microsoft.GatherBlockQuantized",
                {m[table.integers], m[indices], m[table.scale], m[table.zeroPoint]},
                {{"block_size", blockSize},
                 {"gather_axis", m.node(rows).attributes.integer("axis")},
                 {"quantize_axis", attributes.integer("axis")}});
  };
  // A language model's last product may read the same table.
  const Rule rule{"GatherBlockQuantized", rows, replace, /*allowsSharing=*/true};
  return applyRules(std::move(graph), {rule}, report);
}

}  // namespace heddle
