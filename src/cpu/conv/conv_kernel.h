// What the kernels of channels-last convolutions share, and the choice between them.
#pragma once

#include <string_view>
#include <vector>

#include "cpu/common/cpu_kernel.h"
#include "cpu/common/epilogue.h"
#include "cpu/conv/geometry.h"
#include "cpu/matmul/blocking.h"

namespace heddle::cpu {

/// The sizes of a convolution's weights, and where ONNX's layout for its direction keeps each.
struct Filters {
  Filters() = default;
  Filters(const Attributes& attributes, bool transposed, const Shape& weights);

  size_t groups = 1;
  /// The channels of one group.
  size_t inputs = 0;
  size_t outputs = 0;
  size_t taps = 0;
  size_t inputStride = 0;
  size_t outputStride = 0;
};

/// Keeps the weights packed: once if they are constant, and otherwise in each run.
class ConvKernel : public TiledKernel {
 protected:
  /// So many tiles keep a few threads evenly busy.
  static constexpr size_t kEnoughTiles = 8;

  explicit ConvKernel(const KernelRequest& request);

  /// For the constructor of the final class. `layout` names its arrangement.
  void packIfConstant(KernelRequest& request, std::string_view layout);

  /// The shape of the packed weights, and how they are made. Both may read filters() and
  /// tapOrder().
  virtual Shape packedShape() const = 0;
  virtual void pack(const float* weights, float* packed) const = 0;

  /// TiledKernel::prepare, once the geometry is known.
  virtual Work cut() = 0;

  void beforeTiles(const Operands& operands) override;

  /// Whether the input has its channels first. The geometry is then that of one of its planes.
  bool planar() const { return planar_; }
  const Filters& filters() const { return filters_; }
  const std::vector<size_t>& tapOrder() const { return tapOrder_; }
  const ConvGeometry& geometry() const { return geometry_; }
  const Epilogue& epilogue() const { return epilogue_; }
  const float* packed() const { return packed_.data<float>(); }

  /// Brings `count` packed weights from `first` on into the cache, ahead of their first use.
  void fetch(const float* first, size_t count) const {
    fetchWeights(packed_, std::as_bytes(std::span(first, count)));
  }

  /// A pixel of padding.
  const float* zeros() const { return zeros_.data(); }

  /// The pixels of a phase from one on, as far as the end of its line.
  Destination destinationAt(const Operands& operands, const ConvGeometry::Phase& phase, size_t line,
                            size_t x) const;

  /// Packs the panel of a group's outputs from `output` on: for each tap, a row for each input.
  void packPanel(const float* weights, size_t group, size_t output, float* panel) const;

 private:
  Work prepare(const Operands& operands) final;
  void describe(const Shape& weights);

  Attributes attributes_;
  bool transposed_;
  bool planar_;
  Epilogue epilogue_;
  Filters filters_;
  std::vector<size_t> tapOrder_;
  ConvGeometry geometry_;
  std::vector<float> zeros_;
  Tensor packed_;
  bool constantWeights_ = false;
};

/// Each of these but the last is empty if its kernel does not suit the node.
KernelFactory createLineConv(KernelRequest& request);
KernelFactory createPatchConv(KernelRequest& request);
KernelFactory createWinogradConv(KernelRequest& request);
KernelFactory createDepthwiseConv(KernelRequest& request);
KernelFactory createToomCookConv(KernelRequest& request);
KernelFactory createGemmConv(KernelRequest& request);

}  // namespace heddle::cpu
