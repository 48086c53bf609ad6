#include "base/glob.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t longest_pattern = 1024;
constexpr std::string_view wildcards = "*?[";
constexpr std::string_view special_letters = "*?[\\!{}";

// As in {a,b}.
bool has_alternatives(std::string_view pattern) {
  std::string_view awaited = "{,}";
  for (std::size_t at = 0; at < pattern.size() && !awaited.empty(); ++at) {
    if (pattern[at] == '\\') {
      ++at;
    } else if (pattern[at] == awaited.front()) {
      awaited.remove_prefix(1);
    }
  }
  return awaited.empty();
}

// Read as plain letters, these would match nothing, and so protect or hide nothing.
void refuse_other_dialects(std::string_view pattern) {
  if (pattern.starts_with('!')) {
    throw Error(ErrorKind::invalid,
                in_backticks(pattern) +
                    ": a pattern cannot be negated; name the paths that you mean, or write \\! "
                    "for a name that begins with that mark");
  }
  if (has_alternatives(pattern)) {
    throw Error(ErrorKind::invalid, in_backticks(pattern) +
                                        ": braces are not expanded; give one pattern for each "
                                        "choice, or write \\{ for a brace in a name");
  }
}

}  // namespace

Glob::Glob(std::string_view pattern, PlainName plain_name) : parts_(split(pattern, '/')) {
  const bool has_slash = pattern.starts_with('/') || parts_.size() > 1;
  std::erase(parts_, ".");
  if (pattern.empty() || pattern.size() > longest_pattern ||
      pattern.find('\0') != std::string_view::npos || std::ranges::count(parts_, "..") > 0) {
    throw Error(ErrorKind::invalid, in_backticks(pattern) +
                                        " is not a pattern inside the workspace; write it like "
                                        "src/** or *.log, in at most 1024 bytes");
  }
  refuse_other_dialects(pattern);
  const bool is_plain = pattern.find_first_of(wildcards) == std::string_view::npos;
  if (!has_slash && !(is_plain && plain_name == PlainName::at_top)) {
    parts_.insert(parts_.begin(), "**");
  }
  // `src/**` is what lies below src, not src itself.
  if (parts_.empty() || parts_.back() == "**") {
    parts_.emplace_back("*");
  }
}

std::string Glob::literal(std::string_view path) {
  std::string pattern = "/";
  for (const char letter : path) {
    if (special_letters.find(letter) != std::string_view::npos) {
      pattern += '\\';
    }
    pattern += letter;
  }
  return pattern;
}

bool Glob::matches(std::string_view path) const {
  return positions_after(path).back();
}

bool Glob::may_match_below(std::string_view folder) const {
  const std::vector<bool> positions = positions_after(folder);
  return std::find(positions.begin(), positions.end(), true) != positions.end();
}

bool Glob::matches_all_below(std::string_view folder) const {
  const std::vector<bool> positions = positions_after(folder);
  return positions.back() || (positions[parts_.size() - 1] && parts_.back() == "*");
}

std::vector<bool> Glob::positions_after(std::string_view path) const {
  const auto skip_double_stars = [&](std::vector<bool>& positions) {
    for (std::size_t at = 0; at < parts_.size(); ++at) {
      if (positions[at] && parts_[at] == "**") {
        positions[at + 1] = true;
      }
    }
  };
  std::vector<bool> positions(parts_.size() + 1);
  positions[0] = true;
  skip_double_stars(positions);
  for (const std::string& name : split(path, '/')) {
    if (positions.back()) {
      break;
    }
    std::vector<bool> next(positions.size());
    for (std::size_t at = 0; at < parts_.size(); ++at) {
      if (positions[at] && parts_[at] == "**") {
        next[at] = true;
      } else if (positions[at] && fnmatch(parts_[at].c_str(), name.c_str(), 0) == 0) {
        next[at + 1] = true;
      }
    }
    positions = std::move(next);
    skip_double_stars(positions);
  }
  return positions;
}

std::vector<Glob> compile_globs(const std::vector<std::string>& patterns,
                                Glob::PlainName plain_name) {
  std::vector<Glob> globs;
  globs.reserve(patterns.size());
  for (const std::string& pattern : patterns) {
    globs.emplace_back(pattern, plain_name);
  }
  return globs;
}

bool matches_any(const std::vector<Glob>& globs, std::string_view path) {
  return std::ranges::any_of(globs, [&](const Glob& glob) { return glob.matches(path); });
}

}  // namespace provost
