#include "cpu/conv/pointwise_lines.h"

#include <utility>

#include "cpu/lower/pointwise_depthwise.h"
#include "cpu/matmul/blocking.h"
#include "cpu/matmul/packing.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {

PointwiseLines::PointwiseLines(KernelRequest& request)
    : inputs_(request.constant(kPointwiseWeights)->sizeBetween(1, 2)),
      outputs_(request.constant(kPointwiseWeights)->sizeBetween(0, 1)),
      epilogue_(pointwiseAttributes(request.attributes)) {
  panels_ = request.pack(kPointwiseWeights, "pointwise panels", [&](const Tensor& weights) {
    Tensor packed =
        Tensor::allocate(DType::Float32, shapeOfSizes({panelsFor(outputs_), inputs_, kPanelWidth}));
    packPanels({weights.data<float>(), 1, inputs_}, inputs_, outputs_, packed.data<float>());
    return packed;
  });
}

const float* PointwiseLines::line(const Operands& operands, const Ring& ring, size_t number) const {
  const size_t place = number % ring.numbers.size();
  float* line = ring.lines + place * ring.linePixels * outputs_;
  if (std::exchange(ring.numbers[place], number) == number) return line;

  Destination to = epilogue_.destination(operands, outputs_);
  to.result = line;
  to.bias = operands.has(kPointwiseBias) ? operands.in(kPointwiseBias).data<float>() : nullptr;
  to.residual = nullptr;
  gemm(ring.linePixels, inputs_, operands.in().data<float>() + number * ring.linePixels * inputs_,
       inputs_, {panels_.data<float>(), inputs_ * kPanelWidth, outputs_}, to);
  epilogue_.activateAside(operands, {line, ring.linePixels * outputs_});
  return line;
}

}  // namespace heddle::cpu
