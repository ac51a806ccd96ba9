#include "autodiff/gradients.h"

#include "ops/control_flow.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

TEST_CASE("A branch that its operands do not fit has a gradient that fails only if it is taken",
          "[gradients]") {
  // Each rule counts on axes that these operands lack.
  for (const char* op : {"MatMul", "Conv", "ConvTranspose", "GridSample"}) {
    CAPTURE(op);
    const Graph graph = buildGraph(
        {{DType::Bool, Dims{}}, {DType::Float32, Dims{}}}, [&](Builder& builder, const Values& in) {
          const Value x = in[1];
          builder.deferShapeErrors(true);
          const Values y = ops::makeIf(
              in[0], [&] { return Values{emit(op, {x, x})}; }, [&] { return Values{x * x}; });
          return gradients(y[0], {x}, {});
        });
    const auto gradientWhere = [&](bool taken) {
      return runGraph(graph, {Tensor::scalar(DType::Bool, taken ? 1 : 0), floats({}, {3})})[0];
    };
    expectClose(gradientWhere(false), floats({}, {6}));
    expectError(ErrorCode::ShapeMismatch, {op}, [&] { gradientWhere(true); });
  }
}

}  // namespace
}  // namespace heddle::test
