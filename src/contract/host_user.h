// The one user of the `host` template, who goes by either of two names.
#pragma once

#include <string>
#include <string_view>

namespace provost {

inline constexpr std::string_view sandbox_user_name = "agent";
inline constexpr std::string_view plain_user_name = "user";

// `chosen` is the `user` of a spec.

inline std::string host_user_of(std::string_view chosen) {
  return std::string(chosen.empty() ? sandbox_user_name : chosen);
}

inline std::string host_home_of(std::string_view chosen) {
  return "/home/" + host_user_of(chosen);
}

inline bool is_host_user(std::string_view chosen) {
  return chosen.empty() || chosen == sandbox_user_name || chosen == plain_user_name;
}

}  // namespace provost
