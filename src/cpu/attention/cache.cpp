// AppendToCache of float32 rows, to a cache of float32 or float16, and TokenStarts, which tells it
// where to write.
//
// Where the length is the outermost axis, a longer cache starts with the shorter one. If the past
// is then all that its storage holds, the fresh rows go into spare room behind it. Nothing
// that an existing tensor covers is ever written, so a run that fails, a fork and a fetched cache
// need no care: any other past is copied once, into storage that has room again.
#include <algorithm>
#include <array>
#include <memory>

#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "ops/nn/fused_attention.h"

namespace heddle::cpu {
namespace {

using ops::StridedHeads;

class AppendKernel final : public Kernel {
 public:
  explicit AppendKernel(const Attributes& attributes)
      : pastView_(ops::HeadView::of(attributes, ops::kPast)),
        freshView_(ops::HeadView::of(attributes, ops::kFresh)) {}

  bool allocatesResults() const override { return true; }

  Status run(const Operands& operands, TimeSlice& slice) override {
    const Tensor& pastTensor = operands.in(ops::kPast);
    const StridedHeads past = pastView_.locate(pastTensor.shape());
    const StridedHeads fresh = freshView_.locate(operands.in(ops::kFresh).shape());
    // As in Concat, an empty past may have any other sizes.
    const bool fits =
        past.batch == fresh.batch && past.heads == fresh.heads && past.size == fresh.size;
    if (!fits && past.length > 0) {
      fail(ErrorCode::ShapeMismatch,
           "the cache and what joins it differ in more than their lengths");
    }
    const auto pastLength = static_cast<int64_t>(past.length);
    const auto freshLength = static_cast<int64_t>(fresh.length);
    const bool placed = operands.has(ops::kFreshStarts);
    const int64_t length = placed ? std::max(pastLength, operands.in(ops::kTotalLength).intAt(0))
                                  : pastLength + freshLength;
    const std::span<const int64_t> starts =
        placed ? operands.in(ops::kFreshStarts).elements<const int64_t>()
               : std::span(&pastLength, 1);
    if (placed && starts.size() != fresh.batch) {
      fail(ErrorCode::ShapeMismatch, starts.size(), " lengths were given for a batch of ",
           fresh.batch);
    }
    bool keepsPast = true;
    for (const int64_t start : starts) {
      if (start < 0 || start > length - freshLength) {
        fail(ErrorCode::InvalidArgument, freshLength, " positions from ", start,
             " on do not fit a cache of ", length);
      }
      keepsPast = keepsPast && start >= pastLength;
    }

    // The result is this kernel's to set. Unlike setOutput, this keeps the memory of its shape.
    auto& result = const_cast<Tensor&>(operands.out());
    std::array<int64_t, 4> shape{};
    shape[pastView_.axes[0]] = static_cast<int64_t>(fresh.batch);
    shape[pastView_.axes[1]] = static_cast<int64_t>(fresh.heads);
    shape[3] = static_cast<int64_t>(fresh.size);
    shape[pastView_.axes[2]] = length;
    const DType dtype = pastTensor.dtype();
    result.setLayout(dtype, shape);
    const size_t inPlace = provide(result, pastTensor, keepsPast) ? past.length : 0;
    if (result.size() == 0) return Status::Done;

    const StridedHeads present = pastView_.locate(result.shape());
    const size_t width = widthOf(dtype);
    for (size_t row = 0; row < fresh.batch * fresh.heads; ++row) {
      const size_t item = row / fresh.heads;
      const size_t head = row % fresh.heads;
      const auto start = static_cast<size_t>(starts[placed ? item : 0]);
      for (size_t position = inPlace; position < present.length; ++position) {
        std::byte* to = result.data() + present.rowAt(item, head, position) * width;
        if (position < std::min(start, past.length)) {
          std::copy_n(pastTensor.data() + past.rowAt(item, head, position) * width,
                      fresh.size * width, to);
        } else if (position >= start && position < start + fresh.length) {
          convert(
              DType::Float32,
              operands.in(ops::kFresh).data<float>() + fresh.rowAt(item, head, position - start),
              dtype, to, fresh.size);
        } else {
          std::fill_n(to, fresh.size * width, std::byte{});
        }
      }
    }
    slice.spend(result.size() / present.length * (present.length - inPlace));
    return Status::Done;
  }

 private:
  /// Gives the result its memory, and tells whether the past is already there.
  bool provide(Tensor& result, const Tensor& past, bool keepsPast) const {
    const bool mayGrow = keepsPast && pastView_.axes[2] == 0;
    std::shared_ptr<Storage> storage = past.storage();
    const bool extends = mayGrow && storage && past.data() == storage->data() &&
                         storage->claim(past.bytes(), result.bytes());
    if (!extends) {
      storage = std::make_shared<Storage>(result.bytes() + (mayGrow ? result.bytes() / 2 : 0));
      if (mayGrow) storage->setFilled(result.bytes());
    }
    result.setData(storage->data(), storage);
    return extends;
  }

  ops::HeadView pastView_;
  ops::HeadView freshView_;
};

void findTokenStarts(const Operands& operands, const Attributes& /*attributes*/) {
  const int64_t count = operands.in(1).intAt(0);
  const int64_t leastLength = ops::leastSequenceLength(count, operands.in(2).intAt(0));
  int64_t* start = operands.out().data<int64_t>();
  for (const int64_t last : operands.in(0).elements<const int64_t>()) {
    if (last + 1 < leastLength) {
      fail(ErrorCode::InvalidArgument, "seqlens_k has ", last, ", but must be at least ",
           leastLength - 1, " for ", count, " new token(s)");
    }
    *start++ = std::max<int64_t>(last + 1 - count, 0);
  }
}

}  // namespace

void addCacheKernels(KernelTable& table) {
  table.add(ops::kAppendToCache, create<AppendKernel>, [](const Graph& graph, const Node& node) {
    return graph.value(node.input(ops::kFresh)).type.dtype == DType::Float32;
  });
  table.add(ops::kTokenStarts, plainKernel(findTokenStarts));
}

}  // namespace heddle::cpu
