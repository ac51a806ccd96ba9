// Gradients of matrix products, convolutions and the determinant.
#include <algorithm>
#include <limits>

#include "autodiff/rules.h"
#include "autodiff/shapes.h"
#include "ops/nn/gradients.h"
#include "ops/nn/window.h"
#include "ops/quantized/transposed_product.h"

namespace heddle::autodiff {
namespace {

Value transposed(Value x) { return moveAxes(x, x.rank() - 1, x.rank() - 2); }

/// The rows of all the matrices of a stack, as one matrix.
Value allRows(Value x) { return x.rank() == 2 ? x : emit("Flatten", {x}, {{"axis", -1}}); }

Values matrixProduct(Backward& c) {
  Value a = c[0];
  Value b = c[1];
  Value g = c.g;
  if (b.rank() == 1) {
    b = unsqueeze(b, {-1});
    g = unsqueeze(g, {-1});
  }
  if (a.rank() == 1) {
    a = unsqueeze(a, {0});
    g = unsqueeze(g, {-2});
  }
  const Value ofLeft = sumTo(matmul(g, transposed(b)), a);
  // One matrix that serves a whole batch needs one product, rather than the sum of many.
  if (b.rank() == 2) {
    a = allRows(a);
    g = allRows(g);
  }
  // Where the factor is a transposition, as a layer's weights are, this makes the two cancel.
  const bool flips = b.producer("Transpose") != nullptr;
  return {ofLeft,
          sumTo(flips ? transposed(matmul(transposed(g), a)) : matmul(transposed(a), g), b)};
}

/// The weights stay narrow, unless their scales or zero points are trained, or g_idx reorders them.
Values blockQuantizedProduct(Backward& c) {
  if (c.wants(2) || c.wants(3) || c.has(4)) return c.throughExpansion();
  Values gradients(c.inputCount());
  gradients[0] = ops::transposedNBitsProduct({c.g, c[1], c[2], c[3]}, c.attributes);
  if (c.wants(5)) gradients[5] = reduce("ReduceSum", allRows(c.g), {0}, false);
  return gradients;
}

/// How the windows of a convolution, in either direction, lie on the larger of its two images.
class Windows {
 public:
  Windows(const Backward& c, Value image, Value positions)
      : attributes_(c.attributes.select({"strides", "dilations", "group"})),
        kernel_(slice(sizesOf(c[1]), 0, 2, c.y.rank())),
        pads_(ops::coveringPads(c.attributes, image, positions, kernel_)) {
    std::optional<Ints> pads = pads_.info().knownElements();
    if (!pads) return;
    // Less than a stride may be left over at the end, where no further window fits.
    const size_t rank = c.rank() - 2;
    Ints strides = attributes_.intsOr("strides", {});
    strides.resize(rank, 1);
    for (size_t axis = 0; axis < rank; ++axis) {
      int64_t& after = (*pads)[rank + axis];
      leftOver_.push_back(std::max<int64_t>(-after, 0));
      if (leftOver_.back() >= strides[axis]) return;
      after += leftOver_.back();
    }
    attributes_.set("pads", *pads);
    pads_ = {};
  }

  Value convolve(Value image, Value weights) const {
    return emit("Conv", {padded(image), weights}, attributes_);
  }

  Value convolveBack(Value positions, Value weights) const {
    if (pads_) {
      return ops::padImage(emit("ConvTranspose", {positions, weights}, attributes_), -pads_);
    }
    // A plain convolution has the better kernels.
    if (const std::optional<Ints> pads = mirroredPads(weights)) {
      return emit("Conv", {positions, mirrored(weights)},
                  Attributes(attributes_).set("pads", *pads));
    }
    return emit("ConvTranspose", {positions, weights},
                Attributes(attributes_).set("output_padding", leftOver_));
  }

  Value correlate(Value image, Value positions) const {
    return emit("heddle.ConvWeightGradient", {padded(image), positions, kernel_}, attributes_);
  }

 private:
  Value padded(Value image) const { return pads_ ? ops::padImage(image, pads_) : image; }

  /// The padding of the plain convolution that undoes this one, if there is such.
  std::optional<Ints> mirroredPads(Value weights) const {
    const std::optional<Ints> kernel = toInts(std::span(weights.shape()).subspan(2));
    if (!kernel) return std::nullopt;
    const auto axes = ops::transposedWindowAxes(Attributes(attributes_).erase("pads"),
                                                Ints(kernel->size(), 1), *kernel);
    Ints pads = attributes_.ints("pads");
    for (size_t i = 0; i < pads.size(); ++i) {
      const ops::WindowAxis& axis = axes[i % axes.size()];
      pads[i] = (axis.kernel - 1) * axis.dilation - pads[i];
      if (axis.stride != 1 || pads[i] < 0) return std::nullopt;
    }
    return pads;
  }

  /// Its weights: the taps reversed, and the inputs and outputs of each group exchanged.
  Value mirrored(Value weights) const {
    const int64_t groups = attributes_.integer("group");
    const Value outputs = dimOf(weights, 0) / groups;
    const Value inputs = dimOf(weights, 1);
    const Value grouped =
        reshape(weights, {groups, outputs, inputs, reduce("ReduceProd", kernel_, {0}, true)});
    const Value reversed = slice(grouped, 3, -1, std::numeric_limits<int64_t>::min(), -1);
    return reshape(moveAxes(reversed, 2, 1), {inputs * groups, outputs, kernel_});
  }

  Attributes attributes_;
  Value kernel_;
  /// Omitted where the attributes can state them.
  Value pads_;
  Ints leftOver_;
};

Value perChannel(Value gradient) {
  Ints axes = allAxes(gradient.rank());
  std::erase(axes, 1);
  return reduce("ReduceSum", gradient, axes, false);
}

Values convolution(Backward& c) {
  const Windows windows(c, c.x, c.y);
  return {windows.convolveBack(c.g, c[1]), windows.correlate(c.x, c.g), perChannel(c.g)};
}

Values transposedConvolution(Backward& c) {
  const Windows windows(c, c.y, c.x);
  return {windows.convolve(c.g, c[1]), windows.correlate(c.g, c.x), perChannel(c.g)};
}

/// The cofactors: that at (i, j) is the determinant once row i is the unit vector j. Unlike an
/// inverse they exist for every matrix, and need no further operator; but they take n⁵ steps.
Values determinant(Backward& c) {
  const Value indices = iota(c.builder, dimOf(c.x, -1));
  const Value identity = equal(unsqueeze(indices, {1}), indices);
  const Value replaced = where(unsqueeze(identity, {1, 3}),
                               unsqueeze(cast(identity, c.dtype()), {1}), unsqueeze(c.x, {-4, -3}));
  return {unsqueeze(c.g, {-2, -1}) * emit("Det", {replaced})};
}

constexpr NamedRule kProductRules[] = {
    {"MatMul", matrixProduct}, {"com.microsoft.MatMulNBits", blockQuantizedProduct},
    {"Conv", convolution},     {"ConvTranspose", transposedConvolution},
    {"Det", determinant},
};

}  // namespace

Rules productRules() { return kProductRules; }

}  // namespace heddle::autodiff
