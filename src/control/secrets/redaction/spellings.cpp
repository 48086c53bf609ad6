#include "control/secrets/redaction/spellings.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <set>

#include "base/encoding.h"
#include "base/text.h"
#include "contract/secret.h"

namespace provost {
namespace {

using Spellings = std::set<std::string>;

// Fewer characters would turn up by chance in other base64, or be a word.
constexpr std::size_t shortest_base64_part = 8;

constexpr std::string_view lower_digits = "0123456789abcdef";
constexpr std::string_view upper_digits = "0123456789ABCDEF";

void append_hex(std::string& text, std::uint32_t number, int count, std::string_view digits) {
  for (int shift = 4 * (count - 1); shift >= 0; shift -= 4) {
    text += digits[(number >> shift) & 0xf];
  }
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

void add_hex(Spellings& spellings, std::string_view value) {
  for (const auto digits : {lower_digits, upper_digits}) {
    std::string text;
    for (const unsigned char byte : value) {
      append_hex(text, byte, 2, digits);
    }
    spellings.insert(std::move(text));
  }
}

std::string wrapped(std::string_view text, std::size_t columns, std::string_view line_end) {
  std::string result;
  for (; text.size() > columns; text.remove_prefix(columns)) {
    result.append(text.substr(0, columns)).append(line_end);
  }
  return result.append(text);
}

// The characters that depend on the value alone, when `before` bytes precede it.
std::string base64_part(std::string_view value, std::size_t before) {
  const std::size_t first = ((before * 8) + 5) / 6;
  const std::size_t end = (before + value.size()) * 8 / 6;
  return to_base64(std::string(before, '\0').append(value)).substr(first, end - first);
}

void add_base64(Spellings& spellings, std::string_view value) {
  const auto add = [&](const std::string& text) {
    spellings.insert(text);
    spellings.insert(replaced(replaced(text, "+", "-"), "/", "_"));
  };
  const auto add_from_first_column = [&](const std::string& text) {
    add(text);
    add(wrapped(text, 64, "\n"));
    add(wrapped(text, 76, "\n"));
    // MIME has only the standard alphabet.
    spellings.insert(wrapped(text, 76, "\r\n"));
  };
  for (const std::string& whole : {to_base64(value), to_base64(std::string(value) + '\n')}) {
    add_from_first_column(whole);
    add(whole.substr(0, whole.find('=')));
  }
  for (std::size_t before = 0; before < 3; ++before) {
    const std::string part = base64_part(value, before);
    if (part.size() < shortest_base64_part) {
      continue;
    }
    if (before == 0) {
      add_from_first_column(part);
    } else {
      add(part);
    }
  }
}

std::string percent_encoded(std::string_view value, std::string_view kept,
                            std::string_view digits) {
  std::string text;
  for (const char byte : value) {
    if ((byte >= '0' && byte <= '9') || (byte >= 'A' && byte <= 'Z') ||
        (byte >= 'a' && byte <= 'z') || kept.find(byte) != std::string_view::npos) {
      text += byte;
    } else {
      text += '%';
      append_hex(text, static_cast<unsigned char>(byte), 2, digits);
    }
  }
  return text;
}

void add_percent_encoded(Spellings& spellings, std::string_view value) {
  // RFC 3986; Python's quote; JavaScript's encodeURIComponent; HTML forms and Java's URLEncoder.
  for (const std::string_view kept : {"-._~", "-._~/", "-._~!*'()", "-._*"}) {
    for (const auto digits : {lower_digits, upper_digits}) {
      std::string text = percent_encoded(value, kept, digits);
      spellings.insert(replaced(text, "%20", "+"));
      spellings.insert(std::move(text));
    }
  }
}

// Takes one character from the front of valid UTF-8.
std::uint32_t take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const int ones = std::countl_one(lead);
  std::uint32_t character = lead & (0x7fU >> ones);
  for (int index = 1; index < ones; ++index) {
    character = (character << 6) | (static_cast<unsigned char>(text[index]) & 0x3fU);
  }
  text.remove_prefix(std::max(ones, 1));
  return character;
}

void append_unicode_escape(std::string& text, std::uint32_t character, std::string_view digits) {
  if (character > 0xffff) {
    append_hex(text += "\\u", 0xd800 + ((character - 0x10000) >> 10), 4, digits);
    character = 0xdc00 + (character & 0x3ff);
  }
  append_hex(text += "\\u", character, 4, digits);
}

std::string json_escaped(std::string_view value, bool only_ascii, std::string_view digits) {
  constexpr std::string_view special = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  std::string text;
  while (!value.empty()) {
    const auto byte = static_cast<unsigned char>(value.front());
    if (byte < 0x20 || byte == '"' || byte == '\\' || (only_ascii && byte >= 0x7f)) {
      const auto index = special.find(value.front());
      const std::uint32_t character = take_character(value);
      if (index == std::string_view::npos) {
        append_unicode_escape(text, character, digits);
      } else {
        (text += '\\') += letters[index];
      }
    } else {
      text += value.front();
      value.remove_prefix(1);
    }
  }
  return text;
}

void add_json_escaped(Spellings& spellings, std::string_view value) {
  const auto add = [&](std::string text) {
    spellings.insert(replaced(text, "/", "\\/"));
    spellings.insert(std::move(text));
  };
  const std::string plain = json_escaped(value, false, lower_digits);
  add(plain);
  // Go's encoding/json keeps its output safe for HTML.
  spellings.insert(
      replaced(replaced(replaced(plain, "&", "\\u0026"), "<", "\\u003c"), ">", "\\u003e"));
  if (is_utf8(value)) {
    add(json_escaped(value, true, lower_digits));
    add(json_escaped(value, true, upper_digits));
  }
}

// A form that is shown again has what was sent as the value of its field.
void add_html_escaped(Spellings& spellings, std::string_view value) {
  const std::string text =
      replaced(replaced(replaced(value, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
  for (const std::string_view quote : {"\"", "&quot;", "&#34;"}) {
    for (const std::string_view apostrophe : {"'", "&#39;", "&#039;", "&#x27;", "&apos;"}) {
      spellings.insert(replaced(replaced(text, "\"", quote), "'", apostrophe));
    }
  }
}

void add_line_forms(Spellings& spellings, std::string_view value) {
  const std::string with_lf = replaced(value, "\r\n", "\n");
  for (const std::string& text : {std::string(value), with_lf, replaced(with_lf, "\n", "\r\n")}) {
    spellings.insert(text);
    // What follows a final newline is another line's mark.
    const std::string_view lines = std::string_view(text).substr(0, text.size() - 1);
    for (const std::string_view marked : {"\n+", "\n-", "\n "}) {
      spellings.insert(replaced(lines, "\n", marked) + text.back());
    }
  }
}

void add_all(Spellings& spellings, std::string_view value) {
  if (value.size() < shortest_secret) {
    return;
  }
  add_line_forms(spellings, value);
  add_hex(spellings, value);
  add_base64(spellings, value);
  add_percent_encoded(spellings, value);
  add_json_escaped(spellings, value);
  add_html_escaped(spellings, value);
}

}  // namespace

std::vector<std::string> spellings_of(std::string_view value) {
  Spellings spellings;
  add_all(spellings, value);
  if (trim(value) != value) {
    add_all(spellings, trim(value));
  }
  std::vector<std::string> result;
  while (!spellings.empty()) {
    auto node = spellings.extract(spellings.begin());
    if (node.value().size() >= shortest_secret) {
      result.push_back(std::move(node.value()));
    }
  }
  return result;
}

}  // namespace provost
