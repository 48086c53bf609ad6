#include "contract/screen_packages.h"

#include <algorithm>
#include <string_view>

#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

struct ScreenPackage {
  std::string_view name;
  std::string_view signs;  // programs or paths, any one of which shows that it is there
};

std::vector<ScreenPackage> packages_for(ScreenUse use) {
  const ScreenPackage server{"xvfb", "Xvfb"};
  switch (use) {
    case ScreenUse::browser:
      return {{"chromium",
               "chromium /usr/lib64/chromium-browser/chromium-browser "
               "/usr/lib/chromium-browser/chromium-browser /opt/google/chrome/chrome"}};
    case ScreenUse::desktop:
      return {server, {"openbox", "openbox xfwm4 icewm jwm"}};
    case ScreenUse::e2b_desktop:
      break;
  }
  return {server,
          {"xfce4-session", "startxfce4"},
          {"xfwm4", "xfwm4"},
          {"xfdesktop4", "xfdesktop"},
          {"xfce4-panel", "xfce4-panel"},
          {"dbus-x11", "dbus-launch"},
          {"x11-utils", "xdpyinfo"},
          {"x11-xserver-utils", "xrandr"},
          {"xdotool", "xdotool"},
          {"scrot", "scrot"},
          {"xdg-utils", "xdg-open"},
          {"desktop-file-utils", "update-desktop-database"},
          {"libgtk-3-bin", "gtk-launch"},
          {"x11vnc", "x11vnc"},
          {"novnc", "/opt/noVNC/utils/novnc_proxy /usr/share/novnc/utils/novnc_proxy"},
          {"net-tools", "netstat"},
          {"procps", "pgrep"}};
}

bool is_installed_file(const std::string& sign) {
  const auto has_it = [&](const char* folder) {
    return real_path(path_below(folder, sign)).has_value();
  };
  return sign.starts_with('/') ? real_path(sign).has_value()
                               : has_it("/usr/local/bin") || has_it("/usr/bin") || has_it("/bin");
}

}  // namespace

std::vector<std::string> packages_missing_for(ScreenUse use) {
  std::vector<std::string> missing;
  for (const ScreenPackage& package : packages_for(use)) {
    if (std::ranges::none_of(split(package.signs, ' '), is_installed_file)) {
      missing.emplace_back(package.name);
    }
  }
  return missing;
}

std::string command_to_install(const std::vector<std::string>& packages) {
  return "sudo apt-get install --no-install-recommends " + join(packages, " ");
}

}  // namespace provost
