// The gradients of a convolution's weights and of a pool's input, in float32 and channels-last.
#include "cpu/micro/image_gradients.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/gradients.h"
#include "cpu/matmul/blocking.h"
#include "cpu/matmul/packing.h"
#include "cpu/micro/gemm.h"
#include "ops/nn/window.h"

namespace heddle::cpu {
namespace {

using ops::WindowAxis;

std::span<const int64_t> spatialSizes(const Tensor& image) {
  return std::span(image.shape()).subspan(1, image.rank() - 2);
}

/// Gives each pixel of `pixels` a further axis, along which it becomes `count` pixels: `step`
/// apart, from `first` on.
void extend(std::vector<size_t>& pixels, const WindowAxis& axis, int64_t first, int64_t count,
            int64_t step) {
  std::vector<size_t> extended;
  for (const size_t outer : pixels) {
    for (int64_t i = 0; i < count; ++i) {
      extended.push_back(outer * static_cast<size_t>(axis.input) +
                         static_cast<size_t>(first + i * step));
    }
  }
  pixels = std::move(extended);
}

/// For each group, a matrix product whose depth is all the pixels of the batch. Its rows are the
/// elements of a window, which are read where they lie, and its columns are the filters.
///
/// The pixels are cut into chunks, so that a small result has enough tiles too. The first phase
/// sums each chunk on its own, and the second adds those up and lays them out as weights.
class WeightGradient final : public TiledKernel {
 public:
  explicit WeightGradient(const KernelRequest& request) : attributes_(request.attributes) {}

 private:
  /// The pixels whose windows and gradients stay in the first-level cache together.
  static constexpr size_t kBatch = 128;
  static constexpr size_t kChunk = 16 * kBatch;
  static constexpr size_t kTilePieces = 48;
  static constexpr size_t kTilePanels = 8;
  static constexpr size_t kMostSums = size_t{1} << 20;

  /// Rows whose elements are adjacent in a window.
  struct Piece {
    size_t offset;
    size_t firstRow;
    WeightSumLoop loop;
  };

  Work prepare(const Operands& operands) override {
    const Shape& weights = operands.out().shape();
    const auto axes =
        ops::windowAxes(attributes_, spatialSizes(operands.in()), std::span(weights).subspan(2));
    channels_ = static_cast<size_t>(operands.in().shape().back());
    groups_ = static_cast<size_t>(attributes_.integer("group"));
    inputs_ = static_cast<size_t>(weights[1]);
    outputs_ = static_cast<size_t>(weights[0]) / groups_;
    depthwise_ = inputs_ == 1 && outputs_ == 1 && groups_ % kPanelWidth == 0;
    if (depthwise_) std::swap(groups_, outputs_);

    std::vector<size_t> taps{0};
    windows_ = {0};
    for (const WindowAxis& axis : axes) {
      extend(taps, axis, 0, axis.kernel, axis.dilation);
      extend(windows_, axis, 0, axis.output, axis.stride);
    }
    rows_ = taps.size() * inputs_;
    findPieces(taps, groups_ == 1 && !depthwise_ && axes.back().dilation == 1
                         ? static_cast<size_t>(axes.back().kernel)
                         : 1);

    const size_t pixels = operands.in(1).sizeBetween(0, operands.in(1).rank() - 1);
    sums_ = checkedProduct({groups_, panelsFor(outputs_), rows_, kPanelWidth});
    const size_t mostChunks = std::max<size_t>(kMostSums / sums_, 1);
    chunks_ = Cut(pixels, std::max(kChunk, roundUp(pixels / mostChunks, kBatch)), kBatch);
    pieceBlocks_ = Cut(pieces_.size(), kTilePieces);
    panelBlocks_ = Cut(panelsFor(outputs_), kTilePanels);
    return {.tiles = chunks_.blocks() * groups_ * panelBlocks_.blocks() * pieceBlocks_.blocks(),
            .tileCost = uint64_t{chunks_.blockLength()} * rows_ / pieceBlocks_.blocks() *
                            panelBlocks_.blockLength() * kPanelWidth +
                        1,
            .scratchBytes = kBatch * kTilePanels * kPanelWidth * sizeof(float),
            .sharedBytes = checkedProduct({chunks_.blocks(), sums_, sizeof(float)})};
  }

