// The kernels of convolutions: the tuned ones for float32, and a plain one for float64.
#include <algorithm>
#include <array>

#include "cpu/conv/conv_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/pointwise_depthwise.h"
#include "cpu/lower/products.h"

namespace heddle::cpu {
namespace {

KernelFactory createChannelsLast(KernelRequest& request) {
  for (const auto candidate : {createLineConv, createPatchConv, createWinogradConv,
                               createDepthwiseConv, createToomCookConv}) {
    if (KernelFactory factory = candidate(request)) return factory;
  }
  return createGemmConv(request);
}

/// Either direction in ONNX's own layout. A tile is one channel of one image of the result.
class Float64Conv final : public TiledKernel {
 public:
  explicit Float64Conv(const KernelRequest& request)
      : attributes_(request.attributes), transposed_(request.node.is("ConvTranspose")) {}

 private:
  Work prepare(const Operands& operands) override {
    const Tensor& x = operands.in();
    const Shape& weights = operands.in(1).shape();
    const auto axesOf = transposed_ ? ops::transposedWindowAxes : ops::windowAxes;
    axes_ = axesOf(attributes_, std::span(x.shape()).subspan(2), std::span(weights).subspan(2));
    filters_ = Filters(attributes_, transposed_, weights);
    const size_t tiles = operands.out().sizeBetween(0, 2);
    return {.tiles = tiles,
            .tileCost = uint64_t{operands.out().size() / tiles} * filters_.inputs * filters_.taps};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const Tensor& x = operands.in();
    const size_t inputSize = x.sizeBetween(2, x.rank());
    const size_t outputSize = operands.out().sizeBetween(2, x.rank());
    const size_t channels = filters_.groups * filters_.outputs;
    for (size_t plane = first; plane < last; ++plane) {
      const size_t channel = plane % channels;
      const size_t group = channel / filters_.outputs;
      double* y = operands.out().data<double>() + plane * outputSize;
      std::fill_n(y, outputSize, operands.has(2) ? operands.in(2).data<double>()[channel] : 0);
      for (size_t i = 0; i < filters_.inputs && inputSize > 0; ++i) {
        const size_t source = plane / filters_.outputs * filters_.inputs + i;
        const size_t kernel = group * filters_.inputs * filters_.outputs * filters_.taps +
                              channel % filters_.outputs * filters_.outputStride +
                              i * filters_.inputStride;
        accumulate(
            {x.data<double>() + source * inputSize, operands.in(1).data<double>() + kernel, y}, 0,
            {});
      }
    }
  }

  struct Planes {
    const double* x;
    const double* kernel;
    double* y;
  };

  void accumulate(const Planes& planes, size_t index, ops::WindowMeeting outer) const {
    const ops::WindowAxis& axis = axes_[index];
    for (int64_t position = 0; position < axis.output; ++position) {
      const auto [first, last] = axis.tapsInside(position);
      for (int64_t tap = first; tap < last; ++tap) {
        const ops::WindowMeeting at = outer.along(axis, position, tap);
        if (index + 1 < axes_.size()) {
          accumulate(planes, index + 1, at);
        } else if (transposed_) {
          planes.y[at.element] += planes.x[at.position] * planes.kernel[at.tap];
        } else {
          planes.y[at.position] += planes.x[at.element] * planes.kernel[at.tap];
        }
      }
    }
  }

  Attributes attributes_;
  bool transposed_;
  std::vector<ops::WindowAxis> axes_;
  Filters filters_;
};

KernelFactory createFloat64(KernelRequest& request) {
  if (request.dtype() != DType::Float64) fail(ErrorCode::Internal, "a convolution was not lowered");
  return copiesOf(Float64Conv(request));
}

}  // namespace

void addConvKernels(KernelTable& table) {
  table.add("Conv", createFloat64);
  table.add("ConvTranspose", createFloat64);
  table.add(kChannelsLastConv, createChannelsLast);
  table.add(kChannelsLastConvTranspose, createChannelsLast);
  table.add(kPointwiseDepthwiseConv, createDepthwiseConv);
}

}  // namespace heddle::cpu
