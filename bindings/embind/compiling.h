// What sessions and decoders share while they are made.
#pragma once

#include <memory>

#include "api/session.h"
#include "boundary.h"
#include "gpu.h"
#include "slices.h"

namespace heddle::js {

template <class Result>
struct Compiling {
  JobPtr<Result> job;
  /// Null for the CPU.
  std::shared_ptr<webgpu::Device> gpu;
};

/// `gpu` is undefined for the CPU.
inline SessionOptions sessionOptions(bool optimize, bool isFast, const val& gpu) {
  return {.optimize = optimize,
          .precision = isFast ? Precision::Fast : Precision::Exact,
          .gpu = gpu.isUndefined() ? nullptr : gpu.as<const GpuHandle&>().device};
}

/// Null until the result is whole. On a GPU, each call is a turn, and uploads only so much.
template <class Result>
std::unique_ptr<Result> resumeCompiling(Compiling<Result>& compiling, double milliseconds) {
  const auto mustPause = [&] { return compiling.gpu && compiling.gpu->hasUploadedEnough(); };
  if (!workOn(*compiling.job, milliseconds, mustPause)) return nullptr;
  return std::make_unique<Result>(compiling.job->finish());
}

}  // namespace heddle::js
