// Softmax, LogSoftmax, LayerNormalization and RMSNormalization over contiguous rows of float32,
// with one row in each tile. Other forms of these operators run as their expansions.

#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/common/strided_axes.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/normalize.h"

namespace heddle::cpu {
namespace {

class RowKernel : public TiledKernel {
 protected:
  explicit RowKernel(const Attributes& attributes) : axis_(attributes.integer("axis")) {}

  Work prepare(const Operands& operands) override {
    const Tensor& x = operands.in();
    length_ = x.sizeBetween(normalizeAxis(axis_, x.rank()), x.rank());
    return {.tiles = x.size() / length_, .tileCost = uint64_t{8} * length_};
  }

  size_t length() const { return length_; }

 private:
  int64_t axis_;
  size_t length_ = 0;
};

class SoftmaxKernel final : public RowKernel {
 public:
  using Microkernel = decltype(&softmaxRow);

  SoftmaxKernel(Microkernel microkernel, const Attributes& attributes)
      : RowKernel(attributes), microkernel_(microkernel) {}

 private:
  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    for (size_t start = first * length(); start < last * length(); start += length()) {
      microkernel_(operands.in().data<float>() + start, operands.out().data<float>() + start,
                   length());
    }
  }

  Microkernel microkernel_;
};

/// The axes of `target`, with the strides of an operand that is broadcast to it.
StridedAxes broadcastAxes(const Shape& shape, const Shape& target) {
  StridedAxes axes;
  size_t stride = 1;
  for (size_t back = 1; back <= target.size(); ++back) {
    const auto own = static_cast<size_t>(back <= shape.size() ? shape[shape.size() - back] : 1);
    axes.addOuter(static_cast<size_t>(target[target.size() - back]), own == 1 ? 0 : stride);
    stride *= own;
  }
  return axes;
}

/// Scale and bias may broadcast in any way: along the row in a layer norm, and by channel in an
/// instance or group norm.
class NormalizationKernel final : public RowKernel {
 public:
  using Measure = decltype(&layerStandardizer);

  NormalizationKernel(Measure measure, const Attributes& attributes)
      : RowKernel(attributes), measure_(measure), epsilon_(attributes.real("epsilon")) {}

 private:
  Work prepare(const Operands& operands) override {
    const Work work = RowKernel::prepare(operands);
    const Shape& shape = operands.in().shape();
    scale_ = broadcastAxes(operands.in(1).shape(), shape);
    bias_ = broadcastAxes(operands.has(2) ? operands.in(2).shape() : Shape(), shape);
    run_ = std::min({length(), scale_.inner().length, bias_.inner().length});
    return work;
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    static constexpr float kNoBias = 0;
    const float* x = operands.in().data<float>();
    const float* scale = operands.in(1).data<float>();
    const float* bias = operands.has(2) ? operands.in(2).data<float>() : &kNoBias;
    for (size_t start = first * length(); start < last * length(); start += length()) {
      const Standardizer standardizer = measure_(x + start, length(), epsilon_);
      for (size_t at = start; at < start + length(); at += run_) {
        standardize(x + at, operands.out().data<float>() + at, run_, standardizer,
                    {scale + scale_.offsetOf(at), scale_.inner().stride == 0},
                    {bias + bias_.offsetOf(at), bias_.inner().stride == 0});
      }
    }
  }

  Measure measure_;
  double epsilon_;
  StridedAxes scale_;
  StridedAxes bias_;
  /// Over this many elements, which divide a row, scale and bias are each contiguous or repeated.
  size_t run_ = 1;
};

bool isSoftmaxOfRows(const Graph& graph, const Node& node) {
  const ValueType& type = graph.value(node.inputs[0]).type;
  if (type.dtype != DType::Float32 || !type.shape) return false;
  const size_t axis = normalizeAxis(node.attributes.integer("axis"), type.shape->size());
  return product(std::span(*type.shape).subspan(axis + 1)) == 1;
}

bool isFloat32WithoutStatistics(const Graph& graph, const Node& node) {
  return graph.value(node.inputs[0]).type.dtype == DType::Float32 &&
         graph.value(node.inputs[1]).type.dtype == DType::Float32 && node.outputs.size() == 1;
}

template <class K, class Microkernel>
KernelTable::Create rowKernel(Microkernel microkernel) {
  return [=](KernelRequest& request) { return copiesOf(K(microkernel, request.attributes)); };
}

}  // namespace

void addNormalizationKernels(KernelTable& table) {
  table.add("Softmax", rowKernel<SoftmaxKernel>(softmaxRow), isSoftmaxOfRows);
  table.add("LogSoftmax", rowKernel<SoftmaxKernel>(logSoftmaxRow), isSoftmaxOfRows);
  table.add("LayerNormalization", rowKernel<NormalizationKernel>(layerStandardizer),
            isFloat32WithoutStatistics);
  table.add("RMSNormalization", rowKernel<NormalizationKernel>(rmsStandardizer),
            isFloat32WithoutStatistics);
}

}  // namespace heddle::cpu
