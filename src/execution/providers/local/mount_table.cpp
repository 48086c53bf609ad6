#include "execution/providers/local/mount_table.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

// The kernel writes blanks and backslashes as \NNN, in octal.
std::string unescape(std::string_view field) {
  std::string text;
  for (std::size_t at = 0; at < field.size(); ++at) {
    if (field[at] == '\\' && at + 3 < field.size()) {
      text += static_cast<char>(std::stoi(std::string(field.substr(at + 1, 3)), nullptr, 8));
      at += 3;
    } else {
      text += field[at];
    }
  }
  return text;
}

}  // namespace

std::vector<MountEntry> parse_mount_table(std::string_view text) {
  std::vector<MountEntry> entries;
  for (const std::string& line : split(text, '\n')) {
    const std::vector<std::string> fields = split(line, ' ');
    const auto separator = std::ranges::find(fields, "-");
    if (separator - fields.begin() >= 6 && fields.end() - separator >= 3) {
      entries.push_back({fields[0] + " " + fields[2], unescape(fields[3]), unescape(fields[4]),
                         separator[1], fields.back()});
    }
  }
  return entries;
}

std::vector<MountEntry> read_mount_table() {
  return parse_mount_table(read_file("/proc/self/mountinfo"));
}

}  // namespace provost
