// Numbers written as text.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace provost {

// Nothing unless all of `text` is a decimal number that a `Number` can hold.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace provost
