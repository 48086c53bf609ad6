// Comparing what several replays on each version have printed or written.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace provost::rollout {

struct Content {
  std::string hash;                 // empty: there is no such file
  std::optional<std::string> text;  // absent: only the hash can be compared

  static Content of(std::string text);
};

struct ContentChange {
  enum class Kind : std::uint8_t { same, differs, varies };

  Kind kind = Kind::same;  // `varies`: by itself, and what does not vary is the same
  std::string detail;      // of `differs`
};

// Neither list is empty. What differs between the baseline's own replays is left out.
ContentChange compare_contents(const std::vector<Content>& baseline,
                               const std::vector<Content>& candidate);

// For what a command prints, and never for a file.
std::string without_times_and_ids(std::string text);
// The rules of both functions, for the report.
std::vector<std::string> rules_of_comparison();

// The part of a patch that is about each path.
std::map<std::string, std::string> split_patch(const std::string& patch);

// What the text complains of lacking: the line that says so, by names such as "program:jq".
std::map<std::string, std::string> missing_in(const std::string& text);

}  // namespace provost::rollout
