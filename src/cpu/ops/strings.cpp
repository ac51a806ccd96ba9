// StringConcat and StringSplit.
#include <algorithm>
#include <string_view>
#include <vector>

#include "cpu/common/broadcast.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

/// A dimension counted from the last, which is 1; beyond the tensor's rank it is 1.
size_t dimFromBack(const Tensor& tensor, size_t back) {
  return back <= tensor.rank() ? static_cast<size_t>(tensor.shape()[tensor.rank() - back]) : 1;
}

/// The strings of `operand`, borrowed and broadcast to the shape of `result`.
Tensor stretched(const Tensor& operand, const Tensor& result) {
  Tensor buffer = Tensor::allocate(DType::String, result.shape());
  if (result.size() == 0) return buffer;
  const std::byte* elements =
      Broadcast(operand.shape(), result.shape())
          .read(operand.data(), widthOf(DType::String), 0, result.size(), buffer.data());
  return elements == buffer.data() ? buffer : operand;
}

void stringConcat(const Operands& operands, const Attributes& /*attributes*/) {
  const Tensor& a = operands.in(0);
  const Tensor& b = operands.in(1);
  Shape shape;
  for (size_t back = std::max(a.rank(), b.rank()); back > 0; --back) {
    shape.push_back(static_cast<int64_t>(dimFromBack(dimFromBack(a, back) == 1 ? b : a, back)));
  }
  Tensor result = Tensor::allocate(DType::String, shape);
  const Tensor heads = stretched(a, result);
  const Tensor tails = stretched(b, result);
  for (size_t i = 0; i < result.size(); ++i) {
    result.setString(i, text(heads.stringAt(i), tails.stringAt(i)));
  }
  operands.setOutput(0, result);
}

using Parts = std::vector<std::string_view>;

/// Without a delimiter, runs of whitespace separate, and no part is empty. Negative `splits` are
/// no limit.
Parts split(std::string_view rest, std::string_view delimiter, int64_t splits) {
  constexpr std::string_view kWhitespace = " \t\n\v\f\r";
  if (delimiter.empty()) rest = rest.substr(0, rest.find_last_not_of(kWhitespace) + 1);
  for (Parts parts;;) {
    if (delimiter.empty()) {
      if (rest.empty()) return parts;
      rest.remove_prefix(rest.find_first_not_of(kWhitespace));
    }
    const size_t end = std::ssize(parts) == splits ? std::string_view::npos
                       : delimiter.empty()         ? rest.find_first_of(kWhitespace)
                                                   : rest.find(delimiter);
    parts.push_back(rest.substr(0, end));
    if (end == std::string_view::npos) return parts;
    rest.remove_prefix(end + delimiter.size());
  }
}

void stringSplit(const Operands& operands, const Attributes& attributes) {
  const Tensor& input = operands.in();
  const std::string delimiter = attributes.has("delimiter") ? attributes.string("delimiter") : "";
  const int64_t splits = attributes.integerOr("maxsplit", -1);
  std::vector<Parts> rows;
  Ints counts;
  for (size_t i = 0; i < input.size(); ++i) {
    rows.push_back(split(input.stringAt(i), delimiter, splits));
    counts.push_back(std::ssize(rows.back()));
  }
  Shape shape = input.shape();
  shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
  Tensor result = Tensor::allocate(DType::String, shape);
  for (size_t row = 0; row < rows.size(); ++row) {
    size_t at = row * static_cast<size_t>(shape.back());
    for (const std::string_view part : rows[row]) result.setString(at++, part);
  }
  operands.setOutput(0, result);
  operands.setOutput(1, Tensor::fromInts(DType::Int64, input.shape(), counts));
}

}  // namespace

void addStringKernels(KernelTable& table) {
  table.add("StringConcat", allocatingKernel(stringConcat));
  table.add("StringSplit", allocatingKernel(stringSplit));
}

}  // namespace heddle::cpu
