#include "runtime/backend.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "graph/op_def.h"

namespace heddle {

Tensor WeightCache::get(const Tensor& source, std::string_view layout,
                        const std::function<Tensor()>& pack) {
  Entry& entry = entries_[text(reinterpret_cast<uintptr_t>(source.identity()), source, layout)];
  // An address can be reused, so it stands for a constant only while that constant lives.
  std::shared_ptr<Storage> kept = entry.packed.lock();
  if (kept && entry.source.lock() == source.storage())
    return {entry.dtype, entry.shape, std::move(kept)};
  Tensor packed = pack().owned();
  entry = {source.storage(), packed.storage(), packed.dtype(), packed.shape()};
  // Plans come and go for as long as a session lives. Sweeping at each doubling keeps this linear.
  if (std::has_single_bit(entries_.size()))
    std::erase_if(entries_, [](const auto& other) { return other.second.packed.expired(); });
  return packed;
}

const Tensor* KernelRequest::constant(size_t index) const {
  return has(index) && input(index).isConstant() ? &input(index).constant : nullptr;
}

Tensor KernelRequest::pack(size_t index, std::string_view layout,
                           const std::function<Tensor(const Tensor&)>& packer) {
  absorb(index);
  const Tensor& source = input(index).constant;
  return target.weights->get(source, layout, [&] { return packer(source); });
}

bool KernelRequest::isAbsorbed(size_t index) const {
  return std::ranges::count(absorbed_, index) > 0;
}

void KernelTable::add(std::string_view op, Create create, Accepts accepts) {
  entries_.emplace(op, Entry{std::move(create), accepts});
}

const KernelTable::Create* KernelTable::find(const Graph& graph, const Node& node) const {
  if (node.op->has(kCustom)) return nullptr;
  for (auto [entry, end] = entries_.equal_range(node.op->name); entry != end; ++entry) {
    if (entry->second.accepts == nullptr || entry->second.accepts(graph, node)) {
      return &entry->second.create;
    }
  }
  return nullptr;
}

}  // namespace heddle
