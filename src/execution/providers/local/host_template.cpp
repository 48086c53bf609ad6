#include "execution/providers/local/host_template.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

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
    "/maven/logging /chromium.d /ImageMagick-* /groff /manpath.config /xml /sgml /texmf";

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

void write_own_files(const std::string& etc) {
  write_public_file(etc + "/passwd",
                    fmt::format("root:x:0:0:root:/root:/usr/sbin/nologin\n"
                                "{0}:x:{1}:{1}:Provost agent:{2}:/bin/sh\n"
                                "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
                                sandbox_user_name, sandbox_uid, sandbox_home));
  write_public_file(etc + "/group", fmt::format("root:x:0:\n{}:x:{}:\nnogroup:x:65534:\n",
                                                sandbox_user_name, sandbox_uid));
  write_public_file(etc + "/hostname", "sandbox\n");
  write_public_file(etc + "/hosts", "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 sandbox\n");
  write_public_file(etc + "/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
  // The guest answers in place of any outside server. This address is nobody's (RFC 5737).
  write_public_file(etc + "/resolv.conf", "nameserver 198.51.100.53\n");
  make_public_folder(etc + "/ssh");
  write_public_file(etc + "/ssh/ssh_config",
                    fmt::format("GlobalKnownHostsFile {}\nStrictHostKeyChecking accept-new\n",
                                ssh_known_hosts_file));
  write_public_file(etc + "/gitconfig",
                    "[user]\n\tname = Provost agent\n\temail = agent@sandbox.invalid\n"
                    "[safe]\n\tdirectory = *\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n");
  check_call(symlink("../proc/self/mounts", (etc + "/mtab").c_str()), "link mtab in", etc);
}

void generate_etc(const std::string& etc) {
  const std::string unfinished = etc + ".new";
  remove_tree(unfinished);
  make_public_folder(unfinished);
  copy_public_files(compile_globs(split(public_etc_files, ' ')), "", unfinished);
  write_own_files(unfinished);
  check_call(std::rename(unfinished.c_str(), etc.c_str()), "make", etc);
}

}  // namespace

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
  const std::string current = etc_folder();
  for (const FolderEntry& entry : list_folder(open_folder(folder_).get())) {
    if (const std::string path = folder_ + "/" + entry.name; path != current) {
      remove_tree(path);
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

// The files are not synced, so those from before a reboot are not trusted.
std::string HostTemplate::etc_folder() const {
  return folder_ + "/etc-" + sha256(digest() + boot_id()).substr(7, 16);
}

}  // namespace provost
