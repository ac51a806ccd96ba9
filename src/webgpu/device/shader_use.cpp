#include "webgpu/device/shader_use.h"

#include "base/text.h"

namespace heddle::webgpu {

std::string ShaderUse::key() const {
  std::string key = text(shader, defines.words, defines.replacements, program, firstTermView);
  for (const std::vector<Binding>* bindings : {&reads, &terms, &writes}) {
    key += '\n';
    for (const auto [dtype, width, repeats] : *bindings) {
      key += {static_cast<char>(dtype), static_cast<char>(width), repeats ? 'r' : ' '};
    }
  }
  return checksIndices ? key + '!' : key;
}

}  // namespace heddle::webgpu
