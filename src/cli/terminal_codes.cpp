#include "cli/terminal_codes.h"

#include <algorithm>
#include <utility>

#include "base/enum_names.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr char escape = '\x1b';
constexpr std::size_t longest_sequence = 64;

// DEC private modes. All are off in a shell, except the cursor's visibility.
constexpr std::string_view cursor_mode = "25";
constexpr auto followed_modes =
    names("1", "25", "47", "1000", "1002", "1003", "1004", "1006", "1047", "1049", "2004", "2026");

char key_named(const std::string& name) {
  const std::string lower = lower_case(name);
  constexpr std::string_view controls = "@abcdefghijklmnopqrstuvwxyz[\\]^_";
  if (lower.size() == 6 && lower.starts_with("ctrl-")) {
    if (const std::size_t code = controls.find(lower.back()); code != std::string_view::npos) {
      return static_cast<char>(code);
    }
  }
  if (name.size() != 1) {
    refuse_input(in_backticks(name) + " is neither one character nor a key like ctrl-p");
  }
  return name.front();
}

// The size of the CSI or OSC sequence that `text` starts with: 1 for an escape that starts neither,
// or a longer one than matters here, and 0 if more is needed to tell.
std::size_t sequence_size(std::string_view text) {
  text = text.substr(0, longest_sequence);
  if (text.size() > 1 && text[1] != '[' && text[1] != ']') {
    return 1;
  }
  for (std::size_t end = 2; end < text.size(); ++end) {
    const bool ends_here =
        text[1] == '[' ? text[end] >= '@' && text[end] <= '~'
                       : text[end] == '\a' || (text[end] == '\\' && text[end - 1] == escape);
    if (ends_here) {
      return end + 1;
    }
  }
  return text.size() == longest_sequence ? 1 : 0;
}

bool is_query(std::string_view sequence) {
  if (sequence.size() < 3) {
    return false;
  }
  if (sequence[1] == ']') {
    return sequence.ends_with(";?\a") || sequence.ends_with(";?\x1b\\");
  }
  const std::string_view body = sequence.substr(2);
  return body.ends_with('n') || body.ends_with('c') || body.ends_with("$p") || body == "?u" ||
         (body.starts_with('>') && body.ends_with('q')) || body == "14t" || body == "16t" ||
         body == "18t";
}

}  // namespace

DetachKeys::DetachKeys(std::string_view text) {
  if (text == "none") {
    return;
  }
  for (const std::string& name : split(text, ',')) {
    sequence_ += key_named(name);
  }
  if (sequence_.empty()) {
    refuse_input(in_backticks(text) + " names no key; write `none` to have none");
  }
}

std::string DetachKeys::filter(std::string_view typed) {
  std::string passed;
  for (const char key : typed) {
    if (were_typed()) {
      break;
    }
    held_ += key;
    while (!sequence_.starts_with(held_)) {
      passed += held_.front();
      held_.erase(0, 1);
    }
  }
  return passed;
}

void ScreenModes::observe(std::string_view output) {
  const std::string joined =
      unfinished_.empty() ? "" : std::exchange(unfinished_, "").append(output);
  std::string_view rest = joined.empty() ? output : joined;
  for (std::size_t start = 0; (start = rest.find(escape)) != std::string_view::npos;) {
    rest.remove_prefix(start);
    const std::size_t size = sequence_size(rest);
    if (size == 0) {
      unfinished_ = rest;
      return;
    }
    if (size > 3 && rest[1] == '[') {
      note(rest.substr(2, size - 3), rest[size - 1]);
    }
    rest.remove_prefix(size);
  }
}

void ScreenModes::note(std::string_view parameters, char command) {
  if (command == 'u' && (parameters.starts_with('>') || parameters.starts_with('<'))) {
    has_keyboard_mode_ = parameters.starts_with('>');
  }
  if (!parameters.starts_with('?') || (command != 'h' && command != 'l')) {
    return;
  }
  for (const std::string& mode : split(parameters.substr(1), ';')) {
    if ((command == 'h') == (mode == cursor_mode)) {
      changed_.erase(mode);
    } else if (std::ranges::count(followed_modes, mode) > 0) {
      changed_.insert(mode);
    }
  }
}

std::string ScreenModes::undo() {
  std::string codes = std::exchange(has_keyboard_mode_, false) ? "\x1b[<u" : "";
  for (const std::string& mode : std::exchange(changed_, {})) {
    codes.append("\x1b[?").append(mode).append(mode == cursor_mode ? "h" : "l");
  }
  return codes;
}

std::string without_queries(std::string_view output) {
  std::string kept;
  for (std::size_t start = 0; (start = output.find(escape)) != std::string_view::npos;) {
    const std::size_t size = std::max<std::size_t>(sequence_size(output.substr(start)), 1);
    kept += output.substr(0, is_query(output.substr(start, size)) ? start : start + size);
    output.remove_prefix(start + size);
  }
  return kept.append(output);
}

}  // namespace provost::cli
