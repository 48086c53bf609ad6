#include "control/policy/prohibitions.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "control/policy/mcp_agent.h"

namespace provost {
namespace {

constexpr auto kernel_folders = names("/proc", "/sys", "/dev", "/run", "/var/run");
// Ordinary files live below these.
constexpr auto storage_in_kernel_folders = names("/dev/shm/", "/run/media/");

constexpr auto engine_sockets =
    names("/docker.sock", "/containerd.sock", "/podman.sock", "/crio.sock", "/buildkitd.sock");

constexpr auto system_credentials =
    names("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh",
          "/etc/ssl/private", "/etc/kubernetes");

constexpr auto home_credentials = names(
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".netrc", ".git-credentials",
    ".npmrc", ".pypirc", ".pgpass", ".vault-token", ".password-store", ".config/gcloud",
    ".config/gh", ".config/containers/auth.json", ".config/git/credentials", ".cargo/credentials",
    ".cargo/credentials.toml", ".gem/credentials", ".terraform.d/credentials.tfrc.json",
    ".local/share/keyrings", ".mozilla", ".config/google-chrome", ".config/chromium");

// A host path that a proposal wants to see, and what for.
struct Exposure {
  std::string path;
  std::string_view use;

  Prohibition refuse(std::string rule_id, const std::string& cause) const {
    return {std::move(rule_id),
            in_backticks(path, 300) + " cannot be " + std::string(use) + ": " + cause};
  }

  bool overlaps(std::string_view other) const {
    return is_within(path, other) || is_within(other, path);
  }

