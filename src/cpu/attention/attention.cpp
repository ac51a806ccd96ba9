// Fused attention in float32, to keys and values of float32 or float16. A tile is some of the
// queries that one head of keys serves. Where those are few, as in decoding, it is a part of the
// keys instead, and a second phase joins the parts.
#include "cpu/micro/attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "ops/nn/fused_attention.h"

namespace heddle::cpu {
namespace {

using ops::UndefinedRows;

class AttentionKernel final : public TiledKernel {
 public:
  explicit AttentionKernel(const Attributes& attributes)
      : form_(attributes),
        window_(attributes.integer("window")),
        undefinedRows_(static_cast<UndefinedRows>(attributes.integer("undefined_rows"))),
        head_{.softcap = static_cast<float>(attributes.real("softcap"))} {
    if (attributes.has("scale")) scale_ = attributes.real("scale");
    if (attributes.has("fill")) head_.fill = static_cast<float>(attributes.real("fill"));
  }

 private:
  /// The queries of a tile share the cost of bringing keys and values into cache.
  static constexpr size_t kTileQueries = 16 * kQueriesAtOnce;
  /// Up to so many queries for a head of keys are few.
  static constexpr size_t kFewQueries = 7;
  /// What threads need to share a step evenly.
  static constexpr size_t kFewestTiles = 8;

  Work prepare(const Operands& operands) override {
    const auto shapeOf = [&](size_t input) {
      return operands.has(input) ? &operands.in(input).shape() : nullptr;
    };
    layout_ = {form_,
               operands.in(ops::kQueries).shape(),
               operands.in(ops::kKeys).shape(),
               operands.in(ops::kValues).shape(),
               shapeOf(ops::kScoreBias),
               shapeOf(ops::kQueryStarts),
               operands.out().shape()};
    const auto& [queries, keys, values, bias, result] = layout_;
    head_.halves = operands.in(ops::kKeys).dtype() == DType::Float16;
    head_.keyStride = keys.rowStride;
    head_.valueStride = values.rowStride;
    head_.keyHeadStride = keys.headStride;
    head_.valueHeadStride = values.headStride;
    head_.keySize = keys.size;
    head_.valueSize = values.size;
    head_.biasStride = bias.size == 1 ? 0 : 1;
    head_.scale = static_cast<float>(
        scale_.value_or(1 / std::sqrt(static_cast<double>(std::max<size_t>(keys.size, 1)))));

    group_ = result.heads / keys.heads;
    perHead_ = group_ * result.length;
    const size_t heads = result.batch * keys.heads;
    const uint64_t pairCost = uint64_t{keys.size} + values.size;
    if (perHead_ > kFewQueries) {
      const size_t limit =
          std::clamp(perHead_ * heads / kFewestTiles, kTileQueries / 4, kTileQueries);
      rows_ = Cut(perHead_, limit, kQueriesAtOnce);
      return {.tiles = heads * rows_.blocks(),
              .tileCost = pairCost * rows_.blockLength() * values.length,
              .scratchBytes = bytesOf(attentionScratch(rows_.blockLength(), head_))};
    }
    heads_ = Cut(keys.heads, keys.headStride < keys.rowStride ? kTileQueries / perHead_ : 1);
    parts_ = std::max<size_t>((values.length + kPartKeys - 1) / kPartKeys, 1);
    const size_t tileQueries = heads_.blockLength() * perHead_;
    // A power of two, so that the memory seldom grows with a decoder's length.
    const uint64_t allParts = std::bit_ceil(parts_) * uint64_t{heads} * perHead_;
    return {.tiles = result.batch * heads_.blocks() * parts_,
            .tileCost = 2 * pairCost * tileQueries * std::min(values.length, kPartKeys),
            .scratchBytes = bytesOf(uint64_t{tileQueries} * kPartKeys + partSize(head_) +
                                    wideningScratch(4 * heads_.blockLength(), head_)),
            .sharedBytes =
                bytesOf(checkedSize(static_cast<int64_t>(allParts)) * uint64_t{partSize(head_)})};
  }

  static size_t bytesOf(uint64_t floats) {
    return checkedSize(static_cast<int64_t>(floats * sizeof(float)));
  }

  std::optional<Work> nextPhase(const Operands& /*operands*/) override {
    if (perHead_ > kFewQueries || phase() > 1) return std::nullopt;
    return Work{.tiles = layout_.result.batch * layout_.keys.heads * perHead_,
                .tileCost = uint64_t{4} * parts_ * partSize(head_)};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    std::array<Query, kTileQueries> buffer;
    auto* floats = reinterpret_cast<float*>(scratch);
    auto* parts = reinterpret_cast<float*>(shared());
    const size_t partStride = parts_ * partSize(head_);
    for (size_t tile = first; tile < last; ++tile) {
      if (perHead_ > kFewQueries) {
        // The last queries come first, since under a causal mask they have the most work.
        const size_t block = rows_.blocks() - 1 - tile % rows_.blocks();
        const std::span queries(buffer.data(), rows_.lengthOf(block));
        const AttendedHead head =
            locate(operands, tile / rows_.blocks() * perHead_ + rows_.first(block), queries);
        skipHiddenKeys(queries, head, floats);
        attendTogether(queries, head, floats);
        settle(operands, queries, head);
      } else if (phase() == 0) {
        const size_t part = tile % parts_;
        const size_t block = tile / parts_ % heads_.blocks();
        const size_t item = tile / parts_ / heads_.blocks();
        const size_t number = (item * layout_.keys.heads + heads_.first(block)) * perHead_;
        const std::span queries(buffer.data(), heads_.lengthOf(block) * perHead_);
        attendToPart(queries, perHead_, locate(operands, number, queries), part,
                     parts + number * partStride + part * partSize(head_), partStride, floats);
      } else {
        const std::span query(buffer.data(), 1);
        const AttendedHead head = locate(operands, tile, query);
        joinParts(query[0], head, parts + tile * partStride, parts_);
        settle(operands, query, head);
      }
    }
  }

