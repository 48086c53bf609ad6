// Three-way merges of text. The static programs cannot hold libgit2, so they ask `provostd merge`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace provost {

struct MergeInput {
  std::string_view original;
  std::string_view yours;
  std::string_view theirs;
};

// Gives nothing if the two sides conflict.
using TextMerge = std::function<std::optional<std::string>(const MergeInput&)>;

inline constexpr int merge_conflict_exit_code = 1;

// Runs `PROGRAM merge` for each file.
TextMerge merge_by_program(std::string program);

}  // namespace provost
