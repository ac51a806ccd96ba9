// One function for each file of operator definitions. builtin.cpp calls them all.
#pragma once

#include "graph/op_def.h"

namespace heddle::ops {

void addActivationOps(OpRegistry& registry);
void addArithmeticOps(OpRegistry& registry);
void addAttentionOps(OpRegistry& registry);
void addBlockQuantizedOps(OpRegistry& registry);
void addCastOps(OpRegistry& registry);
void addContribAttentionOps(OpRegistry& registry);
void addContribExpertsOps(OpRegistry& registry);
void addContribGatedDeltaOps(OpRegistry& registry);
void addContribGroupQueryOps(OpRegistry& registry);
void addContribImageOps(OpRegistry& registry);
void addContribLinearAttentionOps(OpRegistry& registry);
void addContribMatrixOps(OpRegistry& registry);
void addContribNormalizationOps(OpRegistry& registry);
void addContribQuantizedOps(OpRegistry& registry);
void addContribRotaryOps(OpRegistry& registry);
void addControlFlowOps(OpRegistry& registry);
void addConvOps(OpRegistry& registry);
void addDetectionOps(OpRegistry& registry);
void addDeterminantOps(OpRegistry& registry);
void addEinsumOps(OpRegistry& registry);
void addGradientOps(OpRegistry& registry);
void addIndexingOps(OpRegistry& registry);
void addIntegerProductOps(OpRegistry& registry);
void addLinearAttentionOps(OpRegistry& registry);
void addLogicOps(OpRegistry& registry);
void addLossOps(OpRegistry& registry);
void addMatMulOps(OpRegistry& registry);
void addMlOps(OpRegistry& registry);
void addMovementOps(OpRegistry& registry);
void addNormalizationOps(OpRegistry& registry);
void addPoolOps(OpRegistry& registry);
void addQuantizationOps(OpRegistry& registry);
void addRandomOps(OpRegistry& registry);
void addRearrangementOps(OpRegistry& registry);
void addRecurrentOps(OpRegistry& registry);
void addReductionOps(OpRegistry& registry);
void addResizeOps(OpRegistry& registry);
void addRotaryOps(OpRegistry& registry);
void addSamplingOps(OpRegistry& registry);
void addScanOps(OpRegistry& registry);
void addSelectionOps(OpRegistry& registry);
void addSequenceOps(OpRegistry& registry);
void addShapeOps(OpRegistry& registry);
void addSignalOps(OpRegistry& registry);
void addSoftmaxOps(OpRegistry& registry);
void addStringOps(OpRegistry& registry);
void addViewOps(OpRegistry& registry);

}  // namespace heddle::ops
