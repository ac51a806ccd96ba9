#include "generate/roles.h"

#include <string_view>

#include "api/cache_layout.h"
#include "base/error.h"

namespace heddle::generate {
namespace {

struct NamedRole {
  std::string_view name;
  Role role;
};

constexpr NamedRole kNamedRoles[] = {
    {"input_ids", Role::Ids},
    {"decoder_input_ids", Role::Ids},
    {"position_ids", Role::Positions},
    {"cache_position", Role::Positions},
    {"attention_mask", Role::Mask},
    {"decoder_attention_mask", Role::Mask},
    {"use_cache_branch", Role::UsesCache},
    {"num_logits_to_keep", Role::LogitCount},
    {"logits_to_keep", Role::LogitCount},
    {"encoder_hidden_states", Role::Encoded},
    {"encoder_attention_mask", Role::EncoderMask},
};

template <class... Parts>
[[noreturn]] void failAsNoDecoder(const Parts&... reason) {
  fail(ErrorCode::InvalidModel, "the model is no decoder: ", reason...);
}

DecoderInput withRole(const Port& input, const std::vector<Port>& outputs) {
  const std::string_view name = input.name;
  if (!input.type.isTensor() || !input.type.shape)
    failAsNoDecoder("its input ", input, " must be a tensor of known rank, not ", input.type);
  for (const auto& [known, role] : kNamedRoles) {
    if (name == known) return {input, role};
  }
  if (!name.starts_with("past")) {
    failAsNoDecoder("its input ", input,
                    " is none of the ids, masks, positions, flags and caches that a decoder takes");
  }
  if (const Port* output = presentOf(input, outputs)) {
    const bool isCross = name.find(".encoder.") != std::string_view::npos;
    return {input, isCross ? Role::CrossCache : Role::Cache,
            static_cast<size_t>(output - outputs.data())};
  }
  failAsNoDecoder("no \"present\" output gives its cache ", input,
                  "; of an encoder-decoder's files, take the merged decoder");
}

}  // namespace

const DecoderInput* DecoderPorts::find(Role role) const {
  for (const DecoderInput& input : inputs) {
    if (input.role == role) return &input;
  }
  return nullptr;
}

DecoderPorts findRoles(const Graph& model) {
  const std::vector<Port> inputs = inputPorts(model);
  const std::vector<Port> outputs = outputPorts(model);
  const Port* logits = findPort(outputs, "logits");
  if (logits == nullptr || !logits->type.isTensor() || !isFloat(logits->type.dtype))
    failAsNoDecoder("it must have a float output \"logits\", and its outputs are ", outputs);

  DecoderPorts ports{.logits = static_cast<size_t>(logits - outputs.data())};
  for (const Port& input : inputs) ports.inputs.push_back(withRole(input, outputs));
  const DecoderInput* ids = ports.find(Role::Ids);
  if (ids == nullptr || !isInteger(ids->port.type.dtype) || ids->port.type.dims().size() != 2) {
    failAsNoDecoder("it must have an input \"input_ids\" of integers [batch, length], and its ",
                    "inputs are ", inputs);
  }
  return ports;
}

}  // namespace heddle::generate
