// Microkernels for softmax and for layer and RMS normalisation, over one contiguous row of float32.
// A result may be the very memory of the operand.
#pragma once

#include <cstddef>

namespace heddle::cpu {

/// A row with a NaN, with +infinity, or with nothing but -infinity gives NaN throughout.
void softmaxRow(const float* x, float* y, size_t length);
void logSoftmaxRow(const float* x, float* y, size_t length);

/// What turns a row's elements into `(x - pivot) * factor + offset`. The pivot is the mean as
/// float32 finds it, and the offset makes up for its error, which matters where the mean is large.
struct Standardizer {
  float pivot;
  float factor;
  float offset;
};

/// For a mean of zero and a variance of one.
Standardizer layerStandardizer(const float* x, size_t length, double epsilon);
/// For a mean square of one.
Standardizer rmsStandardizer(const float* x, size_t length, double epsilon);

/// One value for each element or, if it is `repeated`, one for all.
struct RowOperand {
  const float* data;
  bool repeated;
};

/// y = standardised x * scale + bias.
void standardize(const float* x, float* y, size_t length, const Standardizer& standardizer,
                 RowOperand scale, RowOperand bias);

}  // namespace heddle::cpu
