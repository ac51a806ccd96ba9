// Decides the form of each weight.
#pragma once

#include "quantize/options.h"
#include "quantize/weights.h"

namespace heddle::quantizing {

/// Sets `form`, `bits` and `blockSize`, or `skipped`, for each weight that is neither skipped nor a
/// twin.
void chooseForms(Weights& weights, const QuantizeOptions& options);

}  // namespace heddle::quantizing
