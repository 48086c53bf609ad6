#include "execution/channels/browser/keys.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "execution/channels/browser/masks.h"
#include "execution/channels/browser/tab.h"

namespace provost::browser {
namespace {

constexpr int shift_bit = 8;

struct NamedKey {
  std::string_view key;
  int number = 0;  // Windows' virtual key, which pages read as keyCode
  std::string_view other_names;
  int modifier = 0;
};

constexpr auto named_keys = std::to_array<NamedKey>({
    {"Alt", 18, "option", 1},
    {"Control", 17, "ctrl controlormeta", 2},
    {"Meta", 91, "cmd command super win", 4},
    {"Shift", 16, "", shift_bit},
    {"Backspace", 8},
    {"Tab", 9},
    {"Enter", 13, "return"},
    {"CapsLock", 20},
    {"Escape", 27, "esc"},
    {"PageUp", 33, "page_up"},
    {"PageDown", 34, "page_down"},
    {"End", 35},
    {"Home", 36},
    {"ArrowLeft", 37, "left"},
    {"ArrowUp", 38, "up"},
    {"ArrowRight", 39, "right"},
    {"ArrowDown", 40, "down"},
    {"Insert", 45},
    {"Delete", 46, "del"},
    {"ContextMenu", 93},
});

struct SignKey {
  std::string_view signs;  // without Shift, and with it
  std::string_view code;
  int number = 0;
};

constexpr auto sign_keys = std::to_array<SignKey>({
    {"  ", "Space", 32},
    {";:", "Semicolon", 186},
    {"=+", "Equal", 187},
    {",<", "Comma", 188},
    {"-_", "Minus", 189},
    {".>", "Period", 190},
    {"/?", "Slash", 191},
    {"`~", "Backquote", 192},
    {"[{", "BracketLeft", 219},
    {"\\|", "Backslash", 220},
    {"]}", "BracketRight", 221},
    {"'\"", "Quote", 222},
});

struct KeyStroke {
  std::string key;
  std::string code;
  int number = 0;
  std::string text;
  int modifier = 0;
};

std::size_t character_size(std::string_view text) {
  std::size_t size = 1;
  while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xc0) == 0x80) {
    ++size;
  }
  return size;
}

KeyStroke stroke_for_character(std::string_view character) {
  KeyStroke stroke{.key = std::string(character), .text = std::string(character)};
  const auto byte = static_cast<unsigned char>(character[0]);
  const std::size_t digit = std::min(std::string_view("0123456789").find(character[0]),
                                     std::string_view(")!@#$%^&*(").find(character[0]));
  if (std::isalpha(byte) != 0) {
    stroke.number = std::toupper(byte);
    stroke.code = std::string("Key") + static_cast<char>(stroke.number);
  } else if (digit != std::string_view::npos) {
    stroke.number = '0' + static_cast<int>(digit);
    stroke.code = "Digit" + std::to_string(digit);
  }
  for (const SignKey& sign : sign_keys) {
    if (sign.signs.find(character[0]) != std::string_view::npos) {
      stroke.number = sign.number;
      stroke.code = sign.code;
    }
  }
  return stroke;
}

KeyStroke stroke_named(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "space" || (!name.empty() && character_size(name) == name.size())) {
    return stroke_for_character(lower == "space" ? " " : name);
  }
  for (const NamedKey& named : named_keys) {
    const std::vector<std::string> others = split(named.other_names, ' ');
    if (lower == lower_case(named.key) || std::ranges::find(others, lower) != others.end()) {
      const std::string key(named.key);
      return {key, named.modifier != 0 ? key + "Left" : key, named.number,
              key == "Enter" ? "\r" : "", named.modifier};
    }
  }
  for (int number = 1; number <= 12; ++number) {
    if (const std::string key = "F" + std::to_string(number); lower == lower_case(key)) {
      return {key, key, 111 + number};
    }
  }
  throw Obstacle("invalid", in_quotes(name) +
                                " is no key; write one character, or a name such as "
                                "Enter, Tab, Escape, ArrowDown or Control+a");
}

json::object key_event(const KeyStroke& stroke, bool is_down, int modifiers) {
  const bool has_text = is_down && !stroke.text.empty() && (modifiers & ~shift_bit) == 0;
  const char* down = has_text ? "keyDown" : "rawKeyDown";
  return {{"type", is_down ? down : "keyUp"},
          {"key", stroke.key},
          {"code", stroke.code},
          {"windowsVirtualKeyCode", stroke.number},
          {"modifiers", modifiers},
          {"text", has_text ? stroke.text : ""}};
}

}  // namespace

int modifier_bits(const std::vector<std::string>& modifiers) {
  int bits = 0;
  for (const std::string& name : modifiers) {
    const int bit = stroke_named(name).modifier;
    if (bit == 0) {
      throw Obstacle("invalid", in_quotes(name) + " is not one of Alt, Control, Meta and Shift");
    }
    bits |= bit;
  }
  return bits;
}

KeyEvents events_for_chord(std::string_view chord) {
  // The last key may be "+" itself.
  const std::size_t last = chord.size() < 2 ? 0 : chord.rfind('+', chord.size() - 2) + 1;
  const std::vector<std::string> held = split(chord.substr(0, last), '+');
  KeyStroke stroke = stroke_named(chord.substr(last));
  KeyEvents events;
  int modifiers = 0;
  for (const std::string& name : held) {
    modifiers |= modifier_bits({name});
    events.push_back(key_event(stroke_named(name), true, modifiers));
  }
  if ((modifiers & shift_bit) != 0 && stroke.code.starts_with("Key")) {
    stroke = stroke_for_character(stroke.code.substr(3));
  }
  events.push_back(key_event(stroke, true, modifiers | stroke.modifier));
  events.push_back(key_event(stroke, false, modifiers));
  for (const std::string& name : std::vector<std::string>(held.rbegin(), held.rend())) {
    modifiers &= ~modifier_bits({name});
    events.push_back(key_event(stroke_named(name), false, modifiers));
  }
  return events;
}

KeyEvents events_for_text(std::string_view text) {
  KeyEvents events;
  for (; !text.empty(); text.remove_prefix(character_size(text))) {
    const KeyStroke stroke = stroke_for_character(text.substr(0, character_size(text)));
    events.push_back(key_event(stroke, true, 0));
    events.push_back(key_event(stroke, false, 0));
  }
  return events;
}

}  // namespace provost::browser
