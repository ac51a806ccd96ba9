// The stages that turn a lowered graph into a Plan.
#pragma once

#include "base/job.h"
#include "runtime/plan.h"

namespace heddle {

/// Chooses the steps, creates their kernels, and finds where each value's elements are.
JobPtr<Plan> startMakingSteps(Graph graph, const Target& target);

/// Gives each value in a slot its slot, and each step the kernels' results that it can release.
void planMemory(Plan& plan);

/// A kernel that compiles the node when it is reached, for the operands that it then has.
KernelFactory deferredKernel(KernelRequest& request);

/// A kernel that calls OpDef::compute.
KernelFactory customKernel(const KernelRequest& request);

}  // namespace heddle
