// The gathers and the scatters, which differ only in how they pick; see picks.h.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/copy.h"
#include "cpu/ops/picks.h"

namespace heddle::cpu {
namespace {

/// Whether the indices pick slices, which may be empty. Those are checked all the same.
bool picksSlices(Picker picker) { return picker == pickAlongAxis || picker == pickSlices; }

/// A tile is a stretch of the result. It copies the runs that start in that stretch.
class GatherKernel final : public TiledKernel {
 public:
  GatherKernel(Picker picker, Attributes attributes)
      : picker_(picker), attributes_(std::move(attributes)) {}

  bool runsWhenEmpty() const override { return picksSlices(picker_); }

 private:
  static constexpr size_t kTileBytes = size_t{64} << 10;
  /// Of the operand: what stays in the first level of cache while it is read several times.
  static constexpr size_t kBatchBytes = size_t{16} << 10;

  Work prepare(const Operands& operands) override {
    return {.tiles = (operands.out().bytes() + kTileBytes - 1) / kTileBytes,
            .tileCost = kTileBytes};
  }

  void beforeTiles(const Operands& operands) override {
    if (operands.out().size() > 0 || operands.in(1).size() > 0)
      picker_(operands, attributes_, picks_);
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const size_t bytes = picks_.runBytes;
    const size_t perBlock = picks_.offsets.size();
    const auto runsBefore = [&](size_t tile) {
      return (std::min(tile * kTileBytes, operands.out().bytes()) + bytes - 1) / bytes;
    };
    const size_t end = runsBefore(last);
    for (size_t run = runsBefore(first); run < end;) {
      const std::byte* from = operands.in().data() + run / perBlock * picks_.blockBytes;
      std::byte* to = operands.out().data() + run * bytes;
      const size_t blocks = std::min((end - run) / perBlock, kBatchBytes / (picks_.blockBytes + 1));
      // With few picks in each block, one pick is copied for many blocks at a time.
      if (run % perBlock == 0 && blocks > perBlock) {
        const CopyAxis across{blocks, static_cast<ptrdiff_t>(picks_.blockBytes),
                              static_cast<ptrdiff_t>(perBlock * bytes)};
        for (size_t i = 0; i < perBlock; ++i) {
          copyRuns(from + picks_.offsets[i], to + i * bytes, across, bytes);
        }
        run += blocks * perBlock;
      } else {
        const size_t count = std::min(end - run, perBlock - run % perBlock);
        gatherRuns(from, std::span(picks_.offsets).subspan(run % perBlock, count), bytes, to);
        run += count;
      }
    }
  }

  Picker picker_;
  Attributes attributes_;
  Picks picks_;
};

enum class ScatterReduction : uint8_t { None, Add, Multiply, Maximum, Minimum };

ScatterReduction reductionIn(const Attributes& attributes) {
  if (!attributes.has("reduction")) return ScatterReduction::None;
  const std::string& name = attributes.string("reduction");
  if (name == "add") return ScatterReduction::Add;
  if (name == "mul") return ScatterReduction::Multiply;
  if (name == "max") return ScatterReduction::Maximum;
  return name == "min" ? ScatterReduction::Minimum : ScatterReduction::None;
}

/// Integers wrap around, and a NaN on either side wins.
template <class T>
T combine(ScatterReduction reduction, T old, T update) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto a = static_cast<Wrapping>(old);
  const auto b = static_cast<Wrapping>(update);
  if (reduction == ScatterReduction::Add) return static_cast<T>(a + b);
  if (reduction == ScatterReduction::Multiply) return static_cast<T>(a * b);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(update)) return update;
  }
  return (reduction == ScatterReduction::Maximum ? update > old : update < old) ? update : old;
}

/// Combines `count` elements of `updates`, from `from` on, into those of `result` from `to` on.
void reduceRun(ScatterReduction reduction, const Tensor& updates, size_t from, const Tensor& result,
               size_t to, size_t count) {
  const DType dtype = result.dtype();
  if (dtype == DType::Float32) {
    const float* update = updates.data<float>() + from;
    float* target = result.data<float>() + to;
    for (size_t i = 0; i < count; ++i) target[i] = combine(reduction, target[i], update[i]);
    return;
  }
  for (; count > 0; --count, ++from, ++to) {
    if (isFloat(dtype)) {
      storeDouble(dtype, result.data(), to,
                  combine(reduction, result.doubleAt(to), updates.doubleAt(from)));
    } else if (dtype == DType::Uint64) {
      uint64_t& target = result.data<uint64_t>()[to];
      target = combine(reduction, target, updates.data<uint64_t>()[from]);
    } else {
      storeInt(dtype, result.data(), to, combine(reduction, result.intAt(to), updates.intAt(from)));
    }
  }
}

