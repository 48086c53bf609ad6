#include "base/text.h"

#include <algorithm>
#include <numeric>

namespace provost {
namespace {

bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

// The length of the character that starts `bytes`, or 0 if it is not valid (RFC 3629, section 4).
std::size_t character_size(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  if (first < 0x80) {
    return 1;
  }
  const std::size_t size = 2 + (first >= 0xE0 ? 1 : 0) + (first >= 0xF0 ? 1 : 0);
  if (first < 0xC2 || first > 0xF4 || bytes.size() < size ||
      !std::ranges::all_of(bytes.substr(1, size - 1), is_continuation)) {
    return 0;
  }
  const auto second = static_cast<unsigned char>(bytes[1]);
  const bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
  const bool out_of_range = (first == 0xED && second > 0x9F) || (first == 0xF4 && second > 0x8F);
  return overlong || out_of_range ? 0 : size;
}

bool is_control(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  return first < 0x20 || first == 0x7F ||
         (first == 0xC2 && static_cast<unsigned char>(character[1]) < 0xA0);
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  unsigned char all_bits = 0;
  for (const char byte : bytes) {
    all_bits |= static_cast<unsigned char>(byte);
  }
  while (all_bits >= 0x80 && !bytes.empty()) {
    const std::size_t size = character_size(bytes);
    if (size == 0) {
      return false;
    }
    bytes.remove_prefix(size);
  }
  return true;
}

std::string to_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t size = character_size(bytes);
    text += size == 0 ? std::string_view("\uFFFD") : bytes.substr(0, size);
    bytes.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

std::string_view utf8_prefix(std::string_view text, std::size_t size) {
  for (int step = 0; step < 3 && size > 0 && size < text.size() && is_continuation(text[size]);
       ++step) {
    --size;
  }
  return text.substr(0, size);
}

std::string_view utf8_suffix(std::string_view text, std::size_t size) {
  if (size >= text.size()) {
    return text;
  }
  text.remove_prefix(text.size() - size);
  for (int step = 0; step < 3 && !text.empty() && is_continuation(text.front()); ++step) {
    text.remove_prefix(1);
  }
  return text;
}

std::string abbreviate(std::string_view text, std::size_t size) {
  constexpr std::string_view ellipsis = "…";
  if (text.size() <= size) {
    return std::string(text);
  }
  return std::string(utf8_prefix(text, size - std::min(size, ellipsis.size()))).append(ellipsis);
}

std::string printable(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  while (!bytes.empty()) {
    const std::size_t size = character_size(bytes);
    if (size > 0 && !is_control(bytes)) {
      text += bytes.substr(0, size);
      bytes.remove_prefix(size);
      continue;
    }
    const auto byte = static_cast<unsigned char>(bytes.front());
    text += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    bytes.remove_prefix(1);
  }
  return text;
}

std::string in_backticks(std::string_view bytes, std::size_t size) {
  // One character more than fits is enough to earn the ellipsis.
  return "`" + abbreviate(printable(bytes.substr(0, size + 4)), size) + "`";
}

std::string count_of(std::size_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string shell_words(std::span<const std::string> arguments) {
  std::vector<std::string> words;
  for (const std::string& argument : arguments) {
    if (!argument.empty() &&
        argument.find_first_of(" \t\n\"'\\$`!&|;<>()[]{}*?#~") == std::string::npos) {
      words.push_back(argument);
      continue;
    }
    std::string& word = words.emplace_back("'");
    for (const char letter : argument) {
      word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    }
    word += '\'';
  }
  return join(words, " ");
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lowered;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end > 0) {
      parts.emplace_back(text.substr(0, end));
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) {
      text += separator;
    }
    text += part;
  }
  return text;
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  const auto best = std::ranges::min_element(candidates, {}, [&](std::string_view candidate) {
    return edit_distance(word.substr(0, 64), candidate);
  });
  return best == candidates.end() ? std::string_view{} : *best;
}

}  // namespace provost
