#include "execution/workspace/patch/patch_path.h"

#include <algorithm>
#include <charconv>

#include <climits>

#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view escaped_bytes = "\a\b\t\n\v\f\r\"\\";
constexpr std::string_view escape_letters = "abtnvfr\"\\";

// Joiners, direction marks and the byte order mark, each three bytes in UTF-8.
bool starts_with_ignorable(std::string_view text) {
  const std::string_view letter = text.substr(0, 3);
  const auto is_between = [&](std::string_view first, std::string_view last) {
    return first <= letter && letter <= last;
  };
  return letter.size() == 3 &&
         (is_between("\xe2\x80\x8c", "\xe2\x80\x8f") ||
          is_between("\xe2\x80\xaa", "\xe2\x80\xae") ||
          is_between("\xe2\x81\xaa", "\xe2\x81\xaf") || letter == "\xef\xbb\xbf");
}

std::string folded(std::string_view name) {
  std::string plain;
  while (!name.empty()) {
    if (starts_with_ignorable(name)) {
      name.remove_prefix(3);
      continue;
    }
    const char letter = name.front();
    plain += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    name.remove_prefix(1);
  }
  return plain;
}

}  // namespace

bool is_git_name(std::string_view name) {
  return std::ranges::any_of(split(folded(name), '\\'), [](std::string_view part) {
    part = part.substr(0, part.find(':'));
    part = part.substr(0, part.find_last_not_of(". ") + 1);
    return part == ".git" || part == "git~1";
  });
}

bool is_patchable_path(std::string_view path) {
  if (path.empty() || path.size() >= PATH_MAX || path.find('\0') != std::string_view::npos) {
    return false;
  }
  const std::vector<std::string> names = split(path, '/');
  return join(names, "/") == path && std::ranges::none_of(names, [](const std::string& name) {
           return name == "." || name == ".." || is_git_name(name);
         });
}

std::string quote_path(std::string_view path) {
  std::string text;
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    if (const std::size_t index = escaped_bytes.find(letter); index != std::string_view::npos) {
      text += {'\\', escape_letters[index]};
    } else if (byte < ' ' || byte > '~') {
      const auto digit = [&](int shift) { return static_cast<char>('0' + ((byte >> shift) & 7)); };
      text += {'\\', digit(6), digit(3), digit(0)};
    } else {
      text += letter;
    }
  }
  // Git cannot read its own unquoted header for a folder whose name ends in a space.
  const bool is_plain = text.size() == path.size() && path.find(" /") == std::string_view::npos;
  return is_plain ? text : '"' + text + '"';
}

std::optional<std::string> unquote_path(std::string_view text) {
  if (!text.starts_with('"')) {
    return std::string(text);
  }
  if (text.size() < 2 || !text.ends_with('"')) {
    return std::nullopt;
  }
  text = text.substr(1, text.size() - 2);
  std::string path;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      path += text[at];
      continue;
    }
    const std::string_view escape = text.substr(at + 1, 3);
    const std::size_t index = escape.empty() ? std::string::npos : escape_letters.find(escape[0]);
    if (index != std::string::npos) {
      path += escaped_bytes[index];
      at += 1;
      continue;
    }
    unsigned char byte = 0;
    const auto [end, error] = std::from_chars(escape.begin(), escape.end(), byte, 8);
    if (error != std::errc() || end - escape.begin() != 3) {
      return std::nullopt;
    }
    path += static_cast<char>(byte);
    at += 3;
  }
  return path;
}

std::string shown_path(std::string_view path) {
  return abbreviate(printable(path), 200);
}

}  // namespace provost
