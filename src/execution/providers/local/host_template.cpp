#include "execution/providers/local/host_template.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/version.h"
#include "execution/providers/local/process.h"

namespace provost {
namespace {

constexpr std::array system_folders{"/usr",   "/bin",    "/sbin", "/lib",      "/lib32",
                                    "/lib64", "/libx32", "/opt",  "/nix/store"};

// Package managers change at least one of these.
constexpr std::array package_records{"/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs",
                                     "/var/lib/dpkg/status", "/usr/bin"};

constexpr std::string_view public_etc_files =
    "/alternatives /ld.so.* /os-release /debian_version /lsb-release /localtime /timezone "
    "/locale.alias /mime.types /magic /magic.mime /protocols /services /shells /inputrc /terminfo "
    "/fonts /ssl/certs /ssl/openssl.cnf /ssl/cert.pem /ca-certificates/extracted /pki/ca-trust "
    "/pki/tls/cert.pem /pki/tls/certs /crypto-policies /python3* /perl /R /php/*/mods-available "
    "/php/*/cli/conf.d /java-*/*.cfg /java-*/*.properties /java-*/security /maven/m2.conf "
    "/maven/logging /chromium.d /ImageMagick-* /groff /manpath.config /xml /sgml /texmf "
    "/matplotlibrc /X11/app-defaults /X11/fonts /X11/rgb.txt /X11/xkb /X11/cursors /gtk-* "
    "/xdg/autostart/at-spi-dbus-bus.desktop /xdg/autostart/xdg-user-dirs.desktop "
    "/xdg/autostart/xfsettingsd.desktop /xdg/menus /xdg/openbox/*.xml /xdg/xfce4 /xdg/Thunar "
    "/xdg/user-dirs.* /chromium/master_preferences";

// D-Bus starts no session without one. The host's own would tell which machine this is.
constexpr std::string_view machine_id = "70726f766f73742d73616e64626f7830\n";

// Debian's `chromium` takes flags only from this folder.
constexpr std::string_view chromium_settings =
    "export CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS $CHROMIUM_USER_FLAGS\"\n";

constexpr const char* font_cache_folder = "/var/cache/fontconfig";
constexpr std::string_view font_cache_settings =
    "<fontconfig><cachedir>/etc/fonts/cache</cachedir></fontconfig>\n";

void make_public_folder(const std::string& path) {
  make_folders(path);
  check_call(chmod(path.c_str(), 0755), "open up", path);
}

void write_public_file(const std::string& path, std::string_view content) {
  write_file(path, content);
  check_call(chmod(path.c_str(), 0644), "open up", path);
}

// Copies what matches and what every user of the host may read anyway.
void copy_public_files(const std::vector<Glob>& wanted, const std::string& folder,
                       const std::string& etc) {
  for (const FolderEntry& entry : list_folder(open_folder("/etc/" + folder).get())) {
    const std::string path = folder + entry.name;
    const auto may_hold_some = [&](const Glob& glob) { return glob.may_match_below(path); };
    const auto status =
        std::ranges::any_of(wanted, may_hold_some) ? status_of("/etc/" + path) : std::nullopt;
    if (!status || (status->st_mode & S_IROTH) == 0) {
      continue;
    }
    const std::string copy = fmt::format("{}/{}", etc, path);
    if (S_ISDIR(status->st_mode)) {
      make_public_folder(copy);
      copy_public_files(wanted, path + "/", etc);
    } else if (S_ISLNK(status->st_mode) && matches_any(wanted, path)) {
      check_call(symlink(read_link(AT_FDCWD, "/etc/" + path).c_str(), copy.c_str()), "link", copy);
    } else if (S_ISREG(status->st_mode) && matches_any(wanted, path)) {
      write_public_file(copy, read_file("/etc/" + path, 64 * mebibyte));
    }
  }
}

// Empty if `fc-cache` has just removed it, or it is larger than that.
std::string read_font_cache_file(const std::string& path, std::size_t most) {
  const auto status = status_of(path);
  if (!status || !S_ISREG(status->st_mode) || (status->st_mode & S_IROTH) == 0 ||
      std::cmp_greater(status->st_size, most)) {
    return {};
  }
  try {
    return read_file(path, most);
  } catch (const Error&) {
    return {};
  }
}

// Without it, the first program to draw text in each sandbox would read every font. It only saves
// time, so it must neither stop a sandbox nor hold the first one up for long.
void copy_font_cache(const std::string& etc) {
  if (!status_of(etc + "/fonts/conf.d") || access(font_cache_folder, R_OK | X_OK) != 0) {
    return;
  }
  make_public_folder(etc + "/fonts/cache");
  std::size_t room = 16 * mebibyte;
  for (const FolderEntry& entry : list_folder(open_folder(font_cache_folder).get())) {
    const std::string bytes = read_font_cache_file(path_below(font_cache_folder, entry.name), room);
    if (!bytes.empty()) {
      write_public_file(etc + "/fonts/cache/" + entry.name, bytes);
      room -= bytes.size();
    }
  }
  write_public_file(etc + "/fonts/conf.d/99-provost-cache.conf", font_cache_settings);
}

void write_own_files(const std::string& etc) {
  for (const auto& [name, content] : account_files(host_user_of(""))) {
    write_public_file(path_below(etc, name), content);
  }
  for (const auto& [name, content] : network_files) {
    write_public_file(path_below(etc, name), content);
  }
  write_public_file(etc + "/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
  make_public_folder(etc + "/ssh");
  write_public_file(etc + "/ssh/ssh_config", ssh_settings());
  write_public_file(etc + "/gitconfig", git_settings);
  write_public_file(etc + "/machine-id", machine_id);
  if (status_of(etc + "/chromium.d")) {
    write_public_file(etc + "/chromium.d/provost", chromium_settings);
    // The gateway's certificates take this file's place.
    for (const char* folder : {"/chromium", "/chromium/policies", "/chromium/policies/managed"}) {
      make_public_folder(etc + folder);
    }
    write_public_file(etc + "/chromium/policies/managed/provost.json", "{}\n");
  }
  check_call(symlink("../proc/self/mounts", (etc + "/mtab").c_str()), "link mtab in", etc);
}

void generate_etc(const std::string& etc) {
  const std::string unfinished = etc + ".new";
  remove_tree(unfinished);
  make_public_folder(unfinished);
  copy_public_files(compile_globs(split(public_etc_files, ' ')), "", unfinished);
  copy_font_cache(unfinished);
  write_own_files(unfinished);
  check_call(std::rename(unfinished.c_str(), etc.c_str()), "make", etc);
}

// The files are not synced, so those from before a reboot are not trusted.
std::string etc_prefix() {
  return "etc-" + sha256(boot_id()).substr(7, 8) + "-";
}

}  // namespace

std::string home_folder_of(const EnvironmentSpec& spec) {
  return host_home_of(spec.origin.image ? "" : spec.user);
}

std::array<std::pair<std::string, std::string>, 2> account_files(const std::string& user) {
  return {{{"passwd", fmt::format("root:x:0:0:root:/root:/usr/sbin/nologin\n"
                                  "{0}:x:{1}:{1}:Provost agent:{2}:/bin/sh\n"
                                  "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
                                  user, sandbox_uid, host_home_of(user))},
           {"group", fmt::format("root:x:0:\n{}:x:{}:\nnogroup:x:65534:\n", user, sandbox_uid)}}};
}

std::string ssh_settings() {
  return fmt::format("GlobalKnownHostsFile {}\nStrictHostKeyChecking accept-new\n",
                     ssh_known_hosts_file);
}

HostTemplate::HostTemplate(std::string folder) : folder_(std::move(folder)) {
  for (const std::string path : system_folders) {
    const auto status = status_of(path);
    if (status && S_ISLNK(status->st_mode)) {
      system_.push_back({PlacementKind::symlink, path, read_link(AT_FDCWD, path)});
    } else if (status && real_path(path) == path) {
      system_.push_back({PlacementKind::host_path, path, path});
    }
  }
  make_folders(folder_);
  // Living environments may have any /etc of this boot mounted. A mounted file outlasts its name.
  for (const FolderEntry& entry : list_folder(open_folder(folder_).get())) {
    if (!entry.name.starts_with(etc_prefix())) {
      remove_tree(path_below(folder_, entry.name));
    }
  }
}

std::string HostTemplate::digest() const {
  std::string state = fmt::format("host {}", version());
  for (const char* path : package_records) {
    if (const auto status = status_of(path)) {
      state += fmt::format(" {}:{}.{}", path, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    }
  }
  return sha256(state);
}

std::vector<Placement> HostTemplate::placements() {
  const std::string etc = etc_folder();
  if (const std::scoped_lock lock(mutex_); etc != current_etc_) {
    if (!status_of(etc)) {
      generate_etc(etc);
    }
    current_etc_ = etc;
  }
  std::vector<Placement> all = system_;
  all.push_back({PlacementKind::host_path, "/etc", etc});
  return all;
}

bool HostTemplate::shows(std::string_view real_path) const {
  return std::ranges::any_of(system_, [&](const Placement& placement) {
    return placement.kind == PlacementKind::host_path && is_within(real_path, placement.target);
  });
}

std::string HostTemplate::shared_file(const std::string& content) {
  constexpr std::size_t most_remembered = 16;
  const std::scoped_lock lock(mutex_);
  for (const auto& [known, path] : shared_files_) {
    if (known == content) {
      return path;
    }
  }
  std::string path = folder_ + "/shared-" + sha256(content).substr(7);
  if (!status_of(path)) {
    write_public_file(path + ".new", content);
    check_call(std::rename((path + ".new").c_str(), path.c_str()), "make", path);
  }
  shared_files_.emplace(shared_files_.begin(), content, path);
  shared_files_.resize(std::min(shared_files_.size(), most_remembered));
  return path;
}

std::string HostTemplate::etc_folder() const {
  return folder_ + "/" + etc_prefix() + digest().substr(7, 16);
}

}  // namespace provost
