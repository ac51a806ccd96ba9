// Microkernels over the windows of 8-bit convolutions, which a table of pointers to pixels gives.
#pragma once

#include "cpu/micro/integer/gemm.h"

namespace heddle::cpu {

/// Copies `length` bytes from `offset` of each piece, one after the other.
void joinPieces(std::span<const uint8_t* const> pieces, size_t offset, size_t length, uint8_t* to);

/// A depthwise convolution takes this many channels at once, and needs at least so many.
inline constexpr size_t kChannelBundle = 16;

/// Packs [channels, taps] weights, less their zero points, into memory that holds zeros.
uint64_t bundleElements(size_t channels, size_t taps);
void packBundles(const int16_t* weights, size_t channels, size_t taps, int16_t* bundles);

/// The sums have a row for each pixel, which has `taps` pointers in the table.
void depthwiseInt8(const uint8_t* const* table, size_t taps, uint8_t zeroPoint,
                   const int16_t* bundles, const SumBlock& sums);
void depthwiseUint8(const uint8_t* const* table, size_t taps, uint8_t zeroPoint,
                    const int16_t* bundles, const SumBlock& sums);

}  // namespace heddle::cpu
