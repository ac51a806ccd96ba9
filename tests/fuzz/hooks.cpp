// What libFuzzer calls in place of its own mutations, which seldom get past the parser.
#include <cstring>

#include "mutator.h"

namespace {

using namespace heddle::fuzz;

std::optional<Message> modelIn(const uint8_t* data, size_t size) {
  return decodeModel({reinterpret_cast<const char*>(data), size});
}

/// Gives the model's size, or 0 if it does not fit.
size_t store(const Message& model, uint8_t* data, size_t maxSize) {
  const std::string bytes = encode(model);
  if (bytes.size() > maxSize) return 0;
  std::memcpy(data, bytes.data(), bytes.size());
  return bytes.size();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t maxSize);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t maxSize, unsigned seed) {
  // The parser gets its share of broken bytes too.
  std::optional<Message> model = seed % 16 == 0 ? std::nullopt : modelIn(data, size);
  if (!model) return LLVMFuzzerMutate(data, size, maxSize);
  Mutator(*model, seed).mutate();
  if (seed % 16 != 1) refillTensors(*model);
  return store(*model, data, maxSize);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t firstSize, const uint8_t* second,
                                 size_t secondSize, uint8_t* data, size_t maxSize, unsigned seed) {
  // libFuzzer asks for this as often as for a mutation, and most pairs do not fit.
  if (seed % 8 != 0) return 0;
  std::optional<Message> model = modelIn(first, firstSize);
  std::optional<Message> other = modelIn(second, secondSize);
  if (!model || !other) return 0;
  Mutator(*model, seed).splice(std::move(*other));
  return store(*model, data, maxSize);
}
}
// NOLINTEND(readability-identifier-naming)