/// The common reduction, without a call for each run.
void addRuns(const float* updates, std::span<const size_t> offsets, size_t count, float* result) {
  for (const size_t offset : offsets) {
    float* target = result + offset / sizeof(float);
    for (size_t i = 0; i < count; ++i) target[i] += *updates++;
  }
}

/// One tile, since updates that meet at an element have to arrive in order.
class ScatterKernel final : public TiledKernel {
 public:
  ScatterKernel(Picker picker, size_t updatesInput, Attributes attributes)
      : picker_(picker),
        updatesInput_(updatesInput),
        reduction_(reductionIn(attributes)),
        attributes_(std::move(attributes)) {}

  bool runsWhenEmpty() const override { return picksSlices(picker_); }
  bool buildsOnFirstOperand() const override { return true; }

 private:
  Work prepare(const Operands& operands) override {
    return {.tiles = std::min<size_t>(operands.out().size(), 1),
            .tileCost = uint64_t{operands.out().size()} + operands.in(updatesInput_).size()};
  }

  void beforeTiles(const Operands& operands) override {
    // The second operand is the indices, or TensorScatter's updates.
    if (operands.in(updatesInput_).size() > 0 || operands.in(1).size() > 0) {
      picker_(operands, attributes_, picks_);
    } else {
      picks_.offsets.clear();
    }
  }

  void compute(const Operands& operands, size_t /*first*/, size_t /*last*/,
               std::byte* /*scratch*/) const override {
    const Tensor& updates = operands.in(updatesInput_);
    const Tensor& result = operands.out();
    if (result.data() != operands.in().data()) {
      std::memcpy(result.data(), operands.in().data(), result.bytes());
    }
    if (reduction_ == ScatterReduction::None) {
      scatterRuns(updates.data(), picks_.offsets, picks_.runBytes, result.data());
      return;
    }
    const size_t width = widthOf(result.dtype());
    const size_t count = picks_.runBytes / width;
    if (reduction_ == ScatterReduction::Add && result.dtype() == DType::Float32) {
      return addRuns(updates.data<float>(), picks_.offsets, count, result.data<float>());
    }
    for (size_t i = 0; i < picks_.offsets.size(); ++i) {
      reduceRun(reduction_, updates, i * count, result, picks_.offsets[i] / width, count);
    }
  }

  Picker picker_;
  size_t updatesInput_;
  ScatterReduction reduction_;
  Attributes attributes_;
  Picks picks_;
};

KernelTable::Create gatherKernel(Picker picker) {
  return [=](KernelRequest& request) { return copiesOf(GatherKernel(picker, request.attributes)); };
}

KernelTable::Create scatterKernel(Picker picker, size_t updatesInput) {
  return [=](KernelRequest& request) {
    if (bitsOf(request.dtype()) < 8) {
      fail(ErrorCode::Unsupported, "the CPU cannot scatter elements of ", request.dtype());
    }
    return copiesOf(ScatterKernel(picker, updatesInput, request.attributes));
  };
}

void expectClass(const Operands& operands, const Attributes& /*attributes*/) {
  const int64_t count = operands.in(1).intAt(0);
  for (size_t i = 0; i < operands.in().size(); ++i) {
    const int64_t target = operands.in().data<int64_t>()[i];
    if (target < 0 || target >= count) {
      fail(ErrorCode::InvalidArgument, "the target ", target, " is out of range for ", count,
           " classes");
    }
    operands.out().data<int64_t>()[i] = target;
  }
}

}  // namespace

void addIndexingKernels(KernelTable& table) {
  table.add("heddle.ExpectClass", plainKernel(expectClass));
  table.add("Gather", gatherKernel(pickAlongAxis));
  table.add("GatherElements", gatherKernel(pickElements));
  table.add("GatherND", gatherKernel(pickSlices));
  table.add("ReverseSequence", gatherKernel(pickReversed));
  table.add("ScatterElements", scatterKernel(pickElements, 2));
  table.add("ScatterND", scatterKernel(pickSlices, 2));
  table.add("TensorScatter", scatterKernel(pickCacheRows, 1));
}

}  // namespace heddle::cpu
