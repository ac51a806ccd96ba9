// How a node becomes dispatches. Each family has a planner, which is called when shapes change:
//
//   launch.dispatch("softmax", {0}, {launch.result()})
//       .flag("LOGARITHM", true).lanes(rows, length, stride == 1).parameters({stride});
//
// Sizes go into uniforms and never into a define, so that new shapes compile nothing. What the
// shader is given is described in bindings/js/webgpu/linker.ts.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "graph/op_def.h"
#include "ops/strided_view.h"
#include "runtime/kernel.h"
#include "webgpu/device.h"

namespace heddle::webgpu {

/// The number of a tensor that a dispatch binds: an operand's position, or what Launch gives.
using Slot = size_t;
using Slots = std::initializer_list<Slot>;

/// A float, as a parameter.
struct Real {
  double value;
};

/// Thrown by a planner whose shader cannot take these sizes. The CPU then computes the node, or
/// says what is wrong with them.
struct Declined {};

class Dispatch {
 public:
  /// Has a word of the shader's text stand for another.
  Dispatch& define(std::string_view word, std::string_view replacement);
  Dispatch& flag(std::string_view word, bool value) {
    return define(word, value ? "true" : "false");
  }

  /// Append members of the shader's `Parameters`. A negative number wraps around.
  Dispatch& parameters(std::initializer_list<int64_t> values);
  Dispatch& parameter(Real real);

  /// Adds the next view for `locate`, with as few axes as can describe it.
  Dispatch& view(const ops::StridedView& view);
  /// Adds the next view as it is, with four numbers for each axis.
  Dispatch& table(int64_t offset, const Ints& axes);

  // One of these says how much work there is. With none, the shader is only compiled.

  /// For a shader with `fn element(index)`.
  Dispatch& elements(int64_t count);
  /// For a shader with `fn cooperate(index, thread)`.
  Dispatch& workgroups(int64_t count);
  /// For a shader that uses library/lanes.wgsl to reduce lines, whose elements may be `adjacent`.
  Dispatch& lanes(int64_t lines, int64_t length, bool adjacent);

  /// The shader uses library/indices.wgsl.
  Dispatch& checksIndices();
  /// This copies the first operand to the start of the result. It is left out in a run in which
  /// the result can instead grow out of that operand's buffer.
  void unlessExtended() { copiesStart_ = true; }

 private:
  friend class Launch;
  friend class ShaderKernel;

  Dispatch& parameterBits(uint32_t bits);

  std::string shader_;
  std::string defines_;
  std::vector<Slot> reads_;
  std::vector<Slot> writes_;
  std::vector<uint32_t> uniforms_;
  size_t parameterCount_ = 0;
  size_t viewCount_ = 0;
  uint32_t groups_ = 0;
  bool checks_ = false;
  bool copiesStart_ = false;

  Pipeline pipeline_;
  std::vector<Slot> bindings_;
};

class Launch {
 public:
  /// An operand or a result that the shader can do without.
  static constexpr Slot kAbsent = ~Slot{0};

  Launch(const Node& planned, const Operands& bound, Device& device);

  /// Only the operands that the family reads on the host have elements.
  const Tensor& in(size_t input = 0) const { return operands.in(input); }
  const Tensor& out(size_t output = 0) const { return operands.out(output); }
  size_t axis(std::string_view name = "axis") const;

  Slot result(size_t output = 0) const;
  /// A float32 tensor that lasts for one run of the node.
  Slot temporary(Shape shape);
  /// A tensor that the planner has computed.
  Slot table(const Tensor& tensor);

  /// Adds a dispatch of shaders/`shader`.wgsl. The reference lasts until the next call. An operand
  /// that the node omits is absent.
  Dispatch& dispatch(std::string_view shader, Slots reads, Slots writes);

  const Node& node;
  const Attributes& attributes;
  const Operands& operands;

 private:
  friend class ShaderKernel;

  Device& device_;
  std::vector<Dispatch> dispatches_;
  /// The temporaries, which have no memory, and the tables.
  std::vector<Tensor> extras_;
};

/// The product of some dimensions.
int64_t sizeBetween(const Tensor& tensor, size_t first, size_t last = ~size_t{0});

}  // namespace heddle::webgpu
