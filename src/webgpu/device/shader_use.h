// All that the source of a pipeline depends on. bindings/js/webgpu/linker.ts writes that source.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace heddle::webgpu {

/// How a shader sees a tensor.
struct Binding {
  bool operator==(const Binding&) const = default;

  /// Undefined for a tensor that is absent.
  DType dtype = DType::Undefined;
  /// The elements that one access moves.
  uint8_t width = 1;
  /// For a term of an epilogue: whether it is the same for the four elements of any aligned quad.
  bool repeats = false;
};

struct ShaderUse {
  bool operator==(const ShaderUse&) const = default;

  /// A text that differs between any two uses.
  std::string key() const;

  /// The name of a file in shaders/.
  std::string shader;
  /// As in "WORD=replacement ".
  std::string defines;
  /// In the order of their binding numbers, which start at 1 and skip what is absent.
  std::vector<Binding> reads;
  std::vector<Binding> terms;
  std::vector<Binding> writes;
  /// Whether a last binding follows, in which the shader reports a bad index.
  bool checksIndices = false;
  /// The epilogue, as in programs.h, and the view of its first term.
  std::string program;
  size_t firstTermView = 0;
};

}  // namespace heddle::webgpu
