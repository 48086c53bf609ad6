// The names of a desktop's keys, as Playwright, xdotool and models spell them, and the X11 symbols
// that they stand for.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace provost {

using KeySymbol = std::uint32_t;

// Each throws `invalid`.

// The keys of "Control+Shift+t", in the order in which they go down.
std::vector<KeySymbol> symbols_of_chord(std::string_view chord);
KeySymbol symbol_of_modifier(std::string_view name);
// One for each character. A line break of any kind is Return.
std::vector<KeySymbol> symbols_of_text(std::string_view text);

}  // namespace provost
