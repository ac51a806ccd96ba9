// TfIdfVectorizer. A tile is one row of tokens.
#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

/// The n-grams of the pool, as a prefix tree. Integer tokens are spelled in decimal.
class NgramTree {
 public:
  /// The empty n-gram, which is also what next() gives where the pool has no way on.
  static constexpr size_t kRoot = 0;
  static constexpr int64_t kNoColumn = -1;

  NgramTree(const Attributes& attributes, bool isText) {
    std::vector<std::string> pool;
    if (isText) {
      pool = attributes.strings("pool_strings");
    } else {
      for (const int64_t token : attributes.ints("pool_int64s")) pool.push_back(text(token));
    }
    const Ints& starts = attributes.ints("ngram_counts");
    auto column = attributes.ints("ngram_indexes").begin();
    for (size_t n = 1; n <= starts.size(); ++n) {
      const size_t end = n < starts.size() ? static_cast<size_t>(starts[n]) : pool.size();
      for (auto at = static_cast<size_t>(starts[n - 1]); at < end; at += n) {
        add(std::span(pool).subspan(at, n), *column++);
      }
    }
  }

  size_t next(size_t node, const std::string& token) const {
    const auto edge = edges_.find({node, token});
    return edge == edges_.end() ? kRoot : edge->second;
  }

  /// Where the n-gram that ends at a node is counted.
  int64_t column(size_t node) const { return columns_[node]; }

 private:
  void add(std::span<const std::string> ngram, int64_t column) {
    size_t node = kRoot;
    for (const std::string& token : ngram) {
      node = edges_.try_emplace({node, token}, columns_.size()).first->second;
      if (node == columns_.size()) columns_.push_back(kNoColumn);
    }
    columns_[node] = column;
  }

  std::map<std::pair<size_t, std::string>, size_t> edges_;
  Ints columns_{kNoColumn};
};

class TfIdfKernel final : public TiledKernel {
 public:
  TfIdfKernel(const Attributes& attributes, bool isText)
      : tree_(std::make_shared<NgramTree>(attributes, isText)),
        shortest_(attributes.integer("min_gram_length")),
        longest_(attributes.integer("max_gram_length")),
        mostSkipped_(attributes.integer("max_skip_count")),
        countsOnce_(attributes.string("mode") == "IDF") {
    if (attributes.string("mode") != "TF" && attributes.has("weights")) {
      weights_ = attributes.reals("weights");
    }
  }

 private:
  Work prepare(const Operands& operands) override {
    const Tensor& input = operands.in();
    return {.tiles = input.sizeBetween(0, input.rank() - 1),
            .tileCost = static_cast<uint64_t>(operands.out().dim(-1) + 256 * input.dim(-1)),
            .callerOnly = true};
  }

  void compute(const Operands& operands, size_t first, size_t last, std::byte*) const override {
    const Tensor& input = operands.in();
    const auto width = static_cast<size_t>(operands.out().dim(-1));
    std::vector<std::string> tokens(static_cast<size_t>(input.dim(-1)));
    for (size_t row = first; row < last; ++row) {
      size_t at = row * tokens.size();
      for (std::string& token : tokens) {
        token = input.dtype() == DType::String ? text(input.stringAt(at)) : text(input.intAt(at));
        ++at;
      }
      float* counts = operands.out().data<float>() + row * width;
      std::fill_n(counts, width, 0.0F);
      count(tokens, counts);
      for (size_t i = 0; i < width; ++i) {
        if (countsOnce_) counts[i] = std::min(counts[i], 1.0F);
        if (!weights_.empty()) counts[i] *= static_cast<float>(weights_[i]);
      }
    }
  }

  void count(const std::vector<std::string>& tokens, float* counts) const {
    const auto longestStep =
        static_cast<size_t>(std::min<int64_t>(mostSkipped_, std::ssize(tokens))) + 1;
    for (size_t step = 1; step <= longestStep; ++step) {
      // A single token is the same whatever is skipped, so it counts only once.
      const int64_t shortest = step == 1 ? shortest_ : std::max<int64_t>(shortest_, 2);
      for (size_t start = 0; start < tokens.size(); ++start) {
        size_t node = NgramTree::kRoot;
        int64_t length = 1;
        for (size_t at = start; at < tokens.size() && length <= longest_; at += step, ++length) {
          node = tree_->next(node, tokens[at]);
          if (node == NgramTree::kRoot) break;
          const int64_t column = tree_->column(node);
          if (length >= shortest && column != NgramTree::kNoColumn) ++counts[column];
        }
      }
    }
  }

  std::shared_ptr<const NgramTree> tree_;
  int64_t shortest_;
  int64_t longest_;
  int64_t mostSkipped_;
  bool countsOnce_;
  /// By column of the result, as ONNX's reference implementation reads them.
  std::vector<double> weights_;
};

}  // namespace

void addTfIdfKernels(KernelTable& table) {
  table.add("TfIdfVectorizer", [](KernelRequest& request) {
    return copiesOf(TfIdfKernel(request.attributes, request.dtype() == DType::String));
  });
}

}  // namespace heddle::cpu
