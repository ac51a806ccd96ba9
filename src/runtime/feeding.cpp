#include "runtime/feeding.h"

#include <algorithm>

#include "base/error.h"

namespace heddle {
namespace {

std::string describeFeed(const Datum& datum) {
  if (datum.isTensor()) return text(datum.tensor);
  if (datum.isNone()) return "nothing";
  if (datum.isMap()) return "a map";
  return datum.sequence->empty() ? "an empty sequence"
                                 : text("a sequence of ", datum.sequence->front());
}

}  // namespace

bool isOfKindAndDtype(const Datum& datum, const ValueType& type) {
  if (datum.isNone()) return type.optional;
  if (datum.isMap() != type.isMap()) return false;
  if (datum.isMap()) {
    const Tensor& keys = datum.sequence->front();
    const Tensor& values = datum.sequence->back();
    return keys.dtype() == type.key && values.dtype() == type.dtype && keys.rank() == 1 &&
           values.rank() == (type.sequence ? 2 : 1) && values.dim(-1) == keys.dim(0);
  }
  if (datum.isTensor()) return !type.sequence && datum.tensor.dtype() == type.dtype;
  return type.sequence && std::ranges::all_of(*datum.sequence, [&](const Tensor& item) {
           return item.dtype() == type.dtype;
         });
}

void failToFeed(std::string_view input, const ValueType& type, const Datum& datum,
                std::string_view detail) {
  fail(isOfKindAndDtype(datum, type) ? ErrorCode::ShapeMismatch : ErrorCode::InvalidArgument,
       "the input \"", input, "\" must be ", type, ", not ", describeFeed(datum), detail);
}

}  // namespace heddle
