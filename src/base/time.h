// Wall-clock time and its RFC 3339 form.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace provost {

using Time = std::chrono::sys_time<std::chrono::microseconds>;
using Duration = std::chrono::milliseconds;

Time now();

// As in "2026-01-31T09:30:00.000250Z". The width is fixed, so text order is time order.
std::string format_time(Time time);

// Reads UTC times ending in Z, with or without a fraction.
std::optional<Time> parse_time(std::string_view text);

}  // namespace provost
