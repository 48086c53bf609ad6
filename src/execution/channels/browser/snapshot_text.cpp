#include "execution/channels/browser/snapshot_text.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include <fmt/format.h>

#include "base/text.h"

namespace provost::browser {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::size_t most_changed_lines = 40;
constexpr std::size_t most_changed_bytes = 2000;
constexpr std::size_t longest_changed_line = 300;
constexpr std::size_t room_for_last_line = 100;

Lines lines_of(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

// Those of `lines` that `others` does not have as often.
Lines surplus_of(const Lines& lines, const Lines& others) {
  std::unordered_map<std::string_view, std::size_t> counts;
  for (const std::string_view line : others) {
    ++counts[trim(line)];
  }
  Lines surplus;
  for (const std::string_view line : lines) {
    if (const auto found = counts.find(trim(line)); found != counts.end() && found->second > 0) {
      --found->second;
    } else {
      surplus.push_back(trim(line));
    }
  }
  return surplus;
}

// Cut inside its quotes, it gets the closing one back.
std::string short_line(std::string_view line) {
  if (line.size() <= longest_changed_line) {
    return std::string(line);
  }
  std::string_view kept = utf8_prefix(line, longest_changed_line);
  bool is_quoted = false;
  for (std::size_t at = 0; at < kept.size(); ++at) {
    if (kept[at] == '\\' && at + 6 > kept.size()) {
      kept = kept.substr(0, at);
    } else if (kept[at] == '\\') {
      ++at;
    } else if (kept[at] == '"') {
      is_quoted = !is_quoted;
    }
  }
  return std::string(kept) + (is_quoted ? "…\"" : "…");
}

// Takes lines until the changes have this part of their limits.
void add_changes(std::string_view sign, const Lines& lines, std::size_t divisor,
                 SnapshotChanges& changes) {
  std::size_t bytes = 0;
  for (const std::string& line : changes.lines) {
    bytes += line.size();
  }
  for (const std::string_view line : lines) {
    if (changes.lines.size() >= most_changed_lines / divisor ||
        bytes >= most_changed_bytes / divisor) {
      return;
    }
    bytes += changes.lines.emplace_back(std::string(sign) + short_line(line)).size();
  }
}

}  // namespace

SnapshotPart part_of_snapshot(std::string_view lines, std::string_view find, std::uint64_t offset,
                              std::uint64_t budget) {
  if (find.empty() && offset == 0 && lines.size() <= budget) {
    return {std::string(lines)};
  }
  Lines all = lines_of(lines);
  if (!find.empty()) {
    const std::string wanted = lower_case(find);
    std::erase_if(all, [&](std::string_view line) {
      return lower_case(line).find(wanted) == std::string::npos;
    });
    if (all.empty()) {
      return {"# no line has that text\n"};
    }
  }
  if (offset >= all.size()) {
    return {fmt::format("# no lines after {}: there are {}\n", offset, all.size())};
  }
  SnapshotPart part;
  std::size_t end = offset;
  do {
    part.text.append(find.empty() ? all[end] : trim(all[end])).append("\n");
    ++end;
  } while (end < all.size() && part.text.size() + all[end].size() + room_for_last_line < budget);
  if (end < all.size()) {
    part.next_offset = end;
    part.text += fmt::format("# cut: lines {} to {} of {}; go on with offset {}, or use find\n",
                             offset + 1, end, all.size(), end);
  }
  return part;
}

SnapshotChanges compare_snapshots(std::string_view before, std::string_view after) {
  SnapshotChanges changes{.is_any = before != after};
  if (!changes.is_any) {
    return changes;
  }
  // Most of a page stays as it was, and whole lines of that need no counting.
  const std::size_t same = std::ranges::mismatch(before, after).in1 - before.begin();
  const std::size_t start = before.substr(0, same).rfind('\n') + 1;
  Lines old_lines = lines_of(before.substr(start));
  Lines new_lines = lines_of(after.substr(start));
  while (!old_lines.empty() && !new_lines.empty() && old_lines.back() == new_lines.back()) {
    old_lines.pop_back();
    new_lines.pop_back();
  }
  const Lines gone = surplus_of(old_lines, new_lines);
  const Lines come = surplus_of(new_lines, old_lines);
  add_changes("- ", gone, come.empty() ? 1 : 3, changes);
  add_changes("+ ", come, 1, changes);
  changes.omitted = gone.size() + come.size() - changes.lines.size();
  return changes;
}

}  // namespace provost::browser
