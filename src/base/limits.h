// How much a model may ask for. Each limit lies well above what real models need, and is checked
// before the memory or the time is taken; docs/errors.md lists them. The highest rank, kMaxRank,
// stands in base/shape.h, since it sizes arrays in headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle {

/// The bytes of one tensor, and so its elements. It is what WebAssembly can address with a signed
/// offset, and holds natively too, so that a model behaves the same everywhere.
inline constexpr int64_t kMaxTensorBytes = INT32_MAX;

/// The nodes of one graph, as written or as expanded.
inline constexpr size_t kMaxNodes = size_t{1} << 20;

/// Branches and loops inside each other. Building, compiling and running all recurse into bodies,
/// and a stack overflow is a trap.
inline constexpr int kMaxBodyDepth = 64;

/// Expansions inside each other, which stops a custom operator that expands into itself.
inline constexpr int kMaxExpansionDepth = 64;

// Model files.

/// Protocol Buffers messages inside each other.
inline constexpr int kMaxMessageDepth = 100;

/// Calls of functions and subgraphs inside each other, and the nodes that all of them come to.
/// Functions that call each other can make a small file into an endless graph.
inline constexpr int kMaxCallDepth = 32;
inline constexpr size_t kMaxCalledNodes = size_t{1} << 20;

}  // namespace heddle
