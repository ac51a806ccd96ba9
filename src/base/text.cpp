#include "base/text.h"

#include <algorithm>
#include <array>
#include <cstdio>

namespace heddle {

void appendText(std::string& out, std::string_view value) { out += value; }

void appendText(std::string& out, int64_t value) { out += std::to_string(value); }

void appendText(std::string& out, double value) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.7g", value);
  out += digits.data();
}

void TextPiece::appendLiteral(std::string& out, const void* literal) {
  out += static_cast<const char*>(literal);
}

std::string joinPieces(std::initializer_list<TextPiece> pieces) {
  std::string out;
  for (const TextPiece& piece : pieces) piece.appendTo(out);
  return out;
}

std::vector<std::string_view> splitText(std::string_view input, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; !input.empty() && start <= input.size();) {
    const size_t end = std::min(input.find(separator, start), input.size());
    std::string_view part = input.substr(start, end - start);
    while (part.starts_with(' ')) part.remove_prefix(1);
    while (part.ends_with(' ')) part.remove_suffix(1);
    parts.push_back(part);
    start = end + 1;
  }
  return parts;
}

bool listsWord(std::string_view words, std::string_view word) {
  return text(" ", words, " ").find(text(" ", word, " ")) != std::string::npos;
}

}  // namespace heddle
