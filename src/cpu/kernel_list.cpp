#include "cpu/kernel_list.h"

#include "runtime/control_flow.h"

namespace heddle::cpu {

bool takesFloat32(const Graph& graph, const Node& node) {
  return graph.value(node.inputs[0]).type.dtype == DType::Float32;
}

void addAllKernels(KernelTable& table) {
  // One line for each family; the order matters only among entries for the same operator.
  addAttentionKernels(table);
  addBlockQuantizedKernels(table);
  addByteStepKernels(table);
  addCacheKernels(table);
  addCastKernels(table);
  addCol2ImKernels(table);
  addConvKernels(table);
  addCouplingKernels(table);
  addDeterminantKernels(table);
  addDftKernels(table);
  addElementwiseKernels(table);
  addForestKernels(table);
  addGridSampleKernels(table);
  addImageGradientKernels(table);
  addIndexingKernels(table);
  addLookUpKernels(table);
  addMatMulKernels(table);
  addHalfWeightKernels(table);
  addMovementKernels(table);
  addIntegerProductKernels(table);
  addNonMaxSuppressionKernels(table);
  addNormalizationKernels(table);
  addPadKernels(table);
  addPoolKernels(table);
  addQuantizationKernels(table);
  addRandomKernels(table);
  addRecurrentKernels(table);
  addReductionKernels(table);
  addRegionPoolKernels(table);
  addResizeKernels(table);
  addRotaryKernels(table);
  addSelectionKernels(table);
  addSeriesKernels(table);
  addControlFlowKernels(table);
  addSequenceKernels(table);
  addShapeKernels(table);
  addStringKernels(table);
  addTfIdfKernels(table);
  addTopKKernels(table);
}

}  // namespace heddle::cpu
