// What an action needs from the place where it runs. It holds no provider's parameters.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "contract/grants.h"
#include "contract/origin.h"

namespace provost {

// Where the workspace appears inside every environment.
inline constexpr std::string_view workspace_mount = "/workspace";
// A workspace that starts so is a folder of the image.
inline constexpr std::string_view image_workspace_prefix = "image:";
// One that starts so is an archive that the caller has sent. Its digest follows.
inline constexpr std::string_view upload_workspace_prefix = "upload:";

enum class EnvironmentKind : std::uint8_t { code, browser, desktop };
constexpr auto names_of(EnvironmentKind) {
  return names("code", "browser", "desktop");
}

// Weakest first.
enum class Isolation : std::uint8_t { container, microvm, vm };
constexpr auto names_of(Isolation) {
  return names("container", "microvm", "vm");
}

// Who gets a machine that was started ahead.
enum class Priority : std::uint8_t { normal, low, high };
constexpr auto names_of(Priority) {
  return names("normal", "low", "high");
}

inline constexpr std::string_view local_provider_name = "local";

// A host folder or file, read-only inside.
struct MountSpec {
  std::string source;
  std::string target;  // empty: the same as the source

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("source", self.source, required);
    field("target", self.target);
  }
};

// A folder that lasts from one environment of a tenant to the next.
struct VolumeSpec {
  std::string name;
  std::string target;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("target", self.target, required);
  }
};

// A limit that is given must be enforced or the action is refused. An absent one takes a default.
struct ResourceBudget {
  std::optional<double> cpu;
  std::optional<std::uint64_t> memory_mb;
  std::optional<std::uint64_t> disk_mb;
  std::optional<std::uint64_t> pids;
  std::optional<std::uint64_t> output_mb;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("cpu", self.cpu);
    field("memory_mb", self.memory_mb);
    field("disk_mb", self.disk_mb);
    field("pids", self.pids);
    field("output_mb", self.output_mb);
  }
};

// Whether it is `sha256:` and 64 hex digits in lower case.
bool is_sha256(std::string_view text);

void validate_variables(const std::map<std::string, std::string>& env);

struct EnvironmentSpec {
  // The id or name of a living environment. Nothing else is set then.
  std::string reference;

  EnvironmentKind kind = EnvironmentKind::code;
  std::string template_name;  // NAME, NAME:VERSION or a digest; empty: `host`
  std::string image;          // an OCI image, in place of a template
  std::string user;           // in an image; empty: the image's own
  std::string provider;       // empty: any that fits; once it is resolved, `local`
  Isolation isolation = Isolation::container;
  Priority priority = Priority::normal;

  std::string workspace;  // the host folder that is the base; empty: an empty workspace
  bool write = false;     // write to that folder itself
  std::vector<std::string> hide;
  std::vector<MountSpec> mounts;
  std::string home;     // the name of a home that lasts; empty: one that ends with the environment
  std::string profile;  // the name of the identity that its browser has; empty: none
  std::vector<VolumeSpec> volumes;
  std::vector<std::string> devices;  // kinds from the config; each entry takes one slot
  // The caller's PATH. The `host` template shows the language toolchains that it finds there.
  std::vector<std::string> tool_path;

  std::map<std::string, std::string> env;
  std::string cwd;  // absolute, or relative to the workspace
  ResourceBudget budget;
  Grants grants;

  Origin origin;  // no part of the spec's JSON

  // Whether the workspace is a folder of this machine.
  bool has_host_workspace() const {
    return !workspace.empty() && !workspace.starts_with(image_workspace_prefix) &&
           !has_uploaded_workspace();
  }
  bool has_uploaded_workspace() const { return workspace.starts_with(upload_workspace_prefix); }
  // Of a spec that is resolved.
  std::string provider_name() const {
    return provider.empty() ? std::string(local_provider_name) : provider;
  }
  bool is_local() const { return provider.empty() || provider == local_provider_name; }

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("kind", self.kind);
    field("template", self.template_name);
    field("image", self.image);
    field("user", self.user);
    field("provider", self.provider);
    field("isolation", self.isolation);
    field("priority", self.priority);
    field("workspace", self.workspace);
    field("write", self.write);
    field("hide", self.hide);
    field("mounts", self.mounts);
    field("home", self.home);
    field("profile", self.profile);
    field("volumes", self.volumes);
    field("devices", self.devices);
    field("tool_path", self.tool_path);
    field("env", self.env);
    field("cwd", self.cwd);
    ResourceBudget::describe(self.budget, field);
    Grants::describe(self.grants, field);
  }
};

}  // namespace provost
