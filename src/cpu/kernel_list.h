// One function for each file of CPU kernels. kernel_list.cpp calls them all.
#pragma once

#include "runtime/backend.h"

namespace heddle::cpu {

void addAllKernels(KernelTable& table);

/// For KernelTable::add: the operator is not to be expanded, since lowering replaces it.
inline constexpr std::nullptr_t kLowered = nullptr;
/// For KernelTable::add: whether the first operand is float32.
bool takesFloat32(const Graph& graph, const Node& node);

void addAttentionKernels(KernelTable& table);
void addBlockQuantizedKernels(KernelTable& table);
void addByteStepKernels(KernelTable& table);
void addCacheKernels(KernelTable& table);
void addCastKernels(KernelTable& table);
void addCol2ImKernels(KernelTable& table);
void addConvKernels(KernelTable& table);
void addCouplingKernels(KernelTable& table);
void addDeterminantKernels(KernelTable& table);
void addDftKernels(KernelTable& table);
void addElementwiseKernels(KernelTable& table);
void addForestKernels(KernelTable& table);
void addGridSampleKernels(KernelTable& table);
void addImageGradientKernels(KernelTable& table);
void addIndexingKernels(KernelTable& table);
void addLookUpKernels(KernelTable& table);
void addMatMulKernels(KernelTable& table);
void addHalfWeightKernels(KernelTable& table);
void addMovementKernels(KernelTable& table);
void addIntegerProductKernels(KernelTable& table);
void addNonMaxSuppressionKernels(KernelTable& table);
void addNormalizationKernels(KernelTable& table);
void addPadKernels(KernelTable& table);
void addPoolKernels(KernelTable& table);
void addQuantizationKernels(KernelTable& table);
void addRandomKernels(KernelTable& table);
void addRecurrentKernels(KernelTable& table);
void addReductionKernels(KernelTable& table);
void addRegionPoolKernels(KernelTable& table);
void addResizeKernels(KernelTable& table);
void addRotaryKernels(KernelTable& table);
void addSelectionKernels(KernelTable& table);
void addSeriesKernels(KernelTable& table);
void addSequenceKernels(KernelTable& table);
void addShapeKernels(KernelTable& table);
void addStringKernels(KernelTable& table);
void addTfIdfKernels(KernelTable& table);
void addTopKKernels(KernelTable& table);

}  // namespace heddle::cpu