  /// So many taps in a row are `adjacent`.
  void findPieces(const std::vector<size_t>& taps, size_t adjacent) {
    const Cut run(adjacent * inputs_, gemmTileRows());
    pieces_.clear();
    for (size_t tap = 0; tap < taps.size(); tap += adjacent) {
      for (size_t i = 0; i < run.blocks(); ++i) {
        pieces_.push_back({taps[tap] * channels_ + run.first(i), tap * inputs_ + run.first(i),
                           depthwise_ ? addDepthwiseProducts : outerProductLoop(run.lengthOf(i))});
      }
    }
  }

  void beforeTiles(const Operands& /*operands*/) override {
    std::fill_n(sumsAt(0, 0, 0), chunks_.blocks() * sums_, 0.0F);
  }

  std::optional<Work> nextPhase(const Operands& /*operands*/) override {
    if (phase() > 1) return std::nullopt;
    return Work{.tiles = groups_ * panelsFor(outputs_),
                .tileCost = uint64_t{chunks_.blocks() + 4} * rows_ * kPanelWidth};
  }

  /// A row of kPanelWidth for each tap and input.
  float* sumsAt(size_t chunk, size_t group, size_t panel) const {
    return reinterpret_cast<float*>(shared()) + chunk * sums_ +
           (group * panelsFor(outputs_) + panel) * rows_ * kPanelWidth;
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    for (size_t tile = first; tile < last; ++tile) {
      if (phase() == 0) {
        sumChunk(operands, tile, reinterpret_cast<float*>(scratch));
      } else {
        gatherPanel(operands.out(), tile / panelsFor(outputs_), tile % panelsFor(outputs_));
      }
    }
  }

  void sumChunk(const Operands& operands, size_t tile, float* panels) const {
    const auto next = [&](size_t count) { return std::exchange(tile, tile / count) % count; };
    const size_t pieceBlock = next(pieceBlocks_.blocks());
    const size_t panelBlock = next(panelBlocks_.blocks());
    const size_t group = next(groups_);
    const size_t chunk = tile;
    const std::span pieces = std::span(pieces_).subspan(pieceBlocks_.first(pieceBlock),
                                                        pieceBlocks_.lengthOf(pieceBlock));
    const size_t firstPanel = panelBlocks_.first(panelBlock);
    const size_t column = firstPanel * kPanelWidth;
    const size_t columns = std::min(panelBlocks_.blockLength() * kPanelWidth, outputs_ - column);
    const size_t imageSize = operands.in().sizeBetween(1, operands.in().rank());
    const size_t filters = groups_ * outputs_;

    const size_t end = chunks_.first(chunk) + chunks_.lengthOf(chunk);
    for (size_t pixel = chunks_.first(chunk); pixel < end; pixel += kBatch) {
      const size_t count = std::min(kBatch, end - pixel);
      std::array<const float*, kBatch> windows;
      const float* image = operands.in().data<float>() + pixel / windows_.size() * imageSize;
      for (size_t i = 0, window = pixel % windows_.size(); i < count; ++i, ++window) {
        if (window == windows_.size()) {
          image += imageSize;
          window = 0;
        }
        windows[i] = image + windows_[window] * channels_ + group * inputs_;
      }
      const float* gradients = operands.in(1).data<float>() + pixel * filters + group * outputs_;
      packPanels({gradients + column, filters}, count, columns, panels);
      for (const Piece& piece : pieces) {
        for (size_t panel = 0; panel < panelsFor(columns); ++panel) {
          piece.loop({{windows.data(), count}, panels + panel * count * kPanelWidth},
                     piece.offset + (depthwise_ ? column + panel * kPanelWidth : 0),
                     sumsAt(chunk, group, firstPanel + panel) + piece.firstRow * kPanelWidth);
        }
      }
    }
  }

