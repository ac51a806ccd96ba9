// Making tensors, running graphs on the CPU and comparing results, for all the C++ tests.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "graph/expressions.h"
#include "ops/builtin.h"

namespace heddle::test {

using Tensors = std::vector<Tensor>;

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor floats(Shape shape, const std::vector<double>& values);
/// An int64 vector.
Tensor ints(const Ints& values);
/// Uniform in [low, high), the same in every run for one seed.
Tensor randomTensor(Shape shape, unsigned seed, DType dtype = DType::Float32, double low = -1,
                    double high = 1);

/// A graph with one input for each of `types`.
using GraphBody = std::function<Values(Builder&, const Values&)>;
Graph buildGraph(const std::vector<ValueType>& types, const GraphBody& body);

Tensors runGraph(const Graph& graph, const Tensors& inputs, bool optimize = true);

/// Runs `body` on the tensors three ways: as inputs of fixed shape without the optimiser, as inputs
/// of symbolic shape with it, and with all but the first as constants, which kernels pack. Requires
/// that the three agree, and returns the first. A default-constructed tensor is an omitted operand.
Tensors run(const Tensors& inputs, const GraphBody& body);

/// The same for one node.
Tensors runOp(std::string_view op, const Tensors& inputs, const Attributes& attributes,
              size_t outputCount);
Tensor runOp(std::string_view op, const Tensors& inputs, const Attributes& attributes = {});

/// Requires the same dtype and shape, and elements within `tolerance * (1 + |expected|)`. Integers
/// and strings must be equal, and NaN matches NaN.
void expectClose(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);

/// Requires that `action` fails with `code`, and that the message holds each of `mentions`.
void expectError(ErrorCode code, const std::vector<std::string>& mentions,
                 const std::function<void()>& action);

/// The operators of a graph's nodes, in order and separated by spaces.
std::string opsOf(const Graph& graph);

/// The same for the steps that the graph compiles to.
std::string stepsOf(const Graph& graph);

}  // namespace heddle::test
