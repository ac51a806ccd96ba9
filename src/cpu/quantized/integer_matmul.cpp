// The kernel of 8-bit matrix products.
#include "cpu/quantized/integer_kernel.h"

namespace heddle::cpu {
namespace {

/// A shape without the axis that is `back` from its end, if there are at least two.
Shape without(Shape shape, int back) {
  if (shape.size() >= 2) shape.erase(shape.end() - back);
  return shape;
}

/// A product is the consecutive rows of the result that share a right matrix.
class IntegerMatMul final : public IntegerKernel {
 public:
  explicit IntegerMatMul(KernelRequest& request) : IntegerKernel(request) {
    packIfConstant(request, "integer panels");
  }

 private:
  ByteMatrices matricesOf(const Shape& right) const override {
    if (right.size() == 1) return {1, static_cast<size_t>(right[0]), 1};
    return {elementCount(std::span(right).first(right.size() - 2)),
            static_cast<size_t>(right[right.size() - 2]), static_cast<size_t>(right.back())};
  }

  Products describe(const Operands& operands) override {
    const auto shapeOrScalar = [&](size_t input) {
      return operands.has(input) ? operands.in(input).shape() : Shape();
    };
    Shape a = operands.in(0).shape();
    Shape b = operands.in(1).shape();
    Shape y = operands.out().shape();
    if (b.size() == 1) {
      b.push_back(1);
      y.push_back(1);
    }
    if (a.size() == 1) {
      a.insert(a.begin(), 1);
      y.insert(y.end() - 1, 1);
    }
    // Everything else is found from the number of a row of the result.
    const Shape rowAxes = without(y, 1);
    Shape matrixAxes = without(b, 1);
    matrixAxes.back() = 1;
    leftRow_ = Broadcast(without(a, 1), rowAxes);
    leftZero_ = Broadcast(without(shapeOrScalar(IntegerEpilogue::kLeftZero), 1), rowAxes);
    matrix_ = Broadcast(matrixAxes, rowAxes);
    const size_t allRows = elementCount(rowAxes);
    const size_t rows = matrices().count == 1 ? allRows : static_cast<size_t>(rowAxes.back());
    return {allRows / rows, rows, matrices().columns,
            Broadcast(without(shapeOrScalar(IntegerEpilogue::kRightZero), 2), without(b, 2))};
  }

  Place placeOf(size_t product) const override {
    const size_t row = product * products().rows;
    return {matrix_.indexOf(row), row, 0};
  }

  void findRows(const Operands& operands, const RowRequest& rows) const override {
    for (size_t i = 0; i < rows.starts.size(); ++i) {
      const size_t row = rows.product * products().rows + rows.first + i;
      rows.starts[i] = operands.in().data<uint8_t>() + leftRow_.indexOf(row) * matrices().depth;
      rows.zeroPoints[i] = byteOrZero(operands, IntegerEpilogue::kLeftZero, leftZero_.indexOf(row));
    }
  }

  Broadcast leftRow_;
  Broadcast leftZero_;
  Broadcast matrix_;
};

}  // namespace

KernelFactory createIntegerMatMul(KernelRequest& request) {
  return copiesOf(IntegerMatMul(request));
}

}  // namespace heddle::cpu
