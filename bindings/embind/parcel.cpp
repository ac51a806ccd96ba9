// Only numbers are passed here, apart from the elements of string tensors: this is the hot path of
// a run. Dimensions travel through a fixed array that JavaScript reads and writes in place.

#include "parcel.h"

#include <algorithm>
#include <array>
#include <memory>

#include "boundary.h"
#include "cpu/common/convert.h"

namespace heddle::js {
namespace {

/// What parcelDescribe returns for a datum that is no tensor.
constexpr int kNone = -1;
constexpr int kSequence = -2;
/// Its keys are item 0, and its values item 1.
constexpr int kMap = -3;

struct Layout {
  std::array<double, kMaxRank> dims;
  double rank;
  /// The address of a tensor's elements, or the length of a sequence.
  double extent;
  /// The size of the memory that a tensor lies in.
  double storageBytes;
  double isLengthMajor;
};
Layout layout;

uintptr_t layoutAddress() { return reinterpret_cast<uintptr_t>(&layout); }

std::unique_ptr<Parcel> parcelCreate() { return std::make_unique<Parcel>(); }

void parcelClear(Parcel& parcel) { parcel.data.clear(); }

/// Adds a tensor with the layout's first `rank` dimensions, and gives the address to fill.
uintptr_t parcelAddTensor(Parcel& parcel, int dtype, int rank) {
  Shape shape(layout.dims.begin(), layout.dims.begin() + rank);
  parcel.data.emplace_back(Tensor::allocate(static_cast<DType>(dtype), std::move(shape)));
  return reinterpret_cast<uintptr_t>(parcel.data.back().tensor.data());
}

/// Makes each byte of the bools that were added last 0 or 1, as kernels take them to be.
void parcelSettleBools(Parcel& parcel) {
  const Tensor& bools = parcel.data.back().tensor;
  cpu::convert(DType::Uint8, bools.data(), DType::Bool, bools.data(), bools.size());
}

/// Adds a tensor without elements, for one that will be on a GPU.
void parcelAddLayout(Parcel& parcel, int dtype, int rank) {
  Shape shape(layout.dims.begin(), layout.dims.begin() + rank);
  parcel.data.emplace_back(Tensor::borrow(static_cast<DType>(dtype), std::move(shape), nullptr));
}

/// Asks for the tensors that are on a GPU, and fails until they have all arrived.
void parcelFetch(Parcel& parcel) {
  bool fetched = true;
  for (Datum& datum : parcel.data) fetched &= datum.tensor.fetch();
  if (!fetched) failToWait();
}

void parcelSetString(Parcel& parcel, size_t element, const std::string& value) {
  parcel.data.back().tensor.setString(element, value);
}

void parcelAddNone(Parcel& parcel) { parcel.data.emplace_back(); }

/// Replaces the last `count` tensors by a sequence of them.
void parcelJoinSequence(Parcel& parcel, size_t count) {
  const size_t first = parcel.data.size() - count;
  std::vector<Tensor> items;
  for (size_t i = first; i < parcel.data.size(); ++i) items.push_back(parcel.data[i].tensor);
  parcel.data.resize(first);
  parcel.data.push_back(Datum::sequenceOf(std::move(items)));
}

/// Replaces the last two tensors by a map with those keys and values.
void parcelJoinMap(Parcel& parcel) {
  parcelJoinSequence(parcel, 2);
  parcel.data.back().holdsMaps = true;
}

/// Adds a datum of another parcel, whose elements it shares.
void parcelShare(Parcel& parcel, const Parcel& source, size_t index) {
  parcel.data.push_back(source.data[index]);
}

/// Adds a tensor with the layout's first `rank` dimensions, which shares the first elements of
/// another parcel's first tensor.
void parcelShareStart(Parcel& parcel, const Parcel& source, int rank, bool isLengthMajor) {
  Datum start = source.data.front();
  start.tensor.setLayout(start.tensor.dtype(),
                         Shape(layout.dims.begin(), layout.dims.begin() + rank));
  start.isLengthMajor = isLengthMajor;
  parcel.data.push_back(std::move(start));
}

/// A datum's own tensor or, for an `item` that is not negative, one in its sequence.
const Tensor& tensorAt(const Parcel& parcel, size_t index, int item) {
  const Datum& datum = parcel.data[index];
  return item < 0 ? datum.tensor : (*datum.sequence)[static_cast<size_t>(item)];
}

/// Fills the layout, and gives the dtype's number.
int parcelDescribe(const Parcel& parcel, size_t index, int item) {
  const Datum& datum = parcel.data[index];
  if (datum.isNone()) return kNone;
  if (datum.isMap() && item < 0) return kMap;
  if (datum.isSequence() && item < 0) {
    layout.extent = static_cast<double>(datum.sequence->size());
    return kSequence;
  }
  const Tensor& tensor = tensorAt(parcel, index, item);
  std::ranges::copy(tensor.shape(), layout.dims.begin());
  layout.rank = static_cast<double>(tensor.rank());
  layout.extent = static_cast<double>(reinterpret_cast<uintptr_t>(tensor.data()));
  layout.storageBytes = tensor.storage() ? static_cast<double>(tensor.storage()->bytes()) : 0;
  layout.isLengthMajor = datum.isLengthMajor ? 1 : 0;
  return static_cast<int>(tensor.dtype());
}

std::string parcelString(const Parcel& parcel, size_t index, int item, size_t element) {
  return std::string(tensorAt(parcel, index, item).stringAt(element));
}

}  // namespace

NamedData namedData(const val& names, const Parcel& parcel) {
  NamedData named;
  size_t next = 0;
  for (const std::string& name : stringsOf(names)) named[name] = parcel.data[next++];
  return named;
}

EMSCRIPTEN_BINDINGS(parcel) {
  emscripten::class_<Parcel>("Parcel");
  expose<layoutAddress>("layoutAddress");
  expose<parcelCreate>("parcelCreate");
  expose<parcelClear>("parcelClear");
  expose<parcelAddTensor>("parcelAddTensor");
  expose<parcelSettleBools>("parcelSettleBools");
  expose<parcelAddLayout>("parcelAddLayout");
  expose<parcelFetch>("parcelFetch");
  expose<parcelSetString>("parcelSetString");
  expose<parcelAddNone>("parcelAddNone");
  expose<parcelJoinSequence>("parcelJoinSequence");
  expose<parcelJoinMap>("parcelJoinMap");
  expose<parcelShare>("parcelShare");
  expose<parcelShareStart>("parcelShareStart");
  expose<parcelDescribe>("parcelDescribe");
  expose<parcelString>("parcelString");
}

}  // namespace heddle::js
