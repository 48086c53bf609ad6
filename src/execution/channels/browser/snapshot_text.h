// A snapshot as lines: the part of it that was asked for, and how two differ.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace provost::browser {

struct SnapshotPart {
  std::string text;  // its last line says so if it is not all
  std::optional<std::uint64_t> next_offset;
};

// `offset` counts the lines that have `find`. There is at least one line, whatever the budget.
SnapshotPart part_of_snapshot(std::string_view lines, std::string_view find, std::uint64_t offset,
                              std::uint64_t budget);

struct SnapshotChanges {
  std::vector<std::string> lines;  // a bounded number
  std::uint64_t omitted = 0;
  bool is_any = false;  // also if lines have only changed places
};

SnapshotChanges compare_snapshots(std::string_view before, std::string_view after);

}  // namespace provost::browser
