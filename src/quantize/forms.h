// Decides the form of each weight.
#pragma once

#include "quantize/options.h"
#include "quantize/weights.h"

namespace heddle::quantizing {

/// Sets `form` and `bits`, or `skipped`, for each weight that is neither skipped nor a twin.
void chooseForms(Weights& weights, QuantizeTo to);

}  // namespace heddle::quantizing
