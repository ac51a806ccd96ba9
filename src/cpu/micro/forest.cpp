#include "cpu/micro/forest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>

namespace heddle::cpu {
namespace {

template <class Real>
using Line = std::array<OrderKey<Real>, kWalks>;
using Positions = std::array<uint32_t, kWalks>;

template <class T, class Base>
[[gnu::always_inline]] inline T& atByte(Base* base, uint32_t offset) {
  using Byte = std::conditional_t<std::is_const_v<Base>, const std::byte, std::byte>;
  return *reinterpret_cast<T*>(reinterpret_cast<Byte*>(base) + offset);
}

/// Gives walk i the keys of the row at `x + i * stride`.
template <class Real>
[[gnu::noinline]] void loadKeys(const PackedForest<Real>& forest, const Real* x, size_t stride,
                                Line<Real>* lines) {
  using Limits = std::numeric_limits<OrderKey<Real>>;
  Line<Real>* line = lines + kFirstColumnLine;
#pragma clang loop unroll(disable)
  for (const auto [feature, missingIsHigh] : std::span(forest.columns, forest.columnCount)) {
    const OrderKey<Real> missing = missingIsHigh ? Limits::max() : Limits::min();
    const auto keyOf = [=](Real value) { return std::isnan(value) ? missing : orderKey(value); };
    if (stride == 0) {
      line++->fill(keyOf(x[feature]));
      continue;
    }
    std::array<Real, kWalks> values;
    for (size_t walk = 0; walk < kWalks; ++walk) values[walk] = x[walk * stride + feature];
    for (size_t walk = 0; walk < kWalks; ++walk) (*line)[walk] = keyOf(values[walk]);
    ++line;
  }
}

template <class Real>
[[gnu::noinline]] void walkChains(const ForestStep<Real>* steps, const uint32_t* starts,
                                  size_t stride, Line<Real>* lines) {
  Positions at;
  for (size_t walk = 0; walk < kWalks; ++walk) at[walk] = starts[walk * stride];
  for (uint32_t unfinished = 1; unfinished != 0;) {
    unfinished = 0;
#pragma clang loop unroll(full)
    for (size_t walk = 0; walk < kWalks; ++walk) {
      const ForestStep<Real> step = atByte<const ForestStep<Real>>(steps, at[walk]);
      const bool isAbove = atByte<Line<Real>>(lines, step.keyLine)[walk] > step.threshold;
      atByte<Line<Real>>(lines, step.noteLine)[walk] = at[walk];
      at[walk] = step.next + isAbove * sizeof step;
      unfinished |= at[walk];
    }
  }
}

/// Notes the leaf of each row of a block in `reached`.
template <class Real>
[[gnu::noinline]] void testAll(const SmallTree<Real>& tree, const Line<Real>* lines,
                               Line<Real>& reached) {
  using Key = OrderKey<Real>;
  using Keys [[gnu::vector_size(sizeof(Line<Real>))]] = Key;
  Keys ruledOut{};
#pragma clang loop unroll(disable)
  for (const auto& test : std::span(tree.tests.data(), tree.testCount)) {
    Keys keys;
    std::memcpy(&keys, &atByte<const Line<Real>>(lines, test.keyLine), sizeof keys);
    ruledOut |= (keys > test.threshold) & static_cast<Key>(test.lowLeaves);
  }
#pragma clang loop unroll(full)
  for (size_t row = 0; row < kWalks; ++row)
    reached[row] = tree.leaves[std::countr_one(static_cast<uint32_t>(ruledOut[row]))];
}

/// Until a weight reaches it, a score is -0, which no weight is and no sum of weights becomes.
template <class Real>
[[gnu::always_inline]] inline bool isUnscored(Real score) {
  return std::bit_cast<OrderKey<Real>>(score) == std::numeric_limits<OrderKey<Real>>::min();
}

/// Joins the weights of `count` leaves, each to the scores that start `stride` after the last's.
template <class Real>
[[gnu::noinline]] void joinLeaves(const PackedForest<Real>& forest, const OrderKey<Real>* leaves,
                                  size_t leafStride, size_t count, Real* scores, size_t stride) {
  const ForestWeight<Real>* weights = forest.weights;
  const ForestJoin join = forest.join;
  for (size_t i = 0; i < count; ++i, scores += stride) {
    uint32_t at = static_cast<uint32_t>(leaves[i * leafStride]) / sizeof(ForestStep<Real>);
    do {
      const auto [value, target, next] = weights[at];
      Real& score = scores[target];
      if (join == ForestJoin::Sum) [[likely]] {
        score += value;
      } else if (isUnscored(score) || (join == ForestJoin::Min ? value < score : value > score)) {
        score = value;
      }
      at = next;
    } while (at != 0);
  }
}

template <class Real>
size_t treesIn(const PackedForest<Real>& forest, size_t chain) {
  return std::min(forest.treesInChain, forest.trees - chain * forest.treesInChain);
}

}  // namespace

template <class Real>
void scoreRows(const PackedForest<Real>& forest, const Real* x, size_t features, size_t rows,
               Real* scores, std::byte* scratch) {
  const size_t chains = forest.chains();
  const size_t blocks = rows / kWalks;
  const size_t blockLines = kFirstColumnLine + forest.columnCount;
  const size_t width = forest.targets + 1;
  auto* lines = reinterpret_cast<Line<Real>*>(scratch);
  auto* sums = reinterpret_cast<Real*>(lines + std::max<size_t>(blocks, 1) * blockLines);
  std::fill_n(sums, rows * width, -Real{0});

  // Each walk of a block takes a row. All blocks go through a chain while that is in the cache.
  for (size_t block = 0; block < blocks; ++block)
    loadKeys(forest, x + block * kWalks * features, features, lines + block * blockLines);
  for (size_t chain = 0; chain < chains && blocks > 0; ++chain) {
    const std::span trees(forest.smallTrees + chain * forest.treesInChain, treesIn(forest, chain));
    const bool areSmall = std::ranges::all_of(trees, &SmallTree<Real>::testCount);
    for (size_t block = 0; block < blocks; ++block) {
      Line<Real>* own = lines + block * blockLines;
      if (!areSmall) walkChains(forest.steps, forest.starts + chain, 0, own);
      for (size_t tree = 0; tree < trees.size(); ++tree) {
        if (areSmall) testAll(trees[tree], own, own[tree]);
        joinLeaves(forest, own[tree].data(), 1, kWalks, sums + block * kWalks * width, width);
      }
    }
  }

  // For a row that fills no block, each walk takes a chain.
  for (size_t row = blocks * kWalks; row < rows; ++row) {
    loadKeys(forest, x + row * features, 0, lines);
    for (size_t chain = 0; chain < chains; ++chain) {
      const size_t walk = chain % kWalks;
      if (walk == 0) walkChains(forest.steps, forest.starts + chain, 1, lines);
      joinLeaves(forest, reinterpret_cast<OrderKey<Real>*>(lines) + walk, kWalks,
                 treesIn(forest, chain), sums + row * width, 0);
    }
  }

  // As integers, since a choice between floats would become a branch.
  using Bits = OrderKey<Real>;
  const size_t targets = forest.targets;
  const Bits change = std::bit_cast<Bits>(forest.unscored) ^ std::numeric_limits<Bits>::min();
  for (size_t row = 0; row < rows; ++row, sums += width) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t target = 0; target < targets; ++target) {
      const Bits bits = std::bit_cast<Bits>(sums[target]);
      *scores++ = std::bit_cast<Real>(bits ^ (isUnscored(sums[target]) ? change : 0));
    }
  }
}

template void scoreRows(const PackedForest<float>&, const float*, size_t, size_t, float*,
                        std::byte*);
template void scoreRows(const PackedForest<double>&, const double*, size_t, size_t, double*,
                        std::byte*);

}  // namespace heddle::cpu
