#include "execution/channels/desktop/keyboard.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"

namespace provost::desktop {
namespace {

constexpr KeySymbol shift_symbol = 0xffe1;
constexpr KeySymbol caps_lock_symbol = 0xffe5;
// Some programs take key 8 for no key.
constexpr int first_key = 9;
constexpr int key_count = 256 - first_key;
constexpr std::size_t longest_chord = 6;

}  // namespace

Keyboard::Keyboard(XConnection& connection, LentKeys& lent) : connection_(connection), lent_(lent) {
  read_layout();
}

void Keyboard::read_layout() {
  const auto layout =
      connection_.reply(xcb_get_keyboard_mapping_reply,
                        xcb_get_keyboard_mapping(connection_.get(), first_key, key_count));
  if (!layout || layout->keysyms_per_keycode < 2) {
    throw Error("cannot read the keyboard's layout");
  }
  const std::size_t levels = layout->keysyms_per_keycode;
  const std::span all(xcb_get_keyboard_mapping_keysyms(layout.get()), levels * key_count);
  for (int index = 0; index < key_count; ++index) {
    const auto code = static_cast<xcb_keycode_t>(first_key + index);
    const std::span symbols = all.subspan(index * levels, levels);
    if (std::ranges::count(symbols, XCB_NO_SYMBOL) == std::ssize(symbols)) {
      lent_[code].clear();
      continue;
    }
    // A program may have set another layout since.
    const auto loan = lent_.find(code);
    if (loan != lent_.end() && (loan->second.empty() || loan->second.front() != symbols[0])) {
      lent_.erase(loan);
    }
    keys_.try_emplace(symbols[0], Key{code, false});
    keys_.try_emplace(symbols[1], Key{code, true});
  }
}

std::size_t Keyboard::lend_keys(std::span<const KeySymbol> symbols) {
  std::set<xcb_keycode_t> changed;
  std::size_t count = 0;
  for (; count < symbols.size(); ++count) {
    if (keys_.contains(symbols[count])) {
      continue;
    }
    const auto spare = std::ranges::min_element(
        lent_, {}, [](const LentKeys::value_type& loan) { return loan.second.size(); });
    if (spare == lent_.end() || spare->second.size() == 2) {
      break;
    }
    keys_[symbols[count]] = {spare->first, !spare->second.empty()};
    spare->second.push_back(symbols[count]);
    changed.insert(spare->first);
  }
  for (const xcb_keycode_t code : changed) {
    // With one symbol alone, the server would make a pair of its small and capital forms.
    const std::array both{lent_[code].front(), lent_[code].back()};
    xcb_change_keyboard_mapping(connection_.get(), 1, code, both.size(), both.data());
  }
  connection_.sync();
  return count;
}

std::size_t Keyboard::prepare(std::span<const KeySymbol> symbols,
                              const std::function<void()>& catch_up) {
  const std::size_t least = std::min(symbols.size(), longest_chord);
  std::size_t count = lend_keys(symbols);
  if (count < least) {
    catch_up();
    std::erase_if(keys_, [&](const auto& key) { return lent_.contains(key.second.code); });
    for (auto& [code, lent] : lent_) {
      lent.clear();
    }
    count = lend_keys(symbols);
  }
  if (count < least) {
    throw Error("the keyboard's layout lacks a character, and has no spare key for it");
  }
  return count;
}

void Keyboard::hold(Hand& hand, KeySymbol symbol) const {
  const Key key = keys_.at(symbol);
  if (const auto shift = keys_.find(shift_symbol); key.is_shifted && shift != keys_.end()) {
    hand.hold_key(shift->second.code);
  }
  hand.hold_key(key.code);
}

bool Keyboard::is_caps_locked() const {
  const auto state = connection_.reply(xcb_query_pointer_reply,
                                       xcb_query_pointer(connection_.get(), connection_.root()));
  return state && (state->mask & XCB_MOD_MASK_LOCK) != 0 && keys_.contains(caps_lock_symbol);
}

void Keyboard::toggle_caps_lock() const {
  Hand hand(connection_);
  hold(hand, caps_lock_symbol);
}

}  // namespace provost::desktop
