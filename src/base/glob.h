// Patterns for workspace paths, read as in a .gitignore file.
//
// `*`, `?` and `[a-z]` stay within one name and `**` crosses folders. A pattern with no slash
// matches at any depth; a leading `/` or `./` ties it to the top. Matching a folder matches all
// that is below it. Matching takes time proportional to pattern length times path length.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

class Glob {
 public:
  // Where a pattern with neither slash nor wildcard matches. A pattern that grants something
  // takes the narrow reading.
  enum class PlainName : std::uint8_t { at_any_depth, at_top };

  // Throws `invalid` for an empty pattern, one with `..`, or one over 1,024 bytes.
  explicit Glob(std::string_view pattern, PlainName plain_name = PlainName::at_any_depth);

  // The pattern that matches exactly this path.
  static std::string literal(std::string_view path);

  // `path` is relative, without `.`, `..` or a final slash.
  bool matches(std::string_view path) const;

  // False if nothing below `folder` can match, so that a walk can skip it.
  bool may_match_below(std::string_view folder) const;

  // True if everything below `folder` matches.
  bool matches_all_below(std::string_view folder) const;

 private:
  // Which prefixes of the pattern can match `path`; once all of it has, that stays set.
  std::vector<bool> positions_after(std::string_view path) const;

  std::vector<std::string> parts_;
};

std::vector<Glob> compile_globs(const std::vector<std::string>& patterns,
                                Glob::PlainName plain_name = Glob::PlainName::at_any_depth);
bool matches_any(const std::vector<Glob>& globs, std::string_view path);

}  // namespace provost
