// Appending to key/value caches.
#include <algorithm>

#include "ops/nn/fused_attention.h"
#include "webgpu/families.h"
#include "webgpu/lower/lowered_ops.h"
#include "webgpu/planners/heads.h"

namespace heddle::webgpu {
namespace {

using ops::HeadView;
using ops::StridedHeads;

/// One of the caches of a node.
struct Cache {
  Cache(const Launch& launch, size_t output)
      : pastSlot(output * kSecondCache + ops::kPast),
        freshSlot(output * kSecondCache + ops::kFresh),
        result(launch.result(output)),
        view(HeadView::of(launch.attributes, pastSlot)),
        past(view.locate(launch.in(pastSlot).shape())),
        fresh(HeadView::of(launch.attributes, freshSlot).locate(launch.in(freshSlot).shape())),
        present(view.locate(launch.out(output).shape())) {
    const bool startsFit = !launch.operands.has(ops::kFreshStarts) ||
                           launch.in(ops::kFreshStarts).size() == past.batch;
    // The CPU's kernel says what is wrong.
    if (past.batch != fresh.batch || past.heads != fresh.heads || past.size != fresh.size ||
        fresh.length > present.length || !startsFit) {
      throw Declined();
    }
  }

  Slot pastSlot;
  Slot freshSlot;
  Slot result;
  HeadView view;
  StridedHeads past;
  StridedHeads fresh;
  StridedHeads present;
};

/// Whether the result is the past's very bytes, and then the fresh rows.
bool growsAtItsEnd(const Launch& launch, const Cache& cache) {
  if (!cache.view.isLengthMajor() || cache.past.length + cache.fresh.length != cache.present.length)
    return false;
  const auto followsPast = [&](int64_t start) { return start == wide(cache.past.length); };
  return !launch.operands.has(ops::kFreshStarts) ||
         std::ranges::all_of(launch.in(ops::kFreshStarts).toInts(), followsPast);
}

/// For one cache, or two with the same number of rows.
void planGrowth(Launch& launch, std::span<const Cache> caches) {
  size_t longestRow = 0;
  for (const Cache& cache : caches) {
    if (!launch.startWith(cache.pastSlot, cache.result))
      planCopy(launch, cache.pastSlot, cache.result);
    longestRow = std::max(longestRow, cache.fresh.size);
  }
  const Cache& first = caches.front();
  const Cache& second = caches.back();
  const bool isPair = caches.size() == 2;
  Dispatch& dispatch =
      launch.dispatch("append_rows", {first.freshSlot, isPair ? second.freshSlot : Launch::kAbsent},
                      {first.result, isPair ? second.result : Launch::kAbsent});
  for (const size_t i : {0, 1}) {
    const Cache& cache = i == 0 ? first : second;
    describeHeads(dispatch, cache.fresh);
    dispatch.readsQuads(i, holdsQuads(cache.fresh))
        .writesQuads(i, holdsQuads(cache.fresh))
        .parameters({wide(cache.fresh.size), sizeBetween(launch.in(cache.pastSlot), 0), 0, 0});
  }
  const StridedHeads& rows = first.fresh;
  const int64_t quads = ceilDiv(wide(longestRow), 4);
  dispatch.parameters({wide(rows.batch), wide(rows.heads), quads})
      .elements(wide(rows.batch * rows.heads * rows.length) * quads);
}

void planRewrite(Launch& launch, const Cache& cache) {
  // Those of a cache that might have grown in place were read on the host.
  const bool areOnHost = cache.view.isLengthMajor() && launch.operands.has(ops::kFreshStarts);
  const Slot starts = areOnHost ? launch.table(launch.in(ops::kFreshStarts)) : ops::kFreshStarts;
  Dispatch& dispatch =
      launch.dispatch("append", {cache.pastSlot, cache.freshSlot, starts}, {cache.result});
  const auto& [past, fresh, present] = std::tie(cache.past, cache.fresh, cache.present);
  for (const StridedHeads& rows : {past, fresh, present}) describeHeads(dispatch, rows);
  dispatch
      .parameters({wide(past.heads), wide(past.size), wide(past.length), wide(fresh.length),
                   wide(present.length)})
      .checksIndices()
      .elements(wide(past.batch * past.heads * present.length * past.size));
}

void planAppend(Launch& launch) {
  std::vector<Cache> growing;
  for (size_t output = 0; output < launch.operands.outputCount(); ++output) {
    const Cache cache(launch, output);
    if (growsAtItsEnd(launch, cache)) {
      growing.push_back(cache);
    } else {
      planRewrite(launch, cache);
    }
  }
  if (growing.empty()) return;
  const auto rowsOf = [](const Cache& cache) {
    return std::tie(cache.fresh.batch, cache.fresh.heads, cache.fresh.length);
  };
  if (rowsOf(growing.front()) == rowsOf(growing.back())) return planGrowth(launch, growing);
  for (const Cache& cache : growing) planGrowth(launch, {&cache, 1});
}

void planTokenStarts(Launch& launch) {
  const int64_t count = launch.in(1).intAt(0);
  const int64_t total = std::max<int64_t>(launch.in(2).intAt(0), 0);
  launch.dispatch("token_starts", {0}, {launch.result()})
      .parameters({count, ops::leastSequenceLength(count, total), total})
      .checksIndices()
      .elements(sizeBetween(launch.out(), 0));
}

bool hasKnownLength(const Graph& graph, const Node& node) {
  const ValueId total = node.input(ops::kTotalLength);
  return isFloat32(graph, node) && (total == kNoValue || graph.value(total).contents);
}

bool mayGrowInPlace(const Graph& graph, const Node& node) {
  return hasKnownLength(graph, node) && HeadView::of(node.attributes, ops::kPast).isLengthMajor();
}

}  // namespace

std::span<const Shaded> cacheShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = ops::kAppendToCache,
       .plan = planAppend,
       .hostOperands = "starts total",
       .accepts = mayGrowInPlace},
      {.operators = kAppendToCaches,
       .plan = planAppend,
       .hostOperands = "starts total",
       .accepts = mayGrowInPlace},
      {.operators = ops::kAppendToCache,
       .plan = planAppend,
       .hostOperands = "total",
       .accepts = hasKnownLength},
      {.operators = ops::kTokenStarts,
       .plan = planTokenStarts,
       .hostOperands = "count total",
       .accepts = isMovable},
  };
  return kTable;
}

}  // namespace heddle::webgpu
