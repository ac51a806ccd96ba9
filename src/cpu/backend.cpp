#include "cpu/backend.h"

#include "base/error.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/lower.h"

namespace heddle {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(bool roundsActivations) : roundsActivations_(roundsActivations) {
    cpu::addAllKernels(kernels_);
  }

  bool roundsActivations() const override { return roundsActivations_; }

  bool supports(const Graph& graph, const Node& node) const override {
    return kernels_.find(graph, node) != nullptr;
  }

  Graph lower(Graph graph, bool optimize, NearMisses* report) const override {
    return cpu::lower(std::move(graph), optimize, report);
  }

  KernelFactory createKernel(KernelRequest& request) const override {
    const KernelTable::Create* create = kernels_.find(request.graph, request.node);
    if (create == nullptr || !*create)
      fail(ErrorCode::Unsupported, "the CPU has no kernel for these operands");
    return (*create)(request);
  }

 private:
  KernelTable kernels_;
  bool roundsActivations_;
};

}  // namespace

std::shared_ptr<const Backend> cpuBackend(bool roundsActivations) {
  if (roundsActivations) {
    static const auto kRounding = std::make_shared<const CpuBackend>(true);
    return kRounding;
  }
  static const auto kExact = std::make_shared<const CpuBackend>(false);
  return kExact;
}

}  // namespace heddle
