// Functions of one float32 over contiguous elements. The result may be the operand's memory, so a
// matrix product can apply one to a tile that it has just finished.
#pragma once

#include <cstddef>

namespace heddle::cpu {

using UnaryFloatLoop = void (*)(const float* x, float* y, size_t count);

void reluF32(const float* x, float* y, size_t count);
void expF32(const float* x, float* y, size_t count);
void logF32(const float* x, float* y, size_t count);
void erfF32(const float* x, float* y, size_t count);
void tanhF32(const float* x, float* y, size_t count);
void sinF32(const float* x, float* y, size_t count);
void cosF32(const float* x, float* y, size_t count);
void tanF32(const float* x, float* y, size_t count);
void asinF32(const float* x, float* y, size_t count);
void acosF32(const float* x, float* y, size_t count);
void atanF32(const float* x, float* y, size_t count);
void sinhF32(const float* x, float* y, size_t count);
void coshF32(const float* x, float* y, size_t count);
void asinhF32(const float* x, float* y, size_t count);
void acoshF32(const float* x, float* y, size_t count);
void atanhF32(const float* x, float* y, size_t count);
void sigmoidF32(const float* x, float* y, size_t count);
void geluF32(const float* x, float* y, size_t count);
void geluTanhF32(const float* x, float* y, size_t count);
/// x * sigmoid(x), which is Swish with an alpha of 1.
void siluF32(const float* x, float* y, size_t count);
void hardSwishF32(const float* x, float* y, size_t count);

}  // namespace heddle::cpu
