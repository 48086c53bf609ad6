// What an action needs from the place where it runs. It holds no provider's parameters.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "contract/grants.h"

namespace provost {

// Where the workspace appears inside every environment.
inline constexpr std::string_view workspace_mount = "/workspace";

enum class EnvironmentKind : std::uint8_t { code, browser, desktop };
constexpr auto names_of(EnvironmentKind) {
  return names("code", "browser", "desktop");
}

// Weakest first.
enum class Isolation : std::uint8_t { container, microvm, vm };
constexpr auto names_of(Isolation) {
  return names("container", "microvm", "vm");
}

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

struct EnvironmentSpec {
  EnvironmentKind kind = EnvironmentKind::code;
  std::string template_name;  // empty: `host`
  std::string provider;       // empty: `local`
  Isolation isolation = Isolation::container;

  std::string workspace;  // the host folder that is the base; empty: an empty workspace
  bool write = false;     // write to that folder itself
  std::vector<std::string> hide;
  std::vector<MountSpec> mounts;
  // The caller's PATH. The `host` template shows the language toolchains that it finds there.
  std::vector<std::string> tool_path;

  std::map<std::string, std::string> env;
  std::string cwd;  // absolute, or relative to the workspace
  ResourceBudget budget;
  Grants grants;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("kind", self.kind);
    field("template", self.template_name);
    field("provider", self.provider);
    field("isolation", self.isolation);
    field("workspace", self.workspace);
    field("write", self.write);
    field("hide", self.hide);
    field("mounts", self.mounts);
    field("tool_path", self.tool_path);
    field("env", self.env);
    field("cwd", self.cwd);
    ResourceBudget::describe(self.budget, field);
    Grants::describe(self.grants, field);
  }
};

}  // namespace provost
