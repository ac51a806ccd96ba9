// The forms that a CPU kernel takes: tiled for the hot path, a plain function for the long tail.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

#include "base/error.h"
#include "runtime/backend.h"

namespace heddle::cpu {

/// A kernel whose work is a number of independent tiles, or several such phases in turn. A long
/// step yields between tiles, and threads share them, so the rules in cpu/threads/tiles.h bind
/// compute(). The other functions run on the calling thread, and may allocate and throw.
class TiledKernel : public Kernel {
 public:
  void bind(const Operands& operands) final;
  Status run(const Operands& operands, TimeSlice& slice) final;
  void reset() final;

 protected:
  struct Work {
    size_t tiles = 1;
    /// Roughly, the multiply-adds or elements in one tile. Keep a tile under some milliseconds.
    uint64_t tileCost = 1;
    /// Working memory for one call of compute(), aligned like a tensor. It does not persist.
    size_t scratchBytes = 0;
    /// The size of shared(). Only that of the first phase counts.
    size_t sharedBytes = 0;
    /// Keeps the tiles on the calling thread, where they may allocate and throw.
    bool callerOnly = false;
  };

  /// Gives the first phase. Kernel::bind's contract holds here.
  virtual Work prepare(const Operands& operands) = 0;

  /// Called once in each run before any tile, for what all tiles read, such as checked indices.
  virtual void beforeTiles(const Operands& /*operands*/) {}

  /// Computes the tiles from `first` up to `last`.
  virtual void compute(const Operands& operands, size_t first, size_t last,
                       std::byte* scratch) const = 0;

  /// Called when the tiles of a phase are done, with phase() already counted up. Gives the work of
  /// that next phase, if there is one.
  virtual std::optional<Work> nextPhase(const Operands& /*operands*/) { return std::nullopt; }

  /// Counts from 0 in each run.
  size_t phase() const { return phase_; }

  /// Memory that all tiles and phases of one run see, from beforeTiles() on, aligned like a tensor.
  /// Other kernels reuse it between runs.
  std::byte* shared() const { return shared_ ? shared_->data() : nullptr; }

 private:
  Work first_;
  /// Empty between runs.
  std::optional<Work> work_;
  size_t phase_ = 0;
  size_t next_ = 0;
  std::shared_ptr<Storage> shared_;
};

/// For KernelTable::add: makes a K from the request, from its attributes, or from nothing.
template <class K>
KernelFactory create(KernelRequest& request) {
  if constexpr (std::is_constructible_v<K, KernelRequest&>) {
    return copiesOf(K(request));
  } else if constexpr (std::is_constructible_v<K, const Attributes&>) {
    return copiesOf(K(request.attributes));
  } else {
    return copiesOf(K());
  }
}

using KernelFunction = void (*)(const Operands&, const Attributes&);

/// A kernel that fills its results in one call.
KernelTable::Create plainKernel(KernelFunction function);

/// A kernel that allocates its results in one call; see Kernel::allocatesResults.
KernelTable::Create allocatingKernel(KernelFunction function);

/// Calls `body(T{})` with T the C++ type, among `Types`, whose elements `dtype` has.
template <class... Types, class Body>
void dispatch(DType dtype, Body&& body) {
  const bool found = ((dtype == kDTypeOf<Types> && (body(Types{}), true)) || ...);
  if (!found) fail(ErrorCode::Unsupported, "the CPU has no kernel for ", dtype);
}

/// Calls `body(T{})` with T the unsigned integer as wide as an element, for kernels that move data.
template <class Body>
void dispatchWidth(DType dtype, Body&& body) {
  switch (bitsOf(dtype)) {
    case 8: return body(uint8_t{});
    case 16: return body(uint16_t{});
    case 32: return body(uint32_t{});
    case 64: return body(uint64_t{});
    default: fail(ErrorCode::Unsupported, "the CPU cannot move single elements of ", dtype);
  }
}

}  // namespace heddle::cpu
