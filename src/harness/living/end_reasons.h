// How the reasons begin for which Provost ends an environment by itself.
#pragma once

namespace provost {

inline constexpr const char* idle_reason = "it was idle for ";
inline constexpr const char* hard_lifetime_reason = "its hard lifetime of ";

}  // namespace provost
