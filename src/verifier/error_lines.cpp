#include "verifier/error_lines.h"

#include <algorithm>
#include <vector>

#include <re2/re2.h>

#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t most_key_lines = 3;

// Latin-1 makes every byte a character, and a log need not be UTF-8.
const RE2& pattern_for(ErrorSign sign) {
  if (sign == ErrorSign::certain) {
    static const RE2 certain(R"(FAIL|\bnot ok\b|Traceback \(|panic:|panicked at|[Aa]ssertion|)"
                             R"((?:[Ee]rror|ERROR|Exception|fatal)(?: ?\[\w+\]| TS\d+)?:|✖|✕|●)",
                             RE2::Latin1);
    return certain;
  }
  static const RE2 likely(R"((?i)\b(?:error|fail|failed|failure|fatal|exception|panic|assert|)"
                          R"(expected|denied|not found|no such|killed|segmentation fault)\b)",
                          RE2::Latin1);
  return likely;
}

// Without blank lines, colours, or the line that only announces a Python traceback.
std::vector<std::string> plain_lines(const ExecutionResult& result) {
  static const RE2 colour(R"(\x1b\[[0-9;?]*[A-Za-z])", RE2::Latin1);
  std::string text = result.standard_output.text + "\n" + result.standard_error.text;
  RE2::GlobalReplace(&text, colour, "");
  std::ranges::replace(text, '\t', ' ');
  std::vector<std::string> lines;
  for (const std::string& line : split(text, '\n')) {
    if (!trim(line).empty() && !line.starts_with("Traceback (")) {
      lines.emplace_back(trim(line));
    }
  }
  return lines;
}

std::vector<std::string> first_error_lines(const std::vector<std::string>& lines, ErrorSign sign) {
  std::vector<std::string> chosen;
  for (const std::string& line : lines) {
    const std::optional<std::string_view> found = find_error_line(line, sign);
    if (found && chosen.size() < most_key_lines && std::ranges::count(chosen, *found) == 0) {
      chosen.emplace_back(*found);
    }
  }
  return chosen;
}

}  // namespace

std::optional<std::string_view> find_error_line(std::string_view text, ErrorSign sign) {
  re2::StringPiece match;
  if (!pattern_for(sign).Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, &match,
                               1)) {
    return std::nullopt;
  }
  const std::size_t at = match.data() - text.data();
  const std::string_view before = utf8_suffix(text.substr(0, at), longest_error_line / 2);
  const std::size_t start = at - before.size() + (before.rfind('\n') + 1);
  const std::string_view line = utf8_prefix(text.substr(start), longest_error_line);
  return line.substr(0, line.find('\n'));
}

std::string key_lines(const ExecutionResult& result) {
  if (result.standard_output.text.empty() && result.standard_error.text.empty()) {
    return "";
  }
  const std::vector<std::string> lines = plain_lines(result);
  std::vector<std::string> chosen = first_error_lines(lines, ErrorSign::certain);
  if (chosen.empty() && lines.size() > most_key_lines) {
    chosen = first_error_lines(lines, ErrorSign::likely);
  }
  if (chosen.empty()) {
    for (const std::string& line : std::span(lines).last(std::min(lines.size(), most_key_lines))) {
      chosen.push_back(abbreviate(line, longest_error_line));
    }
  }
  return printable(join(chosen, "; "));
}

}  // namespace provost
