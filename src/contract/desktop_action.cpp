#include "contract/desktop_action.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "contract/desktop_keys.h"
#include "contract/desktop_limits.h"
#include "contract/validation.h"

namespace provost {
namespace {

using DesktopVerbs = std::initializer_list<DesktopVerb>;

std::string desktop_verb_of(const DesktopAction& action) {
  return "`" + std::string(name_of(action.verb)) + "`";
}

// A field that its verb would ignore is a mistake of the caller's.
void refuse_stray_desktop_fields(const DesktopAction& action) {
  using enum DesktopVerb;
  const auto only_for = [&](bool is_given, std::string_view field, DesktopVerbs verbs) {
    if (is_given && std::ranges::find(verbs, action.verb) == verbs.end()) {
      refuse_input(desktop_verb_of(action) + " takes no `" + std::string(field) + "`");
    }
  };
  const Pointer& pointer = action.pointer;
  only_for(pointer.at.has_value(), "at", {click, move, drag, scroll});
  only_for(!pointer.path.empty(), "path", {drag});
  only_for(pointer.button != MouseButton::left, "button", {click, drag});
  only_for(pointer.clicks.has_value(), "clicks", {click});
  only_for(!pointer.modifiers.empty(), "modifiers", {click, move, drag, scroll});
  only_for(pointer.dx != 0, "dx", {scroll});
  only_for(pointer.dy != 0, "dy", {scroll});
  only_for(action.text.has_value(), "text", {type_text});
  only_for(!action.key.empty(), "key", {press});
  only_for(!action.window.empty(), "window",
           {click, move, drag, scroll, type_text, press, focus, close, wait});
  only_for(action.relative, "relative", {click, move, drag, scroll});
  only_for(!action.seen.empty(), "seen", {click, move, drag, scroll, type_text, press, close});
  only_for(action.again, "again", {click});
  only_for(action.gone, "gone", {wait});
  only_for(action.width != 0, "width", {resize});
  only_for(action.height != 0, "height", {resize});
}

void refuse_missing_desktop_fields(const DesktopAction& action) {
  using enum DesktopVerb;
  const auto needed_by = [&](bool is_given, std::string_view what, DesktopVerbs verbs) {
    if (!is_given && std::ranges::find(verbs, action.verb) != verbs.end()) {
      refuse_input(desktop_verb_of(action) + " needs " + std::string(what));
    }
  };
  const Pointer& pointer = action.pointer;
  needed_by(pointer.at.has_value(), "a point, `at`", {click, move, drag});
  needed_by(!pointer.path.empty(), "a `path` with the point where it ends", {drag});
  needed_by(pointer.dx != 0 || pointer.dy != 0, "`dx` or `dy`", {scroll});
  needed_by(action.text && !action.text->empty(), "a `text`", {type_text});
  needed_by(!action.key.empty(), "a `key`", {press});
  needed_by(!action.window.empty(), "a `window`", {focus, close});
  if (action.window.empty() && (action.relative || action.gone)) {
    refuse_input(std::string(action.gone ? "`gone`" : "`relative`") + " needs a `window`");
  }
  if (action.relative && !pointer.at) {
    refuse_input("`relative` needs a point, `at`");
  }
}

void validate_desktop_size(std::int64_t width, std::int64_t height) {
  if (width < narrowest_desktop || width > widest_desktop || height < lowest_desktop ||
      height > highest_desktop) {
    refuse_input("`resize` needs a `width` from " + std::to_string(narrowest_desktop) + " to " +
                 std::to_string(widest_desktop) + " and a `height` from " +
                 std::to_string(lowest_desktop) + " to " + std::to_string(highest_desktop));
  }
}

}  // namespace

bool DesktopAction::only_looks() const {
  return verb == DesktopVerb::screenshot || verb == DesktopVerb::windows ||
         verb == DesktopVerb::wait || verb == DesktopVerb::watch;
}

void DesktopAction::validate() const {
  pointer.validate();
  refuse_stray_desktop_fields(*this);
  refuse_missing_desktop_fields(*this);
  validate_text(window, 256, "`window`");
  validate_text(reason, 1024, "`reason`");
  if (!seen.empty()) {
    validate_name(seen, "`seen`");
  }
  if (text) {
    validate_text(*text, 64 * kibibyte, "`text`");
    symbols_of_text(*text);
  }
  if (!key.empty()) {
    symbols_of_chord(key);
  }
  for (const std::string& modifier : pointer.modifiers) {
    symbol_of_modifier(modifier);
  }
  if (std::max(std::abs(pointer.dx), std::abs(pointer.dy)) > 100'000) {
    refuse_input("on a desktop, `dx` and `dy` must be within 100000 of 0");
  }
  if (verb == DesktopVerb::resize) {
    validate_desktop_size(width, height);
  }
  if (settle && *settle > std::chrono::minutes(10)) {
    refuse_input("`settle_ms` must be at most 600000");
  }
}

}  // namespace provost
