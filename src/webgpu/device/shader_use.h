// The description of one use of a shader, from which bindings/js/webgpu/linker.ts writes the source
// of a pipeline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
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

/// The words of a shader's text that the linker replaces.
struct Defines {
  bool operator==(const Defines&) const = default;

  /// String literals.
  std::vector<std::string_view> words;
  /// One for each word.
  std::vector<std::string> replacements;
};

struct ShaderUse {
  bool operator==(const ShaderUse&) const = default;

  /// Identifies the pipeline in the device's cache: two uses have the same key only if they are
  /// equal.
  std::string key() const;

  /// The name of a file in shaders/, as a string literal.
  std::string_view shader;
  Defines defines;
  /// These three are in the order of their binding numbers, which start at 1 and skip absent
  /// tensors.
  std::vector<Binding> reads;
  std::vector<Binding> terms;
  std::vector<Binding> writes;
  /// Whether a last binding follows, in which the shader reports a bad index.
  bool checksIndices = false;
  /// The body of the epilogue's WGSL function. It points into the kernel's PrintedProgram.
  std::string_view program;
  /// The number of the view that locates the first term. The other terms' views follow it.
  size_t firstTermView = 0;
};

}  // namespace heddle::webgpu
