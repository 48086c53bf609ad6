// Finds the simple commands in a shell script without running or expanding anything. A script can
// always hide a command, in a variable or a file, so what this finds is advice and no barrier.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

using Words = std::vector<std::string>;

// How many substitutions, shells or wrappers may stand around a command.
inline constexpr int deepest_command = 16;

// Each without quotes, redirections, leading keywords and leading assignments. Those in `$(...)`
// and backquotes count too. Nothing if substitutions nest deeper than `deepest_command`.
std::optional<std::vector<Words>> split_script(std::string_view script);

// Whether the word is NAME=VALUE.
bool is_assignment(std::string_view word);

}  // namespace provost
