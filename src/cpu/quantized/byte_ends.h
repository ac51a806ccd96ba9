// Lets a float32 kernel read and write quantised bytes, which it converts a part at a time in
// scratch memory. The results have the bits that separate steps would give.
#pragma once

#include <optional>

#include "cpu/lower/byte_steps.h"
#include "cpu/micro/quantize.h"
#include "runtime/kernel.h"

namespace heddle::cpu {

struct ByteEnds {
  explicit ByteEnds(const KernelRequest& request)
      : input(read(request, kDequantizesInput, request.node.input(0))),
        output(read(request, kQuantizesOutput, request.node.output())) {}

  /// Each is absent where that end is float32.
  std::optional<ByteQuantization> input;
  std::optional<ByteQuantization> output;

 private:
  static std::optional<ByteQuantization> read(const KernelRequest& request,
                                              std::string_view attribute, ValueId bytes) {
    if (!request.attributes.has(attribute)) return std::nullopt;
    const std::vector<double>& parameters = request.attributes.reals(attribute);
    return ByteQuantization{.scale = static_cast<float>(parameters[0]),
                            .zeroPoint = static_cast<uint8_t>(static_cast<int>(parameters[1])),
                            .isSigned = request.graph.value(bytes).type.dtype == DType::Int8};
  }
};

}  // namespace heddle::cpu
