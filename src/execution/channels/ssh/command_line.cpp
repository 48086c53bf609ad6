#include "execution/channels/ssh/command_line.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

// The line travels in the certificate too, and a packet may have 256 KiB.
constexpr std::size_t longest_command_line = 64 * kibibyte;

constexpr std::array reserved_words{"case",   "coproc", "do",   "done",     "elif", "else",
                                    "esac",   "fi",     "for",  "function", "if",   "in",
                                    "select", "then",   "time", "until",    "while"};

// Plain words stay bare, for hosts whose shell is a fixed menu of commands.
bool needs_quotes(const std::string& word, bool is_first) {
  if (is_first &&
      (word.starts_with('-') || std::ranges::find(reserved_words, word) != reserved_words.end())) {
    return true;
  }
  return word.empty() || lower_case(word).find_first_not_of(
                             "abcdefghijklmnopqrstuvwxyz0123456789_-./:") != std::string::npos;
}

}  // namespace

std::string remote_command_line(const std::vector<std::string>& words) {
  if (words.empty() || words.front().empty()) {
    throw Error(ErrorKind::invalid, "`command` must name a program");
  }
  std::string line;
  for (const std::string& word : words) {
    const char* quote = needs_quotes(word, line.empty()) ? "'" : "";
    line.append(line.empty() ? "" : " ").append(quote);
    for (const char letter : word) {
      // Outside the quotes a backslash means the same to fish as to a POSIX shell.
      if (letter == '\'' || letter == '\\') {
        line.append("'\\").append(1, letter).append("'");
      } else {
        line += letter;
      }
    }
    line += quote;
  }
  if (line.find('\0') != std::string::npos) {
    throw Error(ErrorKind::invalid, "a word of `command` holds a NUL character");
  }
  if (line.size() > longest_command_line) {
    throw Error(ErrorKind::invalid,
                "`command` is longer than " + format_size(longest_command_line));
  }
  return line;
}

}  // namespace provost
