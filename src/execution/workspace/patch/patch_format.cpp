#include "execution/workspace/patch/patch_format.h"

#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

constexpr std::string_view first_words = "diff --git ";
constexpr std::string_view no_blob = "0000000000000000000000000000000000000000";

std::string mode_line(std::string_view words, const FileVersion& version) {
  return std::string(words).append(name_of(version.mode)) + '\n';
}

std::string label(const std::optional<FileVersion>& version, const std::string& path) {
  if (!version) {
    return "/dev/null\n";
  }
  // The tab tells patch programs where a name with spaces ends.
  return quote_path(path) + (path.find(' ') == std::string::npos ? "\n" : "\t\n");
}

// The line holds the same path twice, so its first half is enough.
std::string path_in(std::string_view line, const LineReader& lines) {
  if (!take_prefix(line, first_words)) {
    lines.refuse("expected a line that starts with `diff --git`");
  }
  const std::optional<std::string> name = unquote_path(line.substr(0, line.size() / 2));
  if (!name || !name->starts_with("a/")) {
    lines.refuse("a file's name cannot be read");
  }
  std::string path = name->substr(2);
  if (!is_patchable_path(path)) {
    lines.refuse("`" + shown_path(path) +
                 "` is not a plain path inside the folder and outside .git");
  }
  return path;
}

std::optional<FileVersion> version_of(std::string_view blob_id, std::string_view mode_line,
                                      const LineReader& lines) {
  if (blob_id == no_blob) {
    return std::nullopt;
  }
  const auto mode = enum_named<FileMode>(mode_line.substr(mode_line.rfind(' ') + 1));
  if (!mode || blob_id.size() != no_blob.size() ||
      blob_id.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    lines.refuse("a file needs a full blob id and the mode 100644, 100755 or 120000");
  }
  return FileVersion{*mode, std::string(blob_id)};
}

}  // namespace

std::string format_header(const FileHeader& header) {
  const auto& [path, before, after] = header;
  std::string text(first_words);
  text += quote_path("a/" + path) + ' ' + quote_path("b/" + path) + '\n';
  std::string index = "index ";
  index += before ? before->blob_id : no_blob;
  index += "..";
  index += after ? after->blob_id : no_blob;
  if (before && after && before->mode == after->mode) {
    return text + mode_line(index + ' ', *after);
  }
  if (before) {
    text += mode_line(after ? "old mode " : "deleted file mode ", *before);
  }
  if (after) {
    text += mode_line(before ? "new mode " : "new file mode ", *after);
  }
  return text + index + '\n';
}

std::string format_labels(const FileHeader& header) {
  return "--- " + label(header.before, "a/" + header.path) + "+++ " +
         label(header.after, "b/" + header.path);
}

FileHeader read_header(LineReader& lines) {
  std::string text;
  const auto take_line = [&] {
    std::string line(lines.take());
    text += line + '\n';
    return line;
  };
  FileHeader header{.path = path_in(take_line(), lines)};
  // The mode stands at the end of the index line, of one line before it, or of two.
  const std::string second = take_line();
  const std::string new_mode = second.starts_with("old mode ") ? take_line() : second;
  const std::string index = second.starts_with("index ") ? second : take_line();

  std::string_view ids = index;
  if (!take_prefix(ids, "index ") || ids.size() < 2 * no_blob.size() + 2) {
    lines.refuse("expected an `index` line with two full blob ids");
  }
  header.before = version_of(ids.substr(0, no_blob.size()), second, lines);
  header.after = version_of(ids.substr(no_blob.size() + 2, no_blob.size()), new_mode, lines);
  const bool changes_type =
      header.before && header.after &&
      (header.before->mode == FileMode::symlink) != (header.after->mode == FileMode::symlink);
  if (header.before == header.after || changes_type || text != format_header(header)) {
    lines.refuse("the header of " + shown_path(header.path) + " is not one that Provost writes");
  }
  return header;
}

}  // namespace provost
