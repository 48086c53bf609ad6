#include "contract/desktop_keys.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>

#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

struct SymbolNames {
  KeySymbol symbol = 0;
  std::string_view names;  // in lower case, without `_` and `-`
};

constexpr KeySymbol return_symbol = 0xff0d;
constexpr KeySymbol tab_symbol = 0xff09;

constexpr auto symbol_names = std::to_array<SymbolNames>({
    {0xffe1, "shift shiftleft shiftl"},
    {0xffe2, "shiftright shiftr"},
    {0xffe3, "control ctrl controlleft controll controlormeta"},
    {0xffe4, "controlright controlr"},
    {0xffe9, "alt option altleft altl"},
    {0xffea, "altright altr"},
    {0xffeb, "meta super cmd command win windows metaleft metal superl superleft"},
    {0xffec, "metaright metar superr superright"},
    {0xfe03, "altgraph altgr isolevel3shift"},
    {0xffe5, "capslock"},
    {0xff7f, "numlock"},
    {0xff14, "scrolllock"},
    {return_symbol, "enter return"},
    {tab_symbol, "tab"},
    {0xfe20, "isolefttab"},
    {0xff08, "backspace"},
    {0xff1b, "escape esc"},
    {0xffff, "delete del"},
    {0xff63, "insert ins"},
    {0xff50, "home"},
    {0xff57, "end"},
    {0xff55, "pageup prior pgup"},
    {0xff56, "pagedown next pgdn"},
    {0xff51, "arrowleft left"},
    {0xff52, "arrowup up"},
    {0xff53, "arrowright right"},
    {0xff54, "arrowdown down"},
    {0xff13, "pause"},
    {0xff6b, "break"},
    {0xff61, "printscreen print"},
    {0xff67, "contextmenu menu"},
    {0xff6a, "help"},
    {0xff8d, "numpadenter kpenter"},
    {0xffaa, "numpadmultiply kpmultiply"},
    {0xffab, "numpadadd kpadd"},
    {0xffad, "numpadsubtract kpsubtract"},
    {0xffae, "numpaddecimal kpdecimal"},
    {0xffaf, "numpaddivide kpdivide"},
    {0x1008ff26, "browserback xf86back"},
    {0x1008ff27, "browserforward xf86forward"},
    {' ', "space spacebar"},
    {'!', "exclam"},
    {'"', "quotedbl"},
    {'#', "numbersign"},
    {'$', "dollar"},
    {'%', "percent"},
    {'&', "ampersand"},
    {'\'', "quote apostrophe"},
    {'(', "parenleft"},
    {')', "parenright"},
    {'*', "asterisk"},
    {'+', "plus"},
    {',', "comma"},
    {'-', "minus"},
    {'.', "period"},
    {'/', "slash"},
    {':', "colon"},
    {';', "semicolon"},
    {'<', "less"},
    {'=', "equal"},
    {'>', "greater"},
    {'?', "question"},
    {'@', "at"},
    {'[', "bracketleft"},
    {'\\', "backslash"},
    {']', "bracketright"},
    {'^', "asciicircum"},
    {'_', "underscore"},
    {'`', "backquote grave"},
    {'{', "braceleft"},
    {'|', "bar"},
    {'}', "braceright"},
    {'~', "asciitilde"},
});

// The keys that are named by a word and a number.
struct SymbolSeries {
  std::string_view word;
  KeySymbol of_zero = 0;
  unsigned first = 0;
  unsigned last = 0;
};
constexpr auto symbol_series = std::to_array<SymbolSeries>({
    {"f", 0xffbd, 1, 24},
    {"digit", '0', 0, 9},
    {"numpad", 0xffb0, 0, 9},
    {"kp", 0xffb0, 0, 9},
});

bool is_modifier_symbol(KeySymbol symbol) {
  return (symbol >= 0xffe1 && symbol <= 0xffec && symbol != 0xffe5) || symbol == 0xfe03;
}