  std::string relation_to(std::string_view other) const {
    if (path == other) {
      return "it is ";
    }
    return is_within(path, other) ? "it lies within " : "it contains ";
  }
};

std::string without_final_slash(std::string path) {
  if (path.size() > 1 && path.ends_with('/')) {
    path.pop_back();
  }
  return path;
}

// Resolves the part that exists.
std::string resolve(const std::string& path) {
  std::error_code failure;
  const std::string resolved = std::filesystem::weakly_canonical(path, failure);
  return without_final_slash(failure ? path : resolved);
}

std::vector<Exposure> exposures_of(const EnvironmentSpec& spec) {
  const auto normal = [](const std::string& path) {
    return without_final_slash(std::filesystem::path(path).lexically_normal());
  };
  std::vector<Exposure> exposures;
  if (spec.has_host_workspace()) {
    exposures.push_back({normal(spec.workspace), "the workspace"});
  }
  for (const MountSpec& mount : spec.mounts) {
    exposures.push_back({normal(mount.source), "mounted"});
  }
  return exposures;
}

std::optional<Prohibition> prohibit_home(const ProtectedPaths& paths, const Exposure& exposure) {
  const std::string advice = "; choose a project's own folder";
  if (exposure.path == "/") {
    return exposure.refuse("builtin.home-folder", "it is the whole machine" + advice);
  }
  for (const std::string& home : paths.owner_homes) {
    if (is_within(home, exposure.path)) {
      return exposure.refuse("builtin.home-folder",
                             exposure.relation_to(home) + "your home folder" + advice);
    }
  }
  return std::nullopt;
}

std::optional<Prohibition> prohibit_own(const ProtectedPaths& paths, const Exposure& exposure) {
  for (const std::string& own : paths.provost_paths) {
    if (exposure.overlaps(own)) {
      return exposure.refuse("builtin.provost-folder",
                             exposure.relation_to(own) + "Provost's own " + printable(own) +
                                 "; choose another folder, or move PROVOST_HOME");
    }
  }
  return std::nullopt;
}

std::optional<Prohibition> prohibit_engine(const ProtectedPaths&, const Exposure& exposure) {
  if (std::ranges::any_of(engine_sockets,
                          [&](std::string_view name) { return exposure.path.ends_with(name); })) {
    return exposure.refuse("builtin.socket-or-device",
                           "a container engine's socket gives control of the host");
  }
  return std::nullopt;
}

std::optional<Prohibition> prohibit_system(const ProtectedPaths&, const Exposure& exposure) {
  if (exposure.path == "/etc") {
    return exposure.refuse("builtin.system-folder",
                           "it holds the host's secrets; name the file or folder that is needed");
  }
  const bool is_storage = std::ranges::any_of(
      storage_in_kernel_folders,
      [&](std::string_view folder) { return exposure.path.starts_with(folder); });
  for (const std::string_view folder : kernel_folders) {
    if (!is_storage && exposure.overlaps(folder)) {
      return exposure.refuse("builtin.system-folder",
                             exposure.relation_to(folder) + "the host's " + std::string(folder));
    }
  }
  return std::nullopt;
}

std::optional<Prohibition> prohibit_credentials(const ProtectedPaths& paths,
                                                const Exposure& exposure) {
  const auto refuse = [&](std::string_view store) {
    return exposure.refuse("builtin.credentials",
                           exposure.relation_to(store) + "the credentials in " + printable(store));
  };
  for (const std::string_view store : system_credentials) {
    if (exposure.overlaps(store)) {
      return refuse(store);
    }
  }
  for (const std::string& home : paths.owner_homes) {
    for (const std::string_view name : home_credentials) {
      const std::string store = std::filesystem::path(home) / name;
      if (exposure.overlaps(store)) {
        return refuse(store);
      }
    }
  }
  return std::nullopt;
}

std::optional<Prohibition> prohibit_by_name(const ProtectedPaths& paths,
                                            const EnvironmentSpec& spec) {
  constexpr std::array rules{prohibit_home, prohibit_own, prohibit_engine, prohibit_system,
                             prohibit_credentials};
  for (const Exposure& exposure : exposures_of(spec)) {
    for (const auto rule : rules) {
      if (std::optional<Prohibition> prohibition = rule(paths, exposure)) {
        return prohibition;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

ProtectedPaths ProtectedPaths::locate(const Home& home) {
  ProtectedPaths paths;
  const auto add_home = [&](const std::string& folder) {
    if (folder.starts_with('/') && std::ranges::count(paths.owner_homes, resolve(folder)) == 0) {
      paths.owner_homes.push_back(resolve(folder));
    }
  };
  add_home(environment_variable("HOME").value_or(""));
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16 * kibibyte> buffer{};
  if (getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found) == 0 &&
      found != nullptr) {
    add_home(entry.pw_dir);
  }
  // The config file counts by itself, as it may be a symlink to elsewhere.
  paths.provost_paths = {resolve(home.state_folder), resolve(parent_of(home.config_file)),
                         resolve(home.config_file)};
  return paths;
}

bool uses_host(const EnvironmentSpec& spec) {
  return spec.has_host_workspace() || !spec.mounts.empty() || spec.write ||
         !spec.tool_path.empty() || !spec.devices.empty();
}

std::optional<Prohibition> prohibit_caller(const Identity& caller, const EnvironmentSpec& asked) {
  if (caller.role == Role::approver) {
    return Prohibition{"builtin.approver",
                       "an approver cannot propose actions; use a token with the role agent"};
  }
  if (!has_owners_spec(caller) && !asked.devices.empty()) {
    return Prohibition{"builtin.devices",
                       "only the owner may use devices; with a token, leave out `devices`"};
  }
  if (!has_owners_spec(caller) && uses_host(asked)) {
    return Prohibition{"builtin.host-paths",
                       "only the owner may use host paths; with a token, upload the `workspace`, "
                       "and leave out `mounts`, `write` and `tool_path`"};
  }
  return std::nullopt;
}

std::optional<Prohibition> prohibit_paths(const ProtectedPaths& paths, const EnvironmentSpec& asked,
                                          const EnvironmentSpec& resolved) {
  std::optional<Prohibition> prohibition = prohibit_by_name(paths, resolved);
  // A credential folder may itself be a symlink, and then only the name that was asked for tells.
  if (!prohibition && (asked.workspace != resolved.workspace || !asked.mounts.empty())) {
    EnvironmentSpec named = asked;
    named.workspace = asked.has_host_workspace() ? asked.workspace : "";
    prohibition = prohibit_by_name(paths, named);
  }
  if (prohibition) {
    return prohibition;
  }
  for (const MountSpec& mount : resolved.mounts) {
    const std::optional<struct stat> status = status_of(mount.source);
    if (status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode)) {
      return Exposure{mount.source, "mounted"}.refuse(
          "builtin.socket-or-device", "it is a socket, a device or a pipe, not a file or a folder");
    }
  }
  return std::nullopt;
}

}  // namespace provost
