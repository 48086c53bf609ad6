#pragma once

#include <string_view>

namespace provost {

// Writes one timestamped line to standard error, which is the daemon's log. Never throws.
void log_line(std::string_view message) noexcept;

}  // namespace provost
