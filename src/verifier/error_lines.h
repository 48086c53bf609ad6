// Recognises the lines of a log that report a failure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "contract/result.h"

namespace provost {

// `certain`: the way a compiler, a runtime or a test runner marks a failure, such as "FAILED",
// "not ok" or "TypeError:". `likely`: a word such as "error" or "failed" anywhere.
enum class ErrorSign : std::uint8_t { certain, likely };

inline constexpr std::size_t longest_error_line = 240;

// The first line of `text` with such a sign, without its line end. Of a longer line than
// `longest_error_line`, the part around the sign. Takes time linear in the text before it.
std::optional<std::string_view> find_error_line(std::string_view text, ErrorSign sign);

// One printable line: the few lines of a command's output that best say why it failed, or its last
// ones if none looks like an error. Empty if it printed nothing.
std::string key_lines(const ExecutionResult& result);

}  // namespace provost
