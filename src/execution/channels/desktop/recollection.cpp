#include "execution/channels/desktop/recollection.h"

#include <algorithm>
#include <cstdlib>

#include "base/encoding.h"
#include "base/ids.h"
#include "base/units.h"

namespace provost::desktop {
namespace {

constexpr std::size_t most_sights = 64;
constexpr std::size_t most_doubts = 8;

// A model that aims at the same button twice seldom names the same pixel.
bool is_same_click(const Click& click, Point point, MouseButton button, WindowId window) {
  constexpr int near = 12;
  return click.button == button && click.window == window &&
         std::abs(click.point.x - point.x) <= near && std::abs(click.point.y - point.y) <= near;
}

}  // namespace

bool Click::has_opened_or_changed_windows(const Scene& after) const {
  const auto is_new = [&](const Window& other) { return before.scene.find(other.id) == nullptr; };
  const Window* was = before.scene.find(window);
  const Window* is = after.find(window);
  return std::ranges::any_of(after.windows, is_new) ||
         (was != nullptr && (is == nullptr || *was != *is)) ||
         before.scene.is_keyboard_grabbed != after.is_keyboard_grabbed;
}

bool Click::shows_in(const Sight& after) const {
  return has_opened_or_changed_windows(after.scene) ||
         shows_effect(before.picture, after.picture, telling, point);
}

std::string Recollection::keep(const Sight& sight) {
  const Sight* earlier = last();
  if (earlier != nullptr && earlier->scene == sight.scene &&
      difference(earlier->picture, sight.picture, sight.picture.whole()).empty()) {
    return sights_.back().screen_id;
  }
  const std::size_t own =
      sight.picture.bytes_beyond(earlier != nullptr ? earlier->picture : Picture());
  sights_.push_back({"scr_" + to_hex(random_bytes(6)), sight, own});
  const auto is_too_much = [&] {
    std::size_t bytes = 0;
    for (const Kept& kept : sights_) {
      bytes += kept.own_bytes;
    }
    return sights_.size() > most_sights || bytes > 64 * mebibyte;
  };
  while (sights_.size() > 2 && is_too_much()) {
    sights_.pop_front();
    sights_.front().own_bytes = sights_.front().sight.picture.bytes_beyond({});
  }
  return sights_.back().screen_id;
}

const Sight* Recollection::find(const std::string& screen_id) const {
  const auto found = std::ranges::find(sights_, screen_id, &Kept::screen_id);
  return found == sights_.end() ? nullptr : &found->sight;
}

void Recollection::doubt(const Click& click) {
  std::erase_if(doubts_, [&](const Click& other) {
    return is_same_click(other, click.point, click.button, click.window);
  });
  if (doubts_.size() == most_doubts) {
    doubts_.erase(doubts_.begin());
  }
  doubts_.push_back(click);
}

void Recollection::forget_doubts_outside(const Scene& scene) {
  std::erase_if(doubts_, [&](const Click& click) {
    return click.before.scene.generation != scene.generation ||
           (click.window != 0 && scene.find(click.window) == nullptr);
  });
}

const Click* Recollection::doubt_about(Point point, MouseButton button, WindowId window) const {
  const auto found = std::ranges::find_if(
      doubts_, [&](const Click& click) { return is_same_click(click, point, button, window); });
  return found == doubts_.end() ? nullptr : &*found;
}

}  // namespace provost::desktop
