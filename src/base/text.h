// Byte strings as text: UTF-8, splitting, and forms that are safe to show.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

bool is_utf8(std::string_view bytes);

// With U+FFFD in place of each byte that is not part of a valid character.
std::string to_utf8(std::string_view bytes);

// At most `size` bytes from the start or the end, cut between characters.
std::string_view utf8_prefix(std::string_view text, std::size_t size);
std::string_view utf8_suffix(std::string_view text, std::size_t size);

// `text`, or as much of it as fits in `size` bytes with an ellipsis.
std::string abbreviate(std::string_view text, std::size_t size);

// One line that cannot steer a terminal: control characters and invalid bytes become \xNN.
std::string printable(std::string_view bytes);

// For naming a value in a message: printable, abbreviated to `size` bytes, and in backticks.
std::string in_backticks(std::string_view bytes, std::size_t size = 80);

// As in "1 check" and "2 checks".
std::string count_of(std::size_t count, std::string_view noun);

// The arguments as one would type them in a shell.
std::string shell_words(std::span<const std::string> arguments);

// Changes only A to Z.
std::string lower_case(std::string_view text);

std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);

// Leaves out empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

// The candidate with the smallest edit distance from `word`; empty if there are none.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace provost
