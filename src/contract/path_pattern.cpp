#include "contract/path_pattern.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

// In segments. A pattern is kept in up to 64 readings.
constexpr std::size_t longest_pattern = 32;

// The ways in which a server may differ from the plainest reading.
enum Habit : std::uint8_t {
  decodes_before_splitting = 1,
  decodes_twice = 2,
  splits_at_backslashes = 4,
  drops_parameters = 8,  // from `;` on, and final spaces
  merges_slashes = 16,
  follows_dots = 32,
  every_habit = 63,
};

PathSegments split_path(std::string_view path, std::string_view separators) {
  PathSegments segments;
  for (std::size_t start = 1; start <= path.size();) {
    const std::size_t end = std::min(path.find_first_of(separators, start), path.size());
    segments.emplace_back(path.substr(start, end - start));
    start = end + 1;
  }
  return segments;
}

PathSegments read_path(std::string path, unsigned habits) {
  const auto has = [&](Habit habit) { return (habits & habit) != 0; };
  if (has(decodes_twice)) {
    path = percent_decoded(path);
  }
  if (has(decodes_before_splitting)) {
    path = percent_decoded(path);
  }
  PathSegments segments;
  for (std::string& segment : split_path(path, has(splits_at_backslashes) ? "/\\" : "/")) {
    if (!has(decodes_before_splitting)) {
      segment = percent_decoded(segment);
    }
    if (has(drops_parameters)) {
      segment.resize(std::min(segment.find(';'), segment.size()));
      segment.resize(segment.find_last_not_of(' ') + 1);
    }
    if (has(follows_dots) && segment == "..") {
      segments.resize(std::max<std::size_t>(segments.size(), 1) - 1);
    } else if (!(has(follows_dots) && segment == ".") &&
               !(has(merges_slashes) && segment.empty())) {
      segments.push_back(std::move(segment));
    }
  }
  if (!segments.empty() && segments.back().empty()) {
    segments.pop_back();
  }
  return segments;
}

std::size_t count_separators(std::string_view path) {
  return std::ranges::count_if(percent_decoded(percent_decoded(path)),
                               [](char byte) { return byte == '/' || byte == '\\'; });
}

bool is_readable(std::string_view path) {
  const std::string decoded = percent_decoded(percent_decoded(path));
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
  return path.starts_with('/') && path.find('#') == std::string_view::npos && is_utf8(decoded) &&
         percent_decoded(decoded) == decoded && std::ranges::none_of(decoded, is_control) &&
         lower_case(decoded).find("%u0") == std::string::npos &&
         count_separators(path) <= RequestPath::most_segments;
}

// The usual match with one point to go back to, for letters and for segments alike.
template <class Items>
bool match_with_stars(const Items& pattern, const Items& items, const auto& star,
                      const auto& same) {
  std::size_t at = 0;
  std::size_t after_star = 0;
  std::size_t resume = 0;
  for (std::size_t item = 0; item < items.size();) {
    if (at < pattern.size() && pattern[at] == star) {
      after_star = ++at;
      resume = item;
    } else if (at < pattern.size() && same(pattern[at], items[item])) {
      ++at;
      ++item;
    } else if (after_star > 0) {
      at = after_star;
      item = ++resume;
    } else {
      return false;
    }
  }
  return std::all_of(pattern.begin() + static_cast<std::ptrdiff_t>(at), pattern.end(),
                     [&](const auto& rest) { return rest == star; });
}

// A pattern holds this for `*`, so that `%2A` can mean an asterisk. No readable path has it.
constexpr char any_text = '\x01';
constexpr std::string_view any_segments = "\x01\x01";

bool segment_matches(const std::string& pattern, const std::string& segment) {
  return segment != any_segments && match_with_stars(pattern, segment, any_text, std::equal_to());
}

// One for each set of habits, or one for all.
std::vector<PathSegments> readings_of(std::string_view path) {
  constexpr std::size_t none = std::string_view::npos;
  const bool is_plain =
      path.find_first_of("%\\; ") == none && path.find("//") == none && path.find("/.") == none;
  std::vector<PathSegments> readings;
  for (unsigned habits = 0; habits <= (is_plain ? 0U : unsigned{every_habit}); ++habits) {
    readings.push_back(read_path(std::string(path), habits));
  }
  const bool agree = std::ranges::adjacent_find(readings, std::not_equal_to()) == readings.end();
  readings.resize(agree ? 1 : readings.size());
  return readings;
}

bool match_readings(const std::vector<PathSegments>& pattern,
                    const std::vector<PathSegments>& path) {
  for (std::size_t habits = 0; habits < std::max(pattern.size(), path.size()); ++habits) {
    if (!match_with_stars(pattern[habits % pattern.size()], path[habits % path.size()],
                          any_segments, segment_matches)) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::uint8_t byte = 0;
    const std::string_view digits = text.substr(at + 1, 2);
    const bool is_escape =
        text[at] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    decoded += is_escape ? static_cast<char>(byte) : text[at];
    at += is_escape ? 2 : 0;
  }
  return decoded;
}

RequestPath::RequestPath(std::string_view path)
    : readings_(is_readable(path) ? readings_of(path) : std::vector<PathSegments>()) {}

bool RequestPath::can_be_named() const {
  const auto is_dots = [](const std::string& segment) { return segment == "." || segment == ".."; };
  return !readings_.empty() && std::ranges::none_of(readings_, [&](const PathSegments& reading) {
    return reading.size() > longest_pattern || std::ranges::any_of(reading, is_dots);
  });
}

PathPattern::PathPattern(std::string_view text) {
  if (text.find('?') != std::string_view::npos) {
    refuse_input("a rule matches the path and not the query, so leave out `?` and what follows");
  }
  if (!is_readable(text)) {
    refuse_input("the path " + in_backticks(text) + " has `#`, a control character or bad UTF-8");
  }
  if (count_separators(text) > longest_pattern + 1 || !RequestPath(text).can_be_named()) {
    refuse_input("write the path " + in_backticks(text) + " without `.` and `..`, and in at most " +
                 count_of(longest_pattern, "segment"));
  }
  std::string starred(text);
  std::ranges::replace(starred, '*', any_text);
  readings_ = readings_of(starred);
}

bool PathPattern::matches(const RequestPath& path) const {
  return !path.readings().empty() && match_readings(readings_, path.readings());
}

// Only a star of this pattern can match a star of the other, so matching its text is enough.
bool PathPattern::covers(const PathPattern& other) const {
  return match_readings(readings_, other.readings_);
}

}  // namespace provost
