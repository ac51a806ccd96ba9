#include "runtime/constant_evaluator.h"

#include <algorithm>

#include "base/error.h"
#include "base/finally.h"
#include "base/limits.h"
#include "graph/op_def.h"
#include "runtime/executor.h"

namespace heddle {
namespace {

using Home = PlanValue::Home;

/// Less than compiling the node costs. So much always folds, since shapes may depend on it.
constexpr uint64_t kSlightWork = 4096;
constexpr uint64_t kSlightBytes = 256;

uint64_t weightBytes(const Graph& graph) {
  uint64_t bytes = 0;
  for (const ValueInfo& value : graph.values()) {
    bytes += (value.variable ? value.variable->value() : value.constant).bytes();
  }
  return bytes;
}

/// Zeros count as ones, since kernels make tables for, and loop over, the other axes all the same.
uint64_t extentInBytes(const ValueType& type) {
  Shape shape;
  for (const Dim& dim : type.shape.value_or(Dims())) {
    if (dim.isConstant()) shape.push_back(std::max<int64_t>(dim.value(), 1));
  }
  return byteCount(type.dtype, shape);
}

}  // namespace

ConstantEvaluator::ConstantEvaluator(const Graph& graph, std::shared_ptr<const Backend> host)
    : host_(std::move(host)) {
  const uint64_t weights = weightBytes(graph);
  workLeft_ = kFreeFoldingWork + kFoldingWorkPerWeightByte * weights;
  mostBytes_ = kFreeFoldedBytes + kFoldedBytesPerWeightByte * weights;
}

std::vector<Datum> ConstantEvaluator::operator()(Graph constant) try {
  return evaluate(std::move(constant));
} catch (const Error& error) {
  if (error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::Internal) throw;
  return {};
}

std::vector<Datum> ConstantEvaluator::evaluate(Graph constant) {
  Executor executor(compile(std::move(constant), {host_, false}));
  const Plan& plan = executor.plan();
  if (!admits(plan)) return {};

  const uint64_t allowance = std::max(workLeft_, kSlightWork);
  TimeSlice slice = TimeSlice::ofWork(allowance);
  executor.start({});
  const Finally account([&] { charge(allowance - slice.allowance()); });
  if (executor.resume(slice) != Status::Done) return {};

  std::vector<Datum> values = executor.finish();
  for (size_t i = 0; i < values.size(); ++i) {
    const std::shared_ptr<Storage>& storage = values[i].tensor.storage();
    const ValueId base = plan.values[plan.outputs[i].value].base;
    if (plan.values[base].home == Home::Constant || storage->bytes() <= kSlightBytes) continue;
    // Only now is the size of a NonZero, say, known.
    if (!hasRoomFor(storage->bytes())) return {};
    results_.push_back({storage, storage->bytes()});
    bytes_ += storage->bytes();
  }
  return values;
}

/// Pays for the plan's values, if they fit. What its steps take has to follow from their sizes.
bool ConstantEvaluator::admits(const Plan& plan) {
  const bool isPredictable = std::ranges::none_of(plan.steps, [](const Step& step) {
    return (step.kernel && step.place == Place::Nested) ||
           step.node.resolution == Resolution::Values || step.node.op->has(kUnboundedWork);
  });
  uint64_t total = 0;
  uint64_t largest = 0;
  for (const PlanValue& value : plan.values) {
    if (value.home == Home::Unused || value.home == Home::View) continue;
    const uint64_t bytes = extentInBytes(value.type);
    const bool isGiven = value.home == Home::Constant && value.constant.size() > 0;
    total += bytes;
    if (!isGiven) largest = std::max(largest, bytes);
  }
  if (!isPredictable || total > std::max(workLeft_, kSlightWork) || !hasRoomFor(largest)) {
    return false;
  }
  charge(total);
  return true;
}

bool ConstantEvaluator::hasRoomFor(uint64_t bytes) {
  if (bytes <= kSlightBytes || bytes_ + bytes <= mostBytes_) return true;
  charge(results_.size());
  std::erase_if(results_, [](const Result& result) { return result.storage.expired(); });
  bytes_ = 0;
  for (const Result& result : results_) bytes_ += result.bytes;
  return bytes_ + bytes <= mostBytes_;
}

void ConstantEvaluator::charge(uint64_t work) { workLeft_ -= std::min(work, workLeft_); }

}  // namespace heddle
