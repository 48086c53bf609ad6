// The part of git's patch format that patch.diff uses.
//
// Each file has a header with both full blob ids, even if only its mode changes, and then a body:
// hunks for text, one forward literal for anything else, or nothing. There are no renames. A change
// between file and symlink is a deletion directly followed by an addition.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "execution/workspace/patch/line_reader.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

// A larger file is carried as a literal.
inline constexpr std::uint64_t largest_text_file = 8 * mebibyte;
// All the literals of one patch together, unpacked.
inline constexpr std::uint64_t most_literal_bytes = 8 * gibibyte;

// At least one side is there.
struct FileHeader {
  std::string path;
  std::optional<FileVersion> before;
  std::optional<FileVersion> after;
};

// From `diff --git` to the `index` line.
std::string format_header(const FileHeader& header);

// The `---` and `+++` lines that come before hunks.
std::string format_labels(const FileHeader& header);

// Accepts only what format_header() writes, and only a patchable path.
FileHeader read_header(LineReader& lines);

}  // namespace provost
