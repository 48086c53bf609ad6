// Which keys give a symbol. A symbol that the layout lacks is put on a key that has none.
//
// Programs look a key up when they get to it, not when it was pressed. So a key keeps its symbols
// until there is no other, and gets new ones only when its program has caught up.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "contract/desktop_keys.h"
#include "execution/channels/desktop/input.h"

namespace provost::desktop {

// The keys that have been given symbols, which last as long as their server.
using LentKeys = std::map<xcb_keycode_t, std::vector<KeySymbol>>;

class Keyboard {
 public:
  Keyboard(XConnection& connection, LentKeys& lent);

  // Gives keys to the first of these symbols, and returns to how many: at least six, or all.
  std::size_t prepare(std::span<const KeySymbol> symbols, const std::function<void()>& catch_up);
  // Of a prepared symbol, with Shift if it takes that.
  void hold(Hand& hand, KeySymbol symbol) const;

  bool is_caps_locked() const;
  void toggle_caps_lock() const;

 private:
  struct Key {
    xcb_keycode_t code = 0;
    bool is_shifted = false;
  };

  void read_layout();
  std::size_t lend_keys(std::span<const KeySymbol> symbols);

  XConnection& connection_;
  LentKeys& lent_;
  std::map<KeySymbol, Key> keys_;
};

}  // namespace provost::desktop
