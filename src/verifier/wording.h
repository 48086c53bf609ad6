// How findings mention commands, patterns and paths: briefly, and safely for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "contract/operation.h"

namespace provost {

// One printable line of at most `size` bytes.
std::string brief(std::string_view text, std::size_t size = 120);

// The brief form in backticks.
std::string quote(std::string_view text);

// As in "a.c, b.c, c.c, d.c, e.c and 12 more".
std::string list_some(const std::vector<std::string>& items);

// Like describe_ending, with the value of the limit that was reached, as in "timeout after 30s".
// `timeout` is the one that the command ran under.
std::string describe_ending_within(const Ending& ending, const std::optional<Boundary>& boundary,
                                   std::optional<Duration> timeout);

}  // namespace provost
