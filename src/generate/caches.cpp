#include "generate/caches.h"

#include <algorithm>

#include "api/cache_layout.h"

namespace heddle::generate {
namespace {

bool isAmong(std::span<const std::string> names, const State::Link& link) {
  return std::ranges::find(names, link.input.name) != names.end();
}

/// The first rows of a length-major cache, in the same memory. If no other tensor shares that
/// memory, as a fork's would, the next tokens may overwrite the rest.
Tensor firstRows(const Tensor& cache, int64_t rows) {
  const bool isUnshared = cache.storage().use_count() == 1;
  Shape shape = cache.shape();
  shape[0] = rows;
  Tensor first = cache;
  first.setLayout(cache.dtype(), shape);
  if (DeviceMemory* memory = cache.device()) {
    first.setData(nullptr, std::make_shared<Storage>(memory->prefix(first.bytes(), isUnshared)));
  } else if (isUnshared) {
    cache.storage()->setFilled(first.bytes());
  }
  return first;
}

}  // namespace

bool cutBack(State& state, std::span<const std::string> growing, int64_t length, int64_t kept) {
  for (const State::Link& link : state.links()) {
    if (!isAmong(growing, link) || !link.current) return false;
    const Tensor& cache = link.current->tensor;
    if (cache.dim(link.lengthMajor ? 0 : 2) != length) return false;
    if (!link.lengthMajor && cache.device() != nullptr) return false;
  }
  for (size_t i = 0; i < state.links().size(); ++i) {
    const State::Link& link = state.links()[i];
    const Tensor& cache = link.current.value().tensor;
    Datum shorter = link.lengthMajor ? firstRows(cache, kept)
                                     : fromLengthMajor(firstRows(toLengthMajor(cache), kept));
    state.advance(i, shorter);
  }
  return true;
}

void makeRoom(State& state, std::span<const std::string> growing, int64_t length) {
  for (size_t i = 0; i < state.links().size(); ++i) {
    const State::Link& link = state.links()[i];
    if (!link.lengthMajor) continue;
    Tensor empty;
    if (!link.current) {
      if (!isAmong(growing, link)) continue;
      empty = state.valueFor(i, {}, {}).tensor;
    }
    const Tensor& cache = link.current ? link.current->tensor : empty;
    const Storage* storage = cache.storage().get();
    if (link.current && (storage == nullptr || storage->filled() == Storage::kNeverGrows)) continue;

    const auto bytesFor = [&](int64_t rows) {
      Shape shape = cache.shape();
      shape[0] = rows;
      return byteCount(cache.dtype(), shape);
    };
    if (link.current && storage->filled() == cache.bytes() && storage->bytes() >= bytesFor(length))
      continue;
    // With an eighth to spare, a cache moves seldom, and wastes little.
    auto roomy = std::make_shared<Storage>(bytesFor(length + length / 8 + 64));
    std::copy_n(cache.data(), cache.bytes(), roomy->data());
    roomy->setFilled(cache.bytes());
    Datum moved = Tensor(cache.dtype(), cache.shape(), std::move(roomy));
    state.advance(i, moved);
  }
}

}  // namespace heddle::generate
