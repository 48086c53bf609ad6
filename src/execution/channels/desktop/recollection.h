// What a desktop's caller has been told and has done, against which its next step is judged.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "execution/channels/desktop/scene.h"

namespace provost::desktop {

// A click, with what is needed to tell whether it has had an effect.
struct Click {
  Point point;
  MouseButton button = MouseButton::left;
  WindowId window = 0;
  Sight before;  // with the pointer already there
  Area telling;  // where a change can be put down to it
  bool is_cut_off = true;

  bool has_opened_or_changed_windows(const Scene& after) const;
  bool shows_in(const Sight& after) const;
};

class Recollection {
 public:
  // The scene after the last step that was done. One that was refused or failed leaves it as it is,
  // so that sending that step again changes nothing.
  Scene known;

  // Returns its `screen_id`. The last 64 are kept, as far as they fit in 64 MiB.
  std::string keep(const Sight& sight);
  const Sight* find(const std::string& screen_id) const;
  const Sight* last() const { return sights_.empty() ? nullptr : &sights_.back().sight; }

  // The clicks that may have had an effect that nobody has seen.
  void doubt(const Click& click);
  const Click* doubt_about(Point point, MouseButton button, WindowId window) const;
  // The ids of windows that are gone are given to others.
  void forget_doubts_outside(const Scene& scene);
  void forget_doubts() { doubts_.clear(); }

 private:
  struct Kept {
    std::string screen_id;
    Sight sight;
    std::size_t own_bytes = 0;
  };

  std::deque<Kept> sights_;
  std::vector<Click> doubts_;
};

}  // namespace provost::desktop
