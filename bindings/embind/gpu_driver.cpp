#include "gpu_driver.h"

#include "base/text.h"

namespace heddle::js {
namespace {

using webgpu::Object;

val describeBindings(const std::vector<webgpu::Binding>& bindings) {
  return arrayOf(bindings, [](const webgpu::Binding& binding) {
    val described = val::object();
    if (binding.dtype != DType::Undefined) described.set("dtype", text(binding.dtype));
    described.set("width", int{binding.width});
    described.set("repeats", binding.repeats);
    return described;
  });
}

val describeDefines(const webgpu::Defines& defines) {
  val described = val::object();
  for (size_t i = 0; i < defines.words.size(); ++i) {
    described.set(stringFor(defines.words[i]), stringFor(defines.replacements[i]));
  }
  return described;
}

class ScriptedDriver final : public webgpu::Driver {
 public:
  explicit ScriptedDriver(val driver) : driver_(std::move(driver)) {}

  Object createBuffer(size_t bytes, webgpu::Usage usage) override {
    return own(driver_.call<uintptr_t>("createBuffer", bytes, static_cast<int>(usage)));
  }

  Object createPipeline(const webgpu::ShaderUse& use) override {
    val described = val::object();
    described.set("shader", stringFor(use.shader));
    described.set("defines", describeDefines(use.defines));
    described.set("reads", describeBindings(use.reads));
    described.set("terms", describeBindings(use.terms));
    described.set("writes", describeBindings(use.writes));
    described.set("checksIndices", use.checksIndices);
    described.set("program", stringFor(use.program));
    described.set("firstTermView", use.firstTermView);
    return own(driver_.call<uintptr_t>("createPipeline", described));
  }

  bool isCompiled(void* pipeline) override {
    return driver_.call<bool>("isCompiled", idOf(pipeline));
  }

  Object createBindGroup(void* pipeline, std::span<void* const> buffers) override {
    return own(driver_.call<uintptr_t>("createBindGroup", idOf(pipeline), arrayOf(buffers, idOf),
                                       webgpu::kUniformWindowBytes));
  }

  void write(void* buffer, size_t offset, const void* data, size_t bytes) override {
    driver_.call<void>("write", idOf(buffer), offset, reinterpret_cast<uintptr_t>(data), bytes);
  }

  void copy(void* source, void* target, size_t targetOffset, size_t bytes) override {
    driver_.call<void>("copy", idOf(source), idOf(target), targetOffset, bytes);
  }

  void dispatch(std::span<const webgpu::DispatchCall> calls, bool timed) override {
    static_assert(sizeof(webgpu::DispatchCall) == 4 * sizeof(uint32_t));
    driver_.call<void>("dispatch", reinterpret_cast<uintptr_t>(calls.data()), calls.size(), timed);
  }

  void resolveTimes(void* target) override { driver_.call<void>("resolveTimes", idOf(target)); }
  void submit() override { driver_.call<void>("submit"); }
  void recover() override { driver_.call<void>("recover"); }

 private:
  Object own(uintptr_t id) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never dereferenced.
    return {reinterpret_cast<void*>(id),
            [driver = driver_](void* object) { driver.call<void>("release", idOf(object)); }};
  }

  val driver_;
};

}  // namespace

std::unique_ptr<webgpu::Driver> driverOf(const val& driver) {
  return std::make_unique<ScriptedDriver>(driver);
}

}  // namespace heddle::js
