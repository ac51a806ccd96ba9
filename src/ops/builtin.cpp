#include "ops/builtin.h"

#include "ops/families.h"

namespace heddle {

const OpRegistry& builtinOps() {
  static const OpRegistry kBuiltins = [] {
    OpRegistry registry;
    ops::addActivationOps(registry);
    ops::addArithmeticOps(registry);
    ops::addAttentionOps(registry);
    ops::addBlockQuantizedOps(registry);
    ops::addCastOps(registry);
    ops::addContribAttentionOps(registry);
    ops::addContribExpertsOps(registry);
    ops::addContribGatedDeltaOps(registry);
    ops::addContribGroupQueryOps(registry);
    ops::addContribImageOps(registry);
    ops::addContribLinearAttentionOps(registry);
    ops::addContribMatrixOps(registry);
    ops::addContribNormalizationOps(registry);
    ops::addContribQuantizedOps(registry);
    ops::addContribRotaryOps(registry);
    ops::addControlFlowOps(registry);
    ops::addConvOps(registry);
    ops::addDetectionOps(registry);
    ops::addDeterminantOps(registry);
    ops::addEinsumOps(registry);
    ops::addGradientOps(registry);
    ops::addIndexingOps(registry);
    ops::addIntegerProductOps(registry);
    ops::addLinearAttentionOps(registry);
    ops::addLogicOps(registry);
    ops::addLossOps(registry);
    ops::addMatMulOps(registry);
    ops::addMlOps(registry);
    ops::addMovementOps(registry);
    ops::addNormalizationOps(registry);
    ops::addPoolOps(registry);
    ops::addQuantizationOps(registry);
    ops::addRandomOps(registry);
    ops::addRearrangementOps(registry);
    ops::addRecurrentOps(registry);
    ops::addReductionOps(registry);
    ops::addResizeOps(registry);
    ops::addRotaryOps(registry);
    ops::addSamplingOps(registry);
    ops::addScanOps(registry);
    ops::addSelectionOps(registry);
    ops::addSequenceOps(registry);
    ops::addShapeOps(registry);
    ops::addSignalOps(registry);
    ops::addSoftmaxOps(registry);
    ops::addStringOps(registry);
    ops::addViewOps(registry);
    return registry;
  }();
  return kBuiltins;
}

}  // namespace heddle
