// The sizes that a desktop's screen can have.
#pragma once

namespace provost {

inline constexpr int narrowest_desktop = 320;
inline constexpr int lowest_desktop = 200;
inline constexpr int widest_desktop = 3840;
inline constexpr int highest_desktop = 2160;

}  // namespace provost
