#include "cpu/backend.h"

#include "base/error.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/lower.h"

namespace heddle {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend() { cpu::addAllKernels(kernels_); }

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
};

}  // namespace

std::shared_ptr<const Backend> cpuBackend() {
  static const auto kBackend = std::make_shared<const CpuBackend>();
  return kBackend;
}

}  // namespace heddle
