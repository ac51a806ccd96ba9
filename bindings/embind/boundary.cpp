#include "boundary.h"

#include <malloc.h>

#include <new>
#include <stdexcept>

#include "base/error.h"

// In library.js.
extern "C" {
emscripten::EM_VAL heddleDecode(const char* text, size_t length);
size_t heddleEncodedLength(emscripten::EM_VAL string);
/// Writes a zero after the text.
void heddleEncode(emscripten::EM_VAL string, char* text, size_t length);
}

namespace heddle::js {
namespace {

void report(ErrorCode code, std::string_view message) {
  val::module_property("onFailure")(stringFor(errorCodeName(code)), stringFor(message));
}

size_t usedBytes() { return mallinfo().uordblks; }

}  // namespace

val stringFor(std::string_view text) {
  return val::take_ownership(heddleDecode(text.data(), text.size()));
}

std::string stringOf(const val& string) {
  std::string text(heddleEncodedLength(string.as_handle()), '\0');
  heddleEncode(string.as_handle(), text.data(), text.size());
  return text;
}

void reportFailure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    report(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    report(ErrorCode::OutOfMemory, "the WebAssembly heap is full");
  } catch (const std::length_error&) {
    report(ErrorCode::LimitExceeded, "an array is too large for WebAssembly's memory");
  } catch (const std::exception& error) {
    report(ErrorCode::Internal, error.what());
  } catch (...) {
    report(ErrorCode::Internal, "an exception of an unexpected type left the engine");
  }
}

void expectSuccess(const val& succeeded) {
  if (!succeeded.isTrue()) fail(ErrorCode::CallbackFailed, "a callback failed");
}

val arrayOf(const std::vector<std::string>& strings) {
  return arrayOf(strings, [](const std::string& string) { return string; });
}

std::vector<val> itemsOf(const val& array) { return emscripten::vecFromJSArray<val>(array); }

std::vector<std::string> stringsOf(const val& array) {
  return emscripten::vecFromJSArray<std::string>(array);
}

void describeType(val& description, const ValueType& type,
                  const std::function<val(const Dim&)>& describeFree) {
  const auto describeDim = [&](const Dim& dim) {
    return dim.isConstant() ? val(static_cast<double>(dim.value())) : describeFree(dim);
  };
  description.set("dtype", stringFor(dtypeName(type.dtype)));
  description.set("shape", type.shape ? arrayOf(*type.shape, describeDim) : val::null());
}

ValueType typeOf(int dtype, const val& shape, const std::function<Dim(const val&)>& freeDim) {
  ValueType type{.dtype = static_cast<DType>(dtype)};
  if (shape.isNull()) return type;
  type.shape.emplace();
  for (const val& dim : itemsOf(shape)) {
    type.shape->push_back(dim.isNumber() ? static_cast<int64_t>(dim.as<double>()) : freeDim(dim));
  }
  return type;
}

val describe(const std::string& name, const ValueType& type) {
  val description = val::object();
  description.set("name", name);
  describeType(description, type, [](const Dim& dim) {
    return dim.name().empty() ? val::null() : stringFor(dim.name());
  });
  if (type.sequence) description.set("sequence", true);
  if (type.optional) description.set("optional", true);
  if (type.isMap()) description.set("key", std::string(dtypeName(type.key)));
  return description;
}

EMSCRIPTEN_BINDINGS(boundary) {
  emscripten::register_type<String>("string");
  expose<usedBytes>("usedBytes");
}

}  // namespace heddle::js
