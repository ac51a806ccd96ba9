// Sequences of tensors, and optionals. An item's shape is known only at run time.
#include "graph/builder.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

void setScalar(ShapeCall& call) { call.setShape({}); }

/// For results that are sequences, or tensors of unknown rank: the signature says all there is.
void setNothing(ShapeCall& /*call*/) {}

void optionalShape(ShapeCall& call) {
  ValueType type = call.has(0) ? call.info(0).type
                               : ValueType{.dtype = call.attributes.dtype("dtype"),
                                           .sequence = call.attributes.flag("sequence")};
  type.optional = true;
  call.setType(std::move(type));
}

void optionalElementShape(ShapeCall& call) {
  ValueType type = call.info(0).type;
  type.optional = false;
  call.setType(std::move(type));
}

}  // namespace

void addSequenceOps(OpRegistry& registry) {
  const auto add = [&](const char* name, std::string_view signature,
                       std::string_view attributes = {}, void (*shape)(ShapeCall&) = setNothing) {
    registry.add({.name = name,
                  .signature = signature,
                  .attributes = attributes,
                  .traits = kExactDtypes | kAnyRank,
                  .shape = shape});
  };
  add("SequenceEmpty", " -> output:seq(@dtype|float32)", "dtype?:int");
  add("SequenceConstruct", "inputs+:T -> output_sequence:seq(T)");
  add("SequenceInsert",
      "input_sequence:seq(T), tensor:T, position?:index -> output_sequence:seq(T)");
  add("SequenceErase", "input_sequence:seq(T), position?:index -> output_sequence:seq(T)");
  add("SequenceAt", "input_sequence:seq(T), position:index -> tensor:T");
  add("SequenceLength", "input_sequence:seq(T) -> length:int64", {}, setScalar);
  add("SplitToSequence", "input:T, split?:index -> output_sequence:seq(T)",
      "axis:int=0, keepdims:int=1");
  add("ConcatFromSequence", "input_sequence:seq(T) -> concat_result:T", "axis:int, new_axis:int=0");
  // ONNX's attribute `type` is here an empty optional's dtype, and whether it would be a sequence.
  add("Optional", "input?:any -> output:any", "dtype?:int, sequence:int=0", optionalShape);
  add("OptionalHasElement", "input?:any -> output:bool", {}, setScalar);
  add("OptionalGetElement", "input:any -> output:any", {}, optionalElementShape);
}

}  // namespace heddle::ops
