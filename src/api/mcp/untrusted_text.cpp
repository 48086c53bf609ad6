#include "api/mcp/untrusted_text.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/ids.h"
#include "base/text.h"

namespace provost::mcp {
namespace {

constexpr std::string_view tag_word = "untrusted";
constexpr std::size_t bytes_of_id = 6;

void append_without_tags(std::string& text, std::string_view line) {
  for (std::size_t at = line.find('<'); at != std::string_view::npos; at = line.find('<')) {
    text += line.substr(0, at);
    line.remove_prefix(at + 1);
    const std::size_t start = std::min(line.find_first_not_of("/ "), line.size());
    text += lower_case(line.substr(start, tag_word.size())) == tag_word ? "&lt;" : "<";
  }
  text += line;
}

}  // namespace

std::string fence(std::string_view text) {
  const std::string tag = std::string(tag_word) + "-" + to_hex(random_bytes(bytes_of_id)) + ">";
  std::string fenced = "<" + tag + "\n";
  fenced.reserve(text.size() + (3 * fenced.size()));
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\t\n"), text.size());
    append_without_tags(fenced, printable(text.substr(0, end)));
    fenced += text.substr(end, 1);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return fenced + (fenced.ends_with('\n') ? "</" : "\n</") + tag;
}

}  // namespace provost::mcp
