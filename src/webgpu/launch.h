// How a node becomes dispatches. Each family has a planner, which is called when shapes change:
//
//   launch.dispatch("softmax", {0}, {launch.result()})
//       .flag("LOGARITHM", true).lanes(rows, length, stride == 1).parameters({stride});
//
// Sizes go into uniforms and never into a define, so that a node needs only a few pipelines for all
// shapes. What the shader is given is described in bindings/js/webgpu/linker.ts and bindings.ts.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "graph/op_def.h"
#include "ops/tensor/strided_view.h"
#include "runtime/kernel.h"
#include "webgpu/device/device.h"

namespace heddle::webgpu {

/// Identifies a tensor that a dispatch binds. It is an operand's position, or a number from
/// Launch::result, Launch::temporary or Launch::table.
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
  /// Replaces a word in the shader's text. The word must be a string literal.
  Dispatch& define(std::string_view word, std::string_view replacement);
  Dispatch& define(std::string_view word, int64_t number) { return define(word, text(number)); }
  Dispatch& flag(std::string_view word, bool value) {
    return define(word, value ? "true" : "false");
  }

  /// Append members of the shader's `Parameters`. A negative number wraps around.
  Dispatch& parameters(std::initializer_list<int64_t> values);
  Dispatch& parameter(Real real);

  /// Promises, if `aligned`, that the shader takes this one of its operands or results only in
  /// whole quads that start at a multiple of four. Each is then one access.
  Dispatch& readsQuads(size_t read, bool aligned) { return readsBy(read, aligned ? 4 : 1); }
  Dispatch& writesQuads(size_t write, bool aligned);
  /// Makes an operand an array of items of so many elements, which fill one, two or four words.
  Dispatch& readsBy(size_t read, int64_t width);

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
  /// Each thread takes at least `leastShare` of a line's elements.
  Dispatch& lanes(int64_t lines, int64_t length, bool adjacent, int64_t leastShare = 4);

  /// For a dispatch that does far more than an operation or two in each thread.
  Dispatch& multiplyAdds(double count);

  /// Dispatches it so many times in a row. The shader reads the number of each as `u.round`.
  Dispatch& repeat(int64_t rounds);

  /// The shader uses library/indices.wgsl.
  Dispatch& checksIndices();
  /// Promises, if `relays`, that its result starts with kRelayedFault if any index so far was bad.
  Dispatch& relaysFaults(bool relays);

 private:
  friend class Launch;
  friend class ShaderKernel;

  Dispatch& parameterBits(uint32_t bits);
  /// Binds the terms of an epilogue, given how each is broadcast to the result.
  void addTerm(Slot slot, const ops::StridedView& broadcast);

  /// The position of the first write in `slots_`.
  size_t firstWrite() const { return slots_.size() - use_.writes.size(); }

  /// The kernel fills in its dtypes.
  ShaderUse use_;
  /// The tensors of its reads, its terms and its writes.
  std::vector<Slot> slots_;
  std::vector<uint32_t> uniforms_;
  size_t parameterCount_ = 0;
  size_t viewCount_ = 0;
  uint32_t groups_ = 0;
  uint32_t rounds_ = 1;
  double work_ = 0;
  bool relaysFaults_ = false;
  Object pipeline_;
};

class Launch {
 public:
  /// An operand or a result that the shader can do without.
  static constexpr Slot kAbsent = ~Slot{0};

  /// `known` has the constant of each operand that is one, as the device holds it.
  Launch(const Node& planned, const Operands& bound, std::span<const ValueInfo> known,
         Device& device, bool looksAhead);

  /// Only the operands that the family reads on the host have elements.
  const Tensor& in(size_t input = 0) const { return operands.in(input); }
  const Tensor& out(size_t output = 0) const { return operands.out(output); }
  /// Whether these operands are stored as float16, as a float32 constant may be.
  bool areHalves(size_t first, size_t second) const;
  /// Whether a later run may give this slot a single row, as a decoder's token has.
  bool mayHaveOneRow(Slot slot) const;
  size_t axis(std::string_view name = "axis") const;

  Slot result(size_t output = 0) const;
  /// Whether the device can bind a temporary of so many elements of 32 bits.
  bool fitsWords(int64_t count) const;
  /// A tensor that lasts for one run of the node.
  Slot temporary(Shape shape, DType dtype = DType::Float32);
  /// A tensor that the planner has computed.
  Slot table(const Tensor& tensor);

  /// Has a result begin with an operand's bytes, with no dispatch: it grows out of that operand's
  /// buffer, or else gets a copy of it. False if the two are stored in different dtypes.
  bool startWith(size_t input, Slot result);

  /// Adds a dispatch of shaders/`shader`.wgsl, where `shader` is a string literal. The reference
  /// lasts until the next call. An operand that the node omits is absent.
  Dispatch& dispatch(std::string_view shader, Slots reads, Slots writes);

  const Node& node;
  const Attributes& attributes;
  const Operands& operands;
  const Variants& variants;
  /// Whether this is the first plan of a node whose sizes will change. It should then also add the
  /// dispatches that a decoder's token will need, with no work, so that all compile together.
  const bool foresees;

 private:
  friend class ShaderKernel;

  /// The dtype in which the device holds an operand.
  DType storedDtype(size_t input) const;

  std::span<const ValueInfo> known_;
  Device& device_;
  std::vector<Dispatch> dispatches_;
  /// The temporaries, which have no memory, and the tables.
  std::vector<Tensor> extras_;
  /// The operand that each result starts with, or kAbsent. Empty if none does.
  std::vector<Slot> starts_;
};

/// Whether a view's elements are whole, aligned quads along this axis.
bool holdsQuads(const ops::StridedView& view, size_t axis);

/// The product of some dimensions.
int64_t sizeBetween(const Tensor& tensor, size_t first, size_t last = ~size_t{0});

}  // namespace heddle::webgpu
