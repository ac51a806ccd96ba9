// RotaryEmbedding in float32. A tile is every head of one token.
#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "ops/nn/head_view.h"

namespace heddle::cpu {
namespace {

/// Turns `pairs` complex numbers. Their real parts are `kStep` apart, with the imaginary ones `gap`
/// after them.
template <size_t kStep>
void rotate(const float* __restrict x, const float* cosines, const float* sines, size_t pairs,
            size_t gap, float* __restrict y) {
  for (size_t i = 0; i < pairs; ++i) {
    const float real = x[i * kStep];
    const float imaginary = x[i * kStep + gap];
    y[i * kStep] = real * cosines[i] - imaginary * sines[i];
    y[i * kStep + gap] = real * sines[i] + imaginary * cosines[i];
  }
}

class RotaryKernel final : public TiledKernel {
 public:
  explicit RotaryKernel(const Attributes& attributes)
      : interleaved_(attributes.flag("interleaved")),
        packedHeads_(attributes.integerOr("num_heads", 0)) {}

 private:
  enum Input : uint8_t { X, Cosines, Sines, Positions };

  Work prepare(const Operands& operands) override {
    const Shape& shape = operands.in(X).shape();
    rows_ = shape.size() == 4 ? ops::HeadView().locate(shape)
                              : ops::HeadView{.axes = {0, 2, 1}}.locate(
                                    {shape[0], shape[1], packedHeads_, shape[2] / packedHeads_});
    return {.tiles = rows_.batch * rows_.length,
            .tileCost = uint64_t{2} * rows_.heads * rows_.size};
  }

  void beforeTiles(const Operands& operands) override {
    if (!operands.has(Positions)) return;
    const int64_t count = std::min(operands.in(Cosines).dim(0), operands.in(Sines).dim(0));
    for (const int64_t position : operands.in(Positions).elements<int64_t>()) {
      if (position < -count || position >= count) {
        fail(ErrorCode::InvalidArgument, "the position ", position,
             " is out of range for caches of ", count, " rows");
      }
    }
  }

  static const float* anglesOf(const Operands& operands, Input input, size_t item, size_t token) {
    const Tensor& table = operands.in(input);
    const Shape& tokens = operands.in(operands.has(Positions) ? Positions : input).shape();
    const auto length = static_cast<size_t>(tokens[1]);
    size_t row = (tokens[0] == 1 ? 0 : item) * length + (length == 1 ? 0 : token);
    if (operands.has(Positions)) {
      const int64_t position = operands.in(Positions).data<int64_t>()[row];
      row = static_cast<size_t>(position < 0 ? position + table.shape()[0] : position);
    }
    return table.data<float>() + row * static_cast<size_t>(table.shape().back());
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const auto pairs = static_cast<size_t>(operands.in(Cosines).shape().back());
    for (size_t tile = first; tile < last; ++tile) {
      const size_t item = tile / rows_.length;
      const size_t token = tile % rows_.length;
      const float* cosines = anglesOf(operands, Cosines, item, token);
      const float* sines = anglesOf(operands, Sines, item, token);
      for (size_t head = 0; head < rows_.heads; ++head) {
        const float* x = operands.in(X).data<float>() + rows_.rowAt(item, head, token);
        float* y = operands.out().data<float>() + rows_.rowAt(item, head, token);
        if (interleaved_) {
          rotate<2>(x, cosines, sines, pairs, 1, y);
        } else {
          rotate<1>(x, cosines, sines, pairs, pairs, y);
        }
        std::copy(x + 2 * pairs, x + rows_.size, y + 2 * pairs);
      }
    }
  }

  bool interleaved_;
  int64_t packedHeads_;
  ops::StridedHeads rows_;
};

}  // namespace

void addRotaryKernels(KernelTable& table) {
  table.add("RotaryEmbedding", create<RotaryKernel>, takesFloat32);
}

}  // namespace heddle::cpu
