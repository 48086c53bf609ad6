#include "execution/workspace/patch/hunks.h"

#include <algorithm>

#include "execution/workspace/patch/patch_format.h"

namespace provost {
namespace {

struct Range {
  std::uint64_t lines_before = 0;
  std::uint64_t count = 0;
};

struct Hunk {
  Range original;
  Range result;
};

struct HunkLine {
  bool in_original = false;
  bool in_result = false;
  std::string text;
};

std::optional<Range> take_range(std::string_view& text, std::string_view prefix) {
  const auto start = take_prefix(text, prefix) ? take_number(text) : std::nullopt;
  const auto count = take_prefix(text, ",") ? take_number(text) : 1;
  if (!start || !count || (*start == 0 && *count != 0)) {
    return std::nullopt;
  }
  // An empty range names the line that it follows.
  return Range{*count == 0 ? *start : *start - 1, *count};
}

Hunk read_hunk_header(LineReader& lines) {
  std::string_view text = lines.take();
  const std::optional<Range> original = take_range(text, "@@ -");
  const std::optional<Range> result = take_range(text, " +");
  if (!original || !result || !text.starts_with(" @@")) {
    lines.refuse("expected a hunk header like `@@ -1,2 +1,3 @@`");
  }
  return {*original, *result};
}

// Counts the line off the hunk. False once the hunk is complete.
bool read_hunk_line(LineReader& lines, Hunk& hunk, HunkLine& line) {
  if (hunk.original.count == 0 && hunk.result.count == 0) {
    return false;
  }
  const std::string_view text = lines.take();
  line.in_original = text.starts_with(' ') || text.starts_with('-');
  line.in_result = text.starts_with(' ') || text.starts_with('+');
  if ((!line.in_original && !line.in_result) || (line.in_original && hunk.original.count-- == 0) ||
      (line.in_result && hunk.result.count-- == 0)) {
    lines.refuse("a hunk does not have the lines that its header counts");
  }
  line.text = text.substr(1);
  if (lines.peek() == "\\ No newline at end of file\n") {
    lines.take();
  } else {
    line.text += '\n';
  }
  return true;
}

bool hunk_follows(LineReader& lines) {
  return lines.peek().starts_with("@@ ");
}

}  // namespace

void skip_hunks(LineReader& lines) {
  HunkLine line;
  for (bool more = true; more; more = hunk_follows(lines)) {
    Hunk hunk = read_hunk_header(lines);
    while (read_hunk_line(lines, hunk, line)) {
    }
  }
}

std::string apply_hunks(LineReader& lines, std::string_view original) {
  std::string result;
  std::uint64_t lines_taken = 0;
  const auto take_original_line = [&] {
    if (original.empty()) {
      lines.refuse("a hunk lies beyond the end of its file");
    }
    const std::string_view text =
        original.substr(0, std::min(original.find('\n'), original.size() - 1) + 1);
    original.remove_prefix(text.size());
    ++lines_taken;
    return text;
  };

  HunkLine line;
  for (bool more = true; more; more = hunk_follows(lines)) {
    Hunk hunk = read_hunk_header(lines);
    if (hunk.original.lines_before < lines_taken) {
      lines.refuse("hunks overlap");
    }
    while (lines_taken < hunk.original.lines_before) {
      result += take_original_line();
    }
    while (read_hunk_line(lines, hunk, line)) {
      if (line.in_original && take_original_line() != line.text) {
        lines.refuse("a hunk does not fit its file");
      }
      if (line.in_result) {
        result += line.text;
      }
      if (result.size() > largest_text_file) {
        lines.refuse("a text file is larger than " + format_size(largest_text_file));
      }
    }
  }
  return result.append(original);
}

}  // namespace provost
