#include "cpu/conv/conv_kernel.h"

#include <algorithm>

#include "cpu/lower/products.h"
#include "cpu/matmul/packing.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {

Filters::Filters(const Attributes& attributes, bool transposed, const Shape& weights)
    : groups(static_cast<size_t>(attributes.integer("group"))),
      inputs(static_cast<size_t>(weights[1])),
      outputs(static_cast<size_t>(weights[0]) / groups),
      taps(elementCount(std::span(weights).subspan(2))),
      inputStride(taps),
      outputStride(inputs * taps) {
  if (!transposed) return;
  std::swap(inputs, outputs);
  std::swap(inputStride, outputStride);
}

ConvKernel::ConvKernel(const KernelRequest& request)
    : attributes_(request.attributes),
      transposed_(request.node.is(kChannelsLastConvTranspose)),
      planar_(request.attributes.has(kPlanarInput)),
      epilogue_(request.attributes) {}

void ConvKernel::describe(const Shape& weights) {
  filters_ = Filters(attributes_, transposed_, weights);
  tapOrder_ = ConvGeometry::tapOrder(attributes_, transposed_, weights);
  zeros_.resize(filters_.groups * filters_.inputs);
}

void ConvKernel::packIfConstant(KernelRequest& request, std::string_view layout) {
  const Tensor* constant = request.constant(1);
  // Without elements, the weights' shape is bounded by nothing until the result's is known.
  if (constant == nullptr || constant->size() == 0) return;
  describe(constant->shape());
  std::string key = text(layout, " in groups: ", filters_.groups);
  if (transposed_) key += text(", transposed: ", tapOrder_);
  packed_ = request.pack(1, key, [&](const Tensor& weights) {
    Tensor packed = Tensor::allocate(DType::Float32, packedShape());
    pack(weights.data<float>(), packed.data<float>());
    return packed;
  });
  constantWeights_ = true;
}

TiledKernel::Work ConvKernel::prepare(const Operands& operands) {
  const Shape& weights = operands.in(1).shape();
  if (!constantWeights_) {
    describe(weights);
    const Shape shape = packedShape();
    if (!packed_ || packed_.shape() != shape) packed_ = Tensor::allocate(DType::Float32, shape);
  }
  Shape input = operands.in().shape();
  if (planar_) {
    input.erase(input.begin() + 1);
    input.push_back(1);
  } else {
    // They are more than the operand's if a pointwise convolution comes first.
    input.back() = static_cast<int64_t>(filters_.groups * filters_.inputs);
  }
  geometry_ = ConvGeometry(attributes_, transposed_, input, weights);
  return cut();
}

void ConvKernel::beforeTiles(const Operands& operands) {
  if (constantWeights_ || packed_.size() == 0) return;
  pack(operands.in(1).data<float>(), packed_.data<float>());
}

Destination ConvKernel::destinationAt(const Operands& operands, const ConvGeometry::Phase& phase,
                                      size_t line, size_t x) const {
  Destination to = epilogue_.destination(operands, filters_.groups * filters_.outputs)
                       .from(phase.outputPixel(line) + x * phase.outputStep(), 0);
  to.resultStride *= phase.outputStep();
  to.residualStride = to.resultStride;
  return to;
}

void ConvKernel::packPanel(const float* weights, size_t group, size_t output, float* panel) const {
  const float* first = weights + group * filters_.inputs * filters_.outputs * filters_.taps +
                       output * filters_.outputStride;
  for (const size_t tap : tapOrder_) {
    packPanels({first + tap, filters_.inputStride, filters_.outputStride}, filters_.inputs,
               std::min(kPanelWidth, filters_.outputs - output), panel);
    panel += filters_.inputs * kPanelWidth;
  }
}

}  // namespace heddle::cpu
