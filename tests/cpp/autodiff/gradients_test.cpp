#include "autodiff/gradients.h"

#include "ops/control/control_flow.h"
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

TEST_CASE("Operands that do not fit are refused even if one of unknown rank hides that",
          "[gradients]") {
  const ValueType unranked{DType::Float32};
  const ValueType scalar{DType::Float32, Dims{}};
  const ValueType matrix{DType::Float32, Dims{1, 1}};
  const auto refuse = [&](ErrorCode code, const char* op, const std::vector<ValueType>& types,
                          const Tensor& last = {}) {
    CAPTURE(op);
    expectError(code, {op}, [&] {
      buildGraph(types, [&](Builder& builder, Values operands) {
        if (last) operands.push_back(builder.constant(last));
        return gradients(emit(op, operands), {operands[0]});
      });
    });
  };
  refuse(ErrorCode::ShapeMismatch, "GridSample", {matrix, unranked});
  refuse(ErrorCode::Unsupported, "Conv", {scalar, scalar, unranked});
  refuse(ErrorCode::Unsupported, "ConvTranspose", {scalar, scalar, unranked});
  refuse(ErrorCode::Unsupported, "MatMul", {unranked, scalar});
  refuse(ErrorCode::Unsupported, "Resize", {matrix, unranked}, floats({1}, {2}));
}

TEST_CASE("A gradient taken in a loop follows carried values that change their shapes",
          "[gradients]") {
  // `older` lags behind, so its shape changes only in the second iteration. The gradient of a mean
  // of n elements is 1/n for each.
  const auto step = [](Value newer, Value older) {
    const Value gradient = gradients(reduce("ReduceMean", older, {0}, false), {older})[0];
    return Values{concat({newer, gradient}, 0), newer};
  };
  const Tensor expected = floats({5}, {5, 1, 1, 0.5, 0.5});
  const Tensor start = floats({1}, {5});
  const Tensors looped = run({start}, [&](Builder& builder, const Values& in) {
    return ops::makeLoop(builder, builder.integer(3), {}, {in[0], in[0]}, [&](const Values& p) {
      const Values next = step(p[2], p[3]);
      return Values{p[1], next[0], next[1]};
    });
  });
  expectClose(looped[0], expected);
  const Tensors scanned = run({start}, [&](Builder& builder, const Values& in) {
    return ops::makeScan({in[0], in[0]}, {builder.ints({0, 0, 0})},
                         [&](const Values& p) { return step(p[0], p[1]); });
  });
  expectClose(scanned[0], expected);
}

}  // namespace
}  // namespace heddle::test
