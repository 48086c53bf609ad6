// Patterns for the paths of HTTP requests.
//
// Servers disagree on what a path means: whether `%2f`, `\` and `//` are one slash, whether `;`
// ends a segment, how often to decode, and whether `..` goes up. A pattern matches a path only if
// it does so on every such server, each of which reads the pattern in its own way too.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace provost {

using PathSegments = std::vector<std::string>;

class RequestPath {
 public:
  // `path` is as it was sent, without the query.
  explicit RequestPath(std::string_view path);

  // Empty for a path that no pattern matches: one with a control character, bytes that are not
  // UTF-8, more than `most_segments`, or more than two layers of encoding.
  // One, if all servers agree.
  const std::vector<PathSegments>& readings() const { return readings_; }
  // Whether it is fit to be a pattern: it has readings, and none is long or has `.` or `..`.
  bool can_be_named() const;
  static constexpr std::size_t most_segments = 256;

 private:
  std::vector<PathSegments> readings_;
};

// `*` stands for any text within a segment, and a segment `**` for any number of segments. All else
// is literal, and may be percent-encoded. A final slash makes no difference.
class PathPattern {
 public:
  // Throws `invalid`.
  explicit PathPattern(std::string_view text);

  bool matches(const RequestPath& path) const;

  // True only if this matches all that `other` does.
  bool covers(const PathPattern& other) const;

 private:
  std::vector<PathSegments> readings_;
};

std::string percent_decoded(std::string_view text);

}  // namespace provost
