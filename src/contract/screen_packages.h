// What this machine must have installed before its own programs can give a screen.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace provost {

// Where E2B's desktop SDK looks for noVNC, and where the distributions put it.
inline constexpr const char* expected_novnc_folder = "/opt/noVNC";
inline constexpr const char* packaged_novnc_folder = "/usr/share/novnc";

enum class ScreenUse : std::uint8_t { browser, desktop, e2b_desktop };

// By their names in Debian. It looks for their files, so any way of installing them counts.
std::vector<std::string> packages_missing_for(ScreenUse use);

std::string command_to_install(const std::vector<std::string>& packages);

}  // namespace provost