KeySymbol symbol_of_character(std::uint32_t character) {
  if (character == '\n' || character == '\r') {
    return return_symbol;
  }
  if (character == '\t') {
    return tab_symbol;
  }
  if (character < 0x20 || (character >= 0x7f && character < 0xa0)) {
    refuse_input("control character " + std::to_string(character) +
                 " cannot be typed; use the verb `press` for keys");
  }
  return character <= 0xff ? character : 0x1000000 + character;
}

// As in "u20ac".
std::optional<KeySymbol> symbol_of_code_point(std::string_view name) {
  if (name.size() < 5 || name[0] != 'u') {
    return std::nullopt;
  }
  std::uint32_t character = 0;
  const auto [end, failure] = std::from_chars(name.begin() + 1, name.end(), character, 16);
  const bool is_character = character <= 0x10ffff && (character < 0xd800 || character > 0xdfff);
  if (failure != std::errc{} || end != name.end() || !is_character) {
    return std::nullopt;
  }
  return symbol_of_character(character);
}

std::optional<KeySymbol> symbol_of_word(std::string_view name) {
  if (name.size() == 4 && name.starts_with("key") && name[3] >= 'a' && name[3] <= 'z') {
    return name[3];
  }
  for (const SymbolSeries& series : symbol_series) {
    if (name.starts_with(series.word)) {
      const auto number = parse_number<unsigned>(name.substr(series.word.size()));
      if (number && *number >= series.first && *number <= series.last) {
        return series.of_zero + *number;
      }
    }
  }
  for (const SymbolNames& key : symbol_names) {
    const std::vector<std::string> all = split(key.names, ' ');
    if (std::ranges::find(all, name) != all.end()) {
      return key.symbol;
    }
  }
  return symbol_of_code_point(name);
}

KeySymbol symbol_of_key(std::string_view name) {
  if (const std::vector<KeySymbol> characters = symbols_of_text(name); characters.size() == 1) {
    return characters.front();
  }
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  const std::optional<KeySymbol> symbol = symbol_of_word(plain);
  if (!symbol) {
    refuse_input(in_backticks(name) +
                 " is no key. Give a character, a name such as Enter, ArrowDown or F5, or a chord "
                 "such as Control+s; the verb `type` takes text");
  }
  return *symbol;
}

}  // namespace

std::vector<KeySymbol> symbols_of_chord(std::string_view chord) {
  validate_text(chord, 128, "`key`");
  std::vector<KeySymbol> symbols;
  for (std::string_view rest = chord;;) {
    // A plus sign at the start of a part is the key itself.
    const std::size_t end = rest.find('+', 1);
    const KeySymbol symbol = symbol_of_key(rest.substr(0, end));
    // In a chord, a capital names its key, and Shift has to be asked for.
    const bool is_capital = !symbols.empty() && symbol >= 'A' && symbol <= 'Z';
    symbols.push_back(is_capital ? symbol + ('a' - 'A') : symbol);
    if (end == std::string_view::npos) {
      break;
    }
    rest.remove_prefix(end + 1);
  }
  validate_count(symbols.size(), 6, "keys of a chord");
  return symbols;
}

KeySymbol symbol_of_modifier(std::string_view name) {
  const KeySymbol symbol = symbol_of_key(name);
  if (!is_modifier_symbol(symbol)) {
    refuse_input(in_backticks(name) + " is no modifier; use Shift, Control, Alt or Meta");
  }
  return symbol;
}

std::vector<KeySymbol> symbols_of_text(std::string_view text) {
  if (!is_utf8(text)) {
    refuse_input("only UTF-8 can be typed");
  }
  std::vector<KeySymbol> symbols;
  for (std::size_t at = 0; at < text.size();) {
    if (text.substr(at, 2) == "\r\n") {
      ++at;
    }
    std::uint32_t character = static_cast<unsigned char>(text[at++]);
    const int following = static_cast<int>(character >= 0xc0) +
                          static_cast<int>(character >= 0xe0) + static_cast<int>(character >= 0xf0);
    character &= following == 0 ? 0x7f : 0x3f >> following;
    for (int count = 0; count < following; ++count) {
      character = (character << 6) | (static_cast<unsigned char>(text[at++]) & 0x3f);
    }
    symbols.push_back(symbol_of_character(character));
  }
  return symbols;
}

}  // namespace provost