  void gatherPanel(const Tensor& weights, size_t group, size_t panel) const {
    const size_t columns = std::min(kPanelWidth, outputs_ - panel * kPanelWidth);
    float* to = weights.data<float>() + (group * outputs_ + panel * kPanelWidth) * rows_;
    if (chunks_.blocks() == 0) return void(std::fill_n(to, columns * rows_, 0.0F));
    float* total = sumsAt(0, group, panel);
    for (size_t chunk = 1; chunk < chunks_.blocks(); ++chunk) {
      const float* part = sumsAt(chunk, group, panel);
      for (size_t i = 0; i < rows_ * kPanelWidth; ++i) total[i] += part[i];
    }
    const size_t taps = rows_ / inputs_;
    for (size_t column = 0; column < columns; ++column) {
      copyMatrix({total + column, kPanelWidth, inputs_ * kPanelWidth}, inputs_, taps,
                 to + column * rows_, taps);
    }
  }

  Attributes attributes_;
  size_t channels_ = 0;
  /// A depthwise convolution counts as one group, whose filters each read a channel of their own.
  bool depthwise_ = false;
  size_t groups_ = 1;
  /// The channels of one group.
  size_t inputs_ = 0;
  size_t outputs_ = 0;
  size_t rows_ = 0;
  /// The elements of one chunk's sums.
  size_t sums_ = 0;
  /// The first pixel of each window on an image.
  std::vector<size_t> windows_;
  std::vector<Piece> pieces_;
  Cut chunks_;
  Cut pieceBlocks_;
  Cut panelBlocks_;
};

/// Windows may overlap, so a tile is all of them on some channels of one image.
class PoolGradient final : public TiledKernel {
 public:
  explicit PoolGradient(const KernelRequest& request)
      : attributes_(request.attributes), picks_(attributes_.string("reduction") == "max") {}

 private:
  static constexpr size_t kTileChannels = 64;

  Work prepare(const Operands& operands) override {
    const Tensor& image = operands.in();
    const auto channels = static_cast<size_t>(image.shape().back());
    const auto axes =
        ops::windowAxes(attributes_, spatialSizes(image), attributes_.ints("kernel_shape"));
    const size_t windows = elementCount(spatialSizes(operands.in(1)));
    starts_ = {0};
    taps_.clear();
    for (size_t window = 0; window < windows; ++window) {
      std::vector<size_t> pixels{0};
      size_t inner = windows;
      for (const WindowAxis& axis : axes) {
        inner /= static_cast<size_t>(axis.output);
        const int64_t position = static_cast<int64_t>(window / inner) % axis.output;
        const auto [first, last] = axis.tapsInside(position);
        extend(pixels, axis, axis.start(position) + first * axis.dilation, last - first,
               axis.dilation);
      }
      for (const size_t pixel : pixels) taps_.push_back(pixel * channels);
      starts_.push_back(taps_.size());
    }
    blocks_ = Cut(channels, kTileChannels, kTileChannels / 4);
    return {.tiles = image.sizeBetween(0, 1) * blocks_.blocks(),
            .tileCost = uint64_t{taps_.size() + 1} * blocks_.blockLength() * 2};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const Tensor& x = operands.in();
    const auto channels = static_cast<size_t>(x.shape().back());
    const size_t imageSize = x.sizeBetween(1, x.rank());
    for (size_t tile = first; tile < last; ++tile) {
      const size_t image = tile / blocks_.blocks();
      const size_t channel = blocks_.first(tile % blocks_.blocks());
      const size_t count = blocks_.lengthOf(tile % blocks_.blocks());
      const size_t start = image * imageSize + channel;
      float* result = operands.out().data<float>() + start;
      const size_t run = count == channels ? imageSize : count;
      for (size_t at = 0; at < imageSize; at += std::max(run, channels))
        std::fill_n(result + at, run, 0.0F);
      spreadPoolGradient(
          {starts_, taps_.data(), count, channels}, picks_ ? x.data<float>() + start : nullptr,
          operands.in(1).data<float>() + image * (starts_.size() - 1) * channels + channel, result);
    }
  }

  Attributes attributes_;
  bool picks_;
  std::vector<size_t> starts_;
  std::vector<size_t> taps_;
  Cut blocks_;
};

}  // namespace

void addImageGradientKernels(KernelTable& table) {
  table.add("heddle.ConvWeightGradient", kLowered, isTunableGradient);
  table.add("heddle.PoolGradient", kLowered, isTunableGradient);
  table.add(kChannelsLastWeightGradient, create<WeightGradient>);
  table.add(kChannelsLastPoolGradient, create<PoolGradient>);
}

}  // namespace heddle::cpu
