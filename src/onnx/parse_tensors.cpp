#include "onnx/parse_tensors.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.h"

namespace heddle::onnx {
namespace {

/// Whether this is UTF-8 with no control character. A lenient decoder would read an overlong
/// sequence as a dot or a slash, and C would end the name at a zero.
bool isPlainText(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const auto lead = static_cast<uint8_t>(bytes[at++]);
    const int length = std::countl_one(lead);
    if (length == 1 || length > 4) return false;
    uint32_t code = lead & 0x7FU >> length;
    for (int i = 1; i < length; ++i, ++at) {
      if (at == bytes.size() || (bytes[at] & 0xC0) != 0x80) return false;
      code = code << 6 | (bytes[at] & 0x3FU);
    }
    const uint32_t least = length == 0 ? ' ' : length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    if (code < least || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return false;
  }
  return true;
}

/// An external file's name in its plain form. A model must not reach outside its own folder.
std::string confinedPath(std::string location) {
  std::ranges::replace(location, '\\', '/');
  // A colon ends a drive letter or a URL's scheme.
  bool escapes = location.starts_with('/') || location.find(':') != std::string::npos;
  std::string path;
  for (const std::string_view part : splitText(location, '/')) {
    if (part.empty() || part == ".") continue;
    // Windows drops the spaces after "..".
    escapes = escapes || part.find_first_not_of(". ") == std::string_view::npos;
    path.append(path.empty() ? "" : "/").append(part);
  }
  if (escapes || path.empty() || !isPlainText(path)) {
    fail(ErrorCode::InvalidModel, "external data must be a file in the model's folder, not \"",
         location, "\"");
  }
  return path;
}

uint64_t parseByteCount(const std::string& digits) {
  uint64_t count = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, count);
  if (error != std::errc() || end != last) {
    fail(ErrorCode::InvalidModel, "external data has the offset or length \"", digits, "\"");
  }
  return count;
}

}  // namespace

TensorProto parseTensor(const Fields& field) {
  TensorProto tensor{.message = field.range()};
  std::map<std::string, std::string> external;
  bool isExternal = false;
  for (Fields fields = field.message(); fields.next();) {
    switch (fields.tag()) {
      case tensor_field::kName: tensor.name = fields.string(); break;
      case tensor_field::kDType: tensor.dtype = fields.integer(); break;
      case tensor_field::kDims: fields.appendIntegers(tensor.shape); break;
      case tensor_field::kLocation: isExternal = fields.integer() == 1; break;
      case tensor_field::kExternal: addEntry(fields.message(), external); break;
      case tensor_field::kRaw:
        if (fields.range().length == 0) break;
        tensor.offset = fields.range().offset;
        tensor.length = fields.range().length;
        break;
      default: break;
    }
  }
  if (isExternal) {
    tensor.file = confinedPath(external["location"]);
    tensor.offset = external.contains("offset") ? parseByteCount(external["offset"]) : 0;
    tensor.length.reset();
    if (external.contains("length")) tensor.length = parseByteCount(external["length"]);
  }
  return tensor;
}

TensorProto parseSparseTensor(const Fields& field) {
  TensorProto values;
  TensorProto indices;
  Shape denseShape;
  for (Fields fields = field.message(); fields.next();) {
    if (fields.tag() == sparse_field::kValues) values = parseTensor(fields);
    if (fields.tag() == sparse_field::kIndices) indices = parseTensor(fields);
    if (fields.tag() == sparse_field::kDims) fields.appendIntegers(denseShape);
  }
  values.indices = std::make_unique<TensorProto>(std::move(indices));
  values.denseShape = std::move(denseShape);
  return values;
}

}  // namespace heddle::onnx
