#include "store/postgresql/stored_text.h"

#include <charconv>

#include "base/encoding.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr char escape_mark = '\x01';

}  // namespace

std::string to_stored_text(std::string_view bytes) {
  const bool is_text = is_utf8(bytes);
  if (is_text && bytes.find('\0') == std::string_view::npos && !has_stored_escapes(bytes)) {
    return std::string(bytes);
  }
  std::string text;
  for (const char byte : bytes) {
    if (byte == '\0' || byte == escape_mark || (!is_text && (byte & 0x80) != 0)) {
      text.append(1, escape_mark).append(to_hex({&byte, 1}));
    } else {
      text += byte;
    }
  }
  return text;
}

bool has_stored_escapes(std::string_view text) {
  return text.find(escape_mark) != std::string_view::npos;
}

std::string from_stored_text(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == escape_mark && at + 2 < text.size()) {
      std::from_chars(&text[at + 1], &text[at + 2] + 1, byte, 16);
      at += 2;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace provost
