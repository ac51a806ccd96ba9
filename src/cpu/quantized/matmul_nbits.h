// MatMulNBits with constant weights of 4 or 8 bits, which are packed and stay that narrow.
// The same kernel serves ops::kExpertProduct and kGatedNBits.
#pragma once

#include <string_view>

#include "runtime/backend.h"

namespace heddle::cpu {

/// A MatMulNBits, times an activation of another with the same rows and attributes. The second's
/// weights, scales and so on stand kGateOperands places after the first's, and the attribute `gate`
/// is the activation's Opcode. The weights are not joined, so other plans can share them.
inline constexpr std::string_view kGatedNBits = "GatedNBitsProduct";
inline constexpr size_t kGateOperands = 6;

/// False for 2 bits, weights that are computed, real zero points and g_idx.
bool hasPackableWeights(const Graph& graph, const Node& node);

void addPackedNBitsKernel(KernelTable& table);
/// That of ops::kTransposedNBits, which shares the packed weights.
void addTransposedNBitsKernel(KernelTable& table);

}  // namespace heddle::cpu
