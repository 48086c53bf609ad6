// An E2B template: the versions of one of Provost's, each seen as a build, and tags that point at
// those. Its id is its name.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost::e2b {

inline constexpr std::string_view default_tag = "default";

enum class BuildStatus : std::uint8_t { waiting, building, ready, error };
constexpr auto names_of(BuildStatus) {
  return names("waiting", "building", "ready", "error");
}

// What its steps and its sandboxes get. Absent: the operator's default, and no maximum.
struct TemplateSize {
  std::optional<std::uint32_t> cpu_count;
  std::optional<std::uint32_t> max_cpu_count;
  std::optional<std::uint32_t> memory_mb;
  std::optional<std::uint32_t> max_memory_mb;
  std::optional<std::uint32_t> free_disk_mb;

  static void describe(auto& self, auto& field) {
    field("cpuCount", self.cpu_count);
    field("maxCpuCount", self.max_cpu_count);
    field("memoryMB", self.memory_mb);
    field("maxMemoryMB", self.max_memory_mb);
    field("minFreeDiskMb", self.free_disk_mb);
  }
};

// What a build leaves for its sandboxes, and for builds on top of it, beside its image.
struct Launch {
  std::string start;         // as LivingTerms has it
  std::string probe;         // likewise
  std::string folder;        // where both run; a probe would else start in the workspace
  bool has_workdir = false;  // else the working folder follows the user's home

  static void describe(auto& self, auto& field) {
    field("start", self.start);
    field("probe", self.probe);
    field("folder", self.folder);
    field("has_workdir", self.has_workdir);
  }
};

struct BuildRecord {
  std::string build_id;  // a UUID
  BuildStatus status = BuildStatus::waiting;
  std::vector<std::string> wanted_tags;  // which move to it when it is ready
  TemplateSize size;
  Time created_at;
  Time updated_at;

  std::string digest;         // from just before its image gets the name
  std::uint64_t version = 0;  // once it is ready
  std::uint64_t bytes = 0;
  Launch launch;

  std::string problem;
  std::string failed_step;  // `base`, a number from 1, or `finalize`

  bool is_native = false;  // made by `provost template`; such a one is not stored here

  bool is_over() const { return status == BuildStatus::ready || status == BuildStatus::error; }

  static void describe(auto& self, auto& field) {
    field("build_id", self.build_id);
    field("status", self.status);
    field("wanted_tags", self.wanted_tags);
    field("size", self.size);
    field("created_at", self.created_at);
    field("updated_at", self.updated_at);
    field("digest", self.digest);
    field("version", self.version);
    field("bytes", self.bytes);
    field("launch", self.launch);
    field("problem", self.problem);
    field("failed_step", self.failed_step);
  }
};

struct TemplateTag {
  std::string build_id;
  Time assigned_at;

  static void describe(auto& self, auto& field) {
    field("build_id", self.build_id);
    field("assigned_at", self.assigned_at);
  }
};

struct TemplateEntry {
  static constexpr std::string_view kind = "template";

  std::string tenant;
  std::string name;
  std::vector<BuildRecord> builds;  // oldest first
  std::map<std::string, TemplateTag> tags;

  // Null if there is none.
  const BuildRecord* find_build(const std::string& build_id) const {
    const auto found = std::ranges::find(builds, build_id, &BuildRecord::build_id);
    return found == builds.end() ? nullptr : &*found;
  }
  const BuildRecord* find_tagged(std::string_view tag) const {
    const auto found = tags.find(std::string(tag));
    return found == tags.end() ? nullptr : find_build(found->second.build_id);
  }

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant);
    field("name", self.name);
    field("builds", self.builds);
    field("tags", self.tags);
  }
};

struct TemplateUse {
  static constexpr std::string_view kind = "template use";

  std::uint64_t sandboxes = 0;
  std::optional<Time> last_at;

  static void describe(auto& self, auto& field) {
    field("sandboxes", self.sandboxes);
    field("last_at", self.last_at);
  }
};

}  // namespace provost::e2b
