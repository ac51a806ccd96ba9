// Kernels that quantise and dequantise. The general ones lay out a scale and a zero point for each
// element of a strip, and apply the elementwise loops to that in float32. Activations, which are
// bytes with one scale, have loops of their own.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/quantized.h"
#include "cpu/micro/element_loops.h"
#include "cpu/micro/quantize.h"

namespace heddle::cpu {
namespace {

/// A multiple of four, so that strips of packed elements start on a byte.
constexpr size_t kFloatsInStrip = 1024;
using Floats = std::array<float, kFloatsInStrip>;

struct Workspace {
  void apply(Opcode opcode, const Floats& operand) {
    findElementLoop(opcode,
                    DType::Float32)({{values.data(), operand.data()}, values.data(), count});
  }

  /// Leaves the elements with no more digits than `dtype` has.
  void roundTo(DType dtype, Floats& elements) const {
    if (!isHalfFloat(dtype)) return;
    std::array<uint16_t, kFloatsInStrip> halves;
    convert(DType::Float32, elements.data(), dtype, halves.data(), count);
    convert(dtype, halves.data(), DType::Float32, elements.data(), count);
  }

  Floats values;
  Floats scales;
  Floats zeroPoints;
  size_t count;
};

/// A tile is a strip.
class LinearKernel : public TiledKernel {
 public:
  explicit LinearKernel(const Attributes& attributes)
      : axis_(attributes.integer("axis")), blockSize_(attributes.integer("block_size")) {}

 protected:
  /// Turns the workspace's values into elements of the result, from `first` on.
  virtual void finish(Workspace& workspace, const Tensor& result, size_t first) const = 0;

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& x = operands.in();
    auto& workspace = *reinterpret_cast<Workspace*>(scratch);
    for (size_t tile = first; tile < last; ++tile) {
      const size_t start = tile * kFloatsInStrip;
      workspace.count = std::min(kFloatsInStrip, x.size() - start);
      if (tile == first || scales_.size() > 1) layOutParameters(start, workspace);
      convert(x.dtype(), x.data() + byteOffset(x.dtype(), start), DType::Float32,
              workspace.values.data(), workspace.count);
      finish(workspace, operands.out(), start);
    }
  }

 private:
  /// The parameters of consecutive elements: `length` times the one at `index`, or as many from it.
  struct Run {
    size_t index;
    size_t length;
    bool repeated;
  };

  Work prepare(const Operands& operands) override {
    const Tensor& x = operands.in();
    scales_.resize(operands.in(1).size());
    zeroPoints_.resize(scales_.size());
    if (scales_.size() > 1) {
      const size_t axis = normalizeAxis(axis_, x.rank());
      length_ = static_cast<size_t>(x.shape()[axis]);
      inner_ = x.sizeBetween(axis + 1, x.rank());
      block_ = static_cast<size_t>(std::min(blockSize_, x.shape()[axis]));
    }
    return {(x.size() - 1) / kFloatsInStrip + 1, kFloatsInStrip, sizeof(Workspace)};
  }

  void beforeTiles(const Operands& operands) override {
    const auto read = [&](size_t input, std::vector<float>& to) {
      convert(operands.in(input).dtype(), operands.in(input).data(), DType::Float32, to.data(),
              to.size());
    };
    read(1, scales_);
    if (operands.has(2)) read(2, zeroPoints_);
  }

  Run runAt(size_t position) const {
    if (scales_.size() == 1) return {0, kFloatsInStrip, true};
    const size_t within = position % inner_;
    const size_t along = position / inner_ % length_;
    if (block_ == 0) {
      return inner_ == 1 ? Run{along, length_ - along, false} : Run{along, inner_ - within, true};
    }
    const size_t blocks = (length_ - 1) / block_ + 1;
    const size_t block = position / inner_ / length_ * blocks + along / block_;
    if (inner_ > 1) return {block * inner_ + within, inner_ - within, false};
    return {block, std::min(block_ - along % block_, length_ - along), true};
  }

  void layOutParameters(size_t first, Workspace& workspace) const {
    for (size_t done = 0; done < workspace.count;) {
      const Run run = runAt(first + done);
      const size_t length = std::min(run.length, workspace.count - done);
      if (run.repeated) {
        std::fill_n(&workspace.scales[done], length, scales_[run.index]);
        std::fill_n(&workspace.zeroPoints[done], length, zeroPoints_[run.index]);
      } else {
        std::copy_n(&scales_[run.index], length, &workspace.scales[done]);
        std::copy_n(&zeroPoints_[run.index], length, &workspace.zeroPoints[done]);
      }
      done += length;
    }
  }

  int64_t axis_;
  int64_t blockSize_;
  /// The operand is [any, length_, inner_]; a block_ of zero means a parameter for each index.
  size_t length_ = 1;
  size_t inner_ = 1;
  size_t block_ = 0;
  std::vector<float> scales_;
  std::vector<float> zeroPoints_;
};

void store(const Workspace& workspace, const Tensor& result, size_t first) {
  convert(DType::Float32, workspace.values.data(), result.dtype(),
          result.data() + byteOffset(result.dtype(), first), workspace.count);
}

class DequantizeKernel final : public LinearKernel {
 public:
  using LinearKernel::LinearKernel;