  /// Finds some queries of one item, from that of this number on, and gives the first one's head.
  /// They are numbered by item, head of keys, position, and head within the group.
  AttendedHead locate(const Operands& operands, size_t number, std::span<Query> queries) const {
    const size_t item = number / perHead_ / layout_.keys.heads;
    size_t keyHead = number / perHead_ % layout_.keys.heads;
    AttendedHead head = head_;
    const size_t width = head.halves ? sizeof(uint16_t) : sizeof(float);
    head.keys = operands.in(ops::kKeys).data() + layout_.keys.rowAt(item, keyHead, 0) * width;
    head.values = operands.in(ops::kValues).data() + layout_.values.rowAt(item, keyHead, 0) * width;
    size_t row = number % perHead_;
    for (Query& query : queries) {
      query = queryAt(operands, item, keyHead * group_ + row % group_, row / group_);
      if (++row < perHead_) continue;
      row = 0;
      ++keyHead;
    }
    return head;
  }

  Query queryAt(const Operands& operands, size_t item, size_t head, size_t position) const {
    const auto rowOf = [&](const Tensor& tensor, const ops::StridedHeads& rows) {
      return tensor.data<float>() + rows.rowAt(item, head, position);
    };
    Query query{.row = rowOf(operands.in(ops::kQueries), layout_.queries),
                .result = rowOf(operands.out(), layout_.result),
                .endKey = layout_.values.length};
    if (operands.has(ops::kScoreBias))
      query.bias = rowOf(operands.in(ops::kScoreBias), layout_.bias);
    if (!operands.has(ops::kQueryStarts)) return query;

    // Far beyond any length, and far from overflowing.
    constexpr int64_t kFar = int64_t{1} << 60;
    const Tensor& starts = operands.in(ops::kQueryStarts);
    const int64_t start = starts.data<int64_t>()[starts.size() == 1 ? 0 : item];
    const int64_t end = std::clamp(start, -kFar, kFar) + static_cast<int64_t>(position) + 1;
    const auto within = [&](int64_t key) {
      return static_cast<size_t>(std::clamp<int64_t>(key, 0, static_cast<int64_t>(query.endKey)));
    };
    if (window_ >= 0) query.firstKey = within(end - std::min(window_, kFar));
    query.endKey = within(end);
    return query;
  }

  void settle(const Operands& operands, std::span<const Query> queries,
              const AttendedHead& head) const {
    for (const Query& query : queries) {
      if (query.undefined) settleUndefined(query, head, operands.has(ops::kQueryStarts));
    }
  }

  /// Gives a query whose softmax is undefined the result that the operator's expansion would.
  void settleUndefined(const Query& query, const AttendedHead& head, bool causal) const {
    bool allHidden = query.bias != nullptr || causal;
    for (size_t key = query.firstKey; key < query.endKey && allHidden; ++key) {
      allHidden = query.bias != nullptr &&
                  query.bias[key * head.biasStride] == -std::numeric_limits<float>::infinity();
    }
    const bool zeroWeights = undefinedRows_ == UndefinedRows::ZeroWeights;
    const bool zero = zeroWeights || layout_.values.length == 0 ||
                      (undefinedRows_ == UndefinedRows::ZeroIfAllHidden && allHidden);
    std::fill_n(query.result, head.valueSize, zero ? 0 : std::numeric_limits<float>::quiet_NaN());
    if (!zeroWeights) return;
    // Zero times a value that is not finite is still NaN.
    const DType dtype = head.halves ? DType::Float16 : DType::Float32;
    for (size_t key = query.firstKey; key < query.endKey; ++key) {
      for (size_t i = 0; i < head.valueSize; ++i) {
        query.result[i] +=
            0 * static_cast<float>(loadDouble(dtype, head.values, key * head.valueStride + i));
      }
    }
  }

  ops::AttentionLayout::Form form_;
  std::optional<double> scale_;
  int64_t window_;
  UndefinedRows undefinedRows_;
  /// All but where a head's keys and values are.
  AttendedHead head_;
  ops::AttentionLayout layout_;
  /// The query heads, and the queries, for each head of keys.
  size_t group_ = 1;
  size_t perHead_ = 1;
  /// How many queries are cut, or else how the heads and keys of few are.
  Cut rows_;
  Cut heads_;
  size_t parts_ = 1;
};

}  // namespace

void addAttentionKernels(KernelTable& table) {
  table.add(ops::kFusedAttention, create<AttentionKernel>, takesFloat32);
}

}  // namespace heddle::cpu
