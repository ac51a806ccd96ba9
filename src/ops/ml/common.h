// What the operators of ai.onnx.ml share. Where ONNX Runtime departs from the specification they
// follow ONNX Runtime, since converters are written against it.
#pragma once

#include <initializer_list>
#include <string_view>

#include "graph/expressions.h"

namespace heddle::ops {

/// Registers the composite "ai.onnx.ml.<name>". Its expansion also takes operands of unknown rank,
/// since the dtypes of its results may follow from its attributes alone.
void addMlOp(OpRegistry& registry, const char* name, const char* signature, const char* attributes,
             Values (*expand)(Expansion&));

void addMlEncoderOps(OpRegistry& registry);
void addMlFeatureOps(OpRegistry& registry);
void addMlLinearOps(OpRegistry& registry);
void addMlMapOps(OpRegistry& registry);
void addMlSvmOps(OpRegistry& registry);
void addMlTreeOps(OpRegistry& registry);

/// The first of these attributes that has elements, as a vector of int64, float32, strings or a
/// tensor's own dtype. A single number or string is one element. An empty Tensor if there is none.
Tensor listOf(const Attributes& attributes, std::initializer_list<const char*> names);
/// The same, but having none is an error.
Tensor requiredListOf(const Attributes& attributes, std::initializer_list<const char*> names);

/// Fails unless the attribute `name`, which has `length` elements, has as many as are `wanted`.
void expectLength(const char* name, size_t length, size_t wanted);

/// A list of floats as a constant of `rows` rows of equal length.
Value matrixOf(Expansion& call, const char* name, size_t rows);

/// An operand as [rows, features]. A vector is one row.
Value rowsOf(Expansion& call, size_t input = 0);

/// The products [rows, k] of each row of `x` with each of the k rows of `weights`.
Value dotRows(Value x, Value weights);

/// A classifier's labels, from whichever attribute holds them.
Value labelsOf(Expansion& call);
/// For each row, the position of its first highest score.
Value bestOf(Value scores);
/// For each row of a single column, 1 if it is above the threshold, and else 0.
Value isAbove(Value column, double threshold);

/// A post_transform of scores [rows, k]. Of a single column, only PROBIT is taken.
Value transformScores(Value scores, std::string_view transform);
/// Two classes' scores from a single column, that of the second. The first gets the complement of a
/// probability, or the negation of a margin. With LOGISTIC it is always a margin, and a softmax is
/// ignored.
Value binaryScores(Value column, std::string_view transform, bool isProbability);

/// For each element of `x`, the value beside the first key that equals it, or else the one element
/// of `fallback`. Without a fallback, an unknown element fails the run. NaN equals NaN.
Value lookUp(Value x, Value keys, Value values, Value fallback);

}  // namespace heddle::ops

/// The declaration of post_transform, as a literal that joins those beside it.
#define HEDDLE_POST_TRANSFORM "post_transform:NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT=NONE"
