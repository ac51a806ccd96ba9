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

/// The nodes that inferring the types of one branch or loop may visit: these, and so many for each
/// node in its bodies.
inline constexpr size_t kFreeInferences = size_t{1} << 16;
inline constexpr size_t kInferencesPerBodyNode = 512;

/// Expansions inside each other, which stops a custom operator that expands into itself.
inline constexpr int kMaxExpansionDepth = 64;

// Constant folding. Past these a node is not refused, but left to the run.

/// One folded result may be this large, or twice its operands, as a widened float16 weight is.
inline constexpr size_t kFreeResultBytes = size_t{1} << 20;

/// All folded results that are alive at once.
inline constexpr uint64_t kFreeFoldedBytes = uint64_t{32} << 20;
inline constexpr uint64_t kFoldedBytesPerWeightByte = 6;

/// The multiply-adds, and the bytes read and written, of all folding in one compilation.
inline constexpr uint64_t kFreeFoldingWork = uint64_t{1} << 30;
inline constexpr uint64_t kFoldingWorkPerWeightByte = 256;

/// The Recipe::cost of a lazy result (base/lazy.h). Producing one recurses through its operands,
/// and repeats what they share. Past this the operands are loaded, and the node folded as any
/// other.
inline constexpr size_t kMaxLazyCost = 256;

// Model files.

/// Protocol Buffers messages inside each other. A subgraph takes three, and a nested type two.
inline constexpr int kMaxMessageDepth = 100;

/// Calls of functions and subgraphs inside each other.
inline constexpr int kMaxCallDepth = 32;

/// The names and attributes of a model whose functions have been inlined. Its nodes, calls among
/// them, count against kMaxNodes.
inline constexpr uint64_t kMaxInlinedBytes = uint64_t{1} << 29;

/// The weights of a model may take so many bytes, and so many more for each byte of its files.
inline constexpr uint64_t kFreeWeightBytes = uint64_t{1} << 28;
inline constexpr uint64_t kMaxWeightGrowth = 64;

}  // namespace heddle
