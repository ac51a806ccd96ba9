// Building messages from pieces, without iostreams: text("axis ", axis, " of ", shape).
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace heddle {

// A type becomes printable by overloading appendText beside its definition.
void appendText(std::string& out, std::string_view value);
void appendText(std::string& out, int64_t value);
void appendText(std::string& out, double value);

template <std::integral T>
void appendText(std::string& out, T value) {
  appendText(out, static_cast<int64_t>(value));
}

template <class T>
void appendText(std::string& out, const std::vector<T>& items) {
  out += '[';
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out += ", ";
    appendText(out, items[i]);
  }
  out += ']';
}

/// A reference to anything printable. Erasing the type keeps each error site to a few stores.
class TextPiece {
 public:
  TextPiece(const char* literal) : object_(literal), append_(appendLiteral) {}

  template <class T>
  TextPiece(const T& value) : object_(&value), append_(appendObject<T>) {}

  void appendTo(std::string& out) const { append_(out, object_); }

 private:
  static void appendLiteral(std::string& out, const void* literal);

  template <class T>
  static void appendObject(std::string& out, const void* object) {
    appendText(out, *static_cast<const T*>(object));
  }

  const void* object_;
  void (*append_)(std::string&, const void*);
};

std::string joinPieces(std::initializer_list<TextPiece> pieces);

template <class... Parts>
std::string text(const Parts&... parts) {
  return joinPieces({TextPiece(parts)...});
}

/// The parts of `input` between separators, without the spaces around them. Empty input has none.
std::vector<std::string_view> splitText(std::string_view input, char separator);

/// Whether `word` is one of `words`, which are separated by spaces.
bool listsWord(std::string_view words, std::string_view word);

}  // namespace heddle