 private:
  void finish(Workspace& workspace, const Tensor& result, size_t first) const override {
    workspace.apply(Opcode::Sub, workspace.zeroPoints);
    workspace.apply(Opcode::Mul, workspace.scales);
    store(workspace, result, first);
  }
};

class QuantizeKernel final : public LinearKernel {
 public:
  explicit QuantizeKernel(const KernelRequest& request)
      : LinearKernel(request.attributes),
        precision_(request.attributes.flag("precision") ? request.attributes.dtype("precision")
                                                        : request.dtype(1)),
        saturate_(request.attributes.flag("saturate")) {}

 private:
  void finish(Workspace& workspace, const Tensor& result, size_t first) const override {
    const DType dtype = result.dtype();
    workspace.roundTo(precision_, workspace.values);
    workspace.roundTo(precision_, workspace.scales);
    workspace.apply(Opcode::Div, workspace.scales);
    workspace.roundTo(precision_, workspace.values);
    if (isInteger(dtype)) {
      const float span = std::ldexp(1.0F, bitsOf(dtype));
      const float low = isSignedInteger(dtype) ? -span / 2 : 0;
      for (size_t i = 0; i < workspace.count; ++i) {
        const float whole = std::nearbyint(workspace.values[i]) + workspace.zeroPoints[i];
        workspace.values[i] = std::min(std::max(low, whole), low + span - 1);
      }
    } else {
      workspace.apply(Opcode::Add, workspace.zeroPoints);
      if (saturate_) {
        const auto largest =
            static_cast<float>(decodeNarrowFloat(dtype, encodeNarrowFloat(dtype, HUGE_VAL, true)));
        for (size_t i = 0; i < workspace.count; ++i) {
          workspace.values[i] = std::clamp(workspace.values[i], -largest, largest);
        }
      }
    }
    store(workspace, result, first);
  }

  DType precision_;
  bool saturate_;
};

/// Either direction. A tile is a strip.
class ByteKernel final : public TiledKernel {
  Work prepare(const Operands& operands) override {
    return {(operands.in().size() - 1) / kFloatsInStrip + 1, 2 * kFloatsInStrip};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const Tensor& x = operands.in();
    const Tensor& y = operands.out();
    const ByteQuantization quantization{
        *operands.in(1).data<float>(),
        operands.has(2) ? *operands.in(2).data<uint8_t>() : uint8_t{0},
        x.dtype() == DType::Int8 || y.dtype() == DType::Int8};
    const size_t start = first * kFloatsInStrip;
    const size_t count = std::min(last * kFloatsInStrip, x.size()) - start;
    if (x.dtype() == DType::Float32) {
      quantizeToBytes(x.data<float>() + start, count, quantization, y.data<uint8_t>() + start);
    } else {
      dequantizeBytes(x.data<uint8_t>() + start, count, quantization, y.data<float>() + start);
    }
  }
};

/// Each tile finds the range of its elements. Those bounds then have the range of the whole.
class ChooseKernel final : public TiledKernel {
  static constexpr size_t kTileLength = 8 * kFloatsInStrip;

  static size_t tilesFor(const Tensor& x) { return (x.size() + kTileLength - 1) / kTileLength; }

  Work prepare(const Operands& operands) override {
    const size_t tiles = tilesFor(operands.in());
    return {.tiles = tiles, .tileCost = 2 * kTileLength, .sharedBytes = tiles * sizeof(FloatRange)};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const Tensor& x = operands.in();
    for (size_t tile = first; tile < last; ++tile) {
      const size_t start = tile * kTileLength;
      reinterpret_cast<FloatRange*>(shared())[tile] =
          rangeWithZero(x.data<float>() + start, std::min(kTileLength, x.size() - start));
    }
  }

  std::optional<Work> nextPhase(const Operands& operands) override {
    const auto [low, high] =
        rangeWithZero(reinterpret_cast<const float*>(shared()), 2 * tilesFor(operands.in()));
    const float scale = low == high ? 1 : (high - low) / 255;
    const float below = -low;
    *operands.out(0).data<float>() = scale;
    quantizeToBytes(&below, 1, {scale}, operands.out(1).data<uint8_t>());
    return std::nullopt;
  }
};

}  // namespace

void addQuantizationKernels(KernelTable& table) {
  for (const std::string_view op : {kQuantizeBytes, kDequantizeBytes}) {
    table.add(op, create<ByteKernel>);
  }
  table.add(kChooseQuantization, create<ChooseKernel>);
  table.add("DynamicQuantizeLinear", kLowered);
  table.add("QuantizeLinear", create<QuantizeKernel>);
  table.add("DequantizeLinear", create<DequantizeKernel>);
}

}  // namespace heddle::cpu
