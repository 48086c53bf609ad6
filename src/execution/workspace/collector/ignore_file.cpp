#include "execution/workspace/collector/ignore_file.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "execution/workspace/patch/line_reader.h"

namespace provost {
namespace {

// Drops the carriage return, then the final spaces that no backslash protects.
std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  }
  std::size_t end = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] != ' ') {
      at += line[at] == '\\' ? 1 : 0;
      end = at + 1;
    }
  }
  return line.substr(0, end);
}

bool crosses_folders(const std::string& part) {
  return part.size() >= 2 && part.find_first_not_of('*') == std::string::npos;
}

bool matches_name(const std::string& part, const std::string& name) {
  return fnmatch(part.c_str(), name.c_str(), 0) == 0;
}

// Only the latest `**` ever has to give way, so this takes at most parts times names steps.
bool matches_path(std::span<const std::string> parts, std::span<const std::string> names) {
  std::size_t part = 0;
  std::size_t name = 0;
  std::optional<std::size_t> resume_part;
  std::size_t resume_name = 0;
  while (name < names.size()) {
    if (part < parts.size() && crosses_folders(parts[part])) {
      resume_part = ++part;
      resume_name = name;
    } else if (part < parts.size() && matches_name(parts[part], names[name])) {
      ++part;
      ++name;
    } else if (resume_part) {
      part = *resume_part;
      name = ++resume_name;
    } else {
      return false;
    }
  }
  // A final `**` that is still left has matched nothing, and `a/**` does not match `a`.
  return part == parts.size();
}

}  // namespace

IgnoreFile::IgnoreFile(std::string_view content) {
  for (const std::string& written : split(without_bom(content), '\n')) {
    std::string_view line = without_line_end(written);
    if (line.starts_with('#')) {
      continue;
    }
    Pattern pattern;
    pattern.is_negated = take_prefix(line, "!");
    pattern.needs_folder = line.ends_with('/');
    pattern.is_anchored = line.substr(0, line.size() - 1).find('/') != std::string_view::npos;
    pattern.parts = split(line, '/');
    if (!pattern.parts.empty() && line.find("//") == std::string_view::npos) {
      patterns_.push_back(std::move(pattern));
    }
  }
  std::ranges::reverse(patterns_);
}

std::optional<bool> IgnoreFile::ignores(std::span<const std::string> names, bool is_folder) const {
  for (const Pattern& pattern : patterns_) {
    if ((is_folder || !pattern.needs_folder) &&
        (pattern.is_anchored ? matches_path(pattern.parts, names)
                             : matches_name(pattern.parts.front(), names.back()))) {
      return !pattern.is_negated;
    }
  }
  return std::nullopt;
}

}  // namespace provost
