#include "cpu/micro/cells.h"

#include "cpu/micro/math.h"
#include "cpu/micro/unary.h"

// The activations run gate by gate: together, their constants would not fit the registers.

namespace heddle::cpu {

using simd::F32x4;
using simd::kLanes;
using simd::load;

namespace {

float* activated(const CellStep& step, size_t gate, UnaryFloatLoop activation) {
  float* inputs = step.gates + gate * step.gateStride;
  activation(inputs, inputs, step.units);
  return inputs;
}

}  // namespace

void lstmStep(const CellStep& step, float* memory) {
  const float* admit = activated(step, 0, sigmoidF32);
  const float* output = activated(step, 1, sigmoidF32);
  const float* retain = activated(step, 2, sigmoidF32);
  const float* candidate = activated(step, 3, tanhF32);
  float* hidden = step.hidden;
  for (size_t i = 0, units = step.units; i < units; i += kLanes) {
    const F32x4 kept = load(retain + i) * load(memory + i) + load(admit + i) * load(candidate + i);
    simd::store(memory + i, kept);
    simd::store(hidden + i, load(output + i) * simd::tanh(kept));
  }
}

void applyResetGate(const CellStep& step, const float* x) {
  float* reset = activated(step, 1, sigmoidF32);
  for (size_t i = 0; i < step.units; i += kLanes) {
    simd::store(reset + i, load(reset + i) * load(x + i));
  }
}

void gruStep(const CellStep& step) {
  const float* update = activated(step, 0, sigmoidF32);
  const float* candidate = activated(step, 2, tanhF32);
  for (size_t i = 0; i < step.units; i += kLanes) {
    const F32x4 kept = load(update + i);
    simd::store(step.hidden + i,
                (1 - kept) * load(candidate + i) + kept * load(step.lastHidden + i));
  }
}

}  // namespace heddle::cpu
