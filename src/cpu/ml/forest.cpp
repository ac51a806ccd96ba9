// heddle.Forest: the scores of decision trees. A tile is a run of rows.
#include <algorithm>
#include <memory>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/ml/pack_forest.h"

namespace heddle::cpu {
namespace {

template <class Real>
class ForestKernel final : public TiledKernel {
 public:
  explicit ForestKernel(const Attributes& attributes)
      : tables_(std::make_shared<const ForestTables<Real>>(attributes)) {}

 private:
  /// Enough rows to repay bringing a chain of trees into the cache, if their keys fit beside it.
  static constexpr size_t kMostRows = 512;
  static constexpr size_t kMostScratchBytes = size_t{1} << 18;
  /// About what a row's walk through one tree costs, in multiply-adds.
  static constexpr uint64_t kTreeCost = 256;

  Work prepare(const Operands& operands) override {
    const PackedForest<Real>& forest = tables_->forest;
    const auto rows = static_cast<size_t>(operands.in().dim(0));
    const size_t blockBytes = checkedSize(static_cast<int64_t>(forest.blockBytes()));
    const size_t most = std::clamp<size_t>(kMostScratchBytes / blockBytes, 1, kMostRows / kWalks);
    const size_t blocks = std::min(most, (rows + kWalks - 1) / kWalks);
    tileRows_ = std::min(rows, blocks * kWalks);
    return {.tiles = (rows + tileRows_ - 1) / tileRows_,
            .tileCost = tileRows_ * (kTreeCost * forest.trees + forest.targets),
            .scratchBytes = blocks * blockBytes};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const PackedForest<Real>& forest = tables_->forest;
    const Tensor& x = operands.in();
    const auto features = static_cast<size_t>(x.dim(1));
    const size_t end = std::min(last * tileRows_, static_cast<size_t>(x.dim(0)));
    for (size_t row = first * tileRows_; row < end; row += tileRows_) {
      scoreRows(forest, x.data<Real>() + row * features, features, std::min(tileRows_, end - row),
                operands.out().data<Real>() + row * forest.targets, scratch);
    }
  }

  std::shared_ptr<const ForestTables<Real>> tables_;
  size_t tileRows_ = 0;
};

}  // namespace

void addForestKernels(KernelTable& table) {
  table.add("heddle.Forest", create<ForestKernel<float>>, takesFloat32);
  table.add("heddle.Forest", create<ForestKernel<double>>);
}

}  // namespace heddle::cpu
