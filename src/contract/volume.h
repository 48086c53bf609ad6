// A folder of a tenant that lasts from one environment to the next.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost {

enum class VolumeKind : std::uint8_t { volume, home };
constexpr auto names_of(VolumeKind) {
  return names("volume", "home");
}

struct Volume {
  std::string name;
  VolumeKind kind = VolumeKind::volume;
  std::optional<std::string> subject;  // whose home it is
  Time created_at;
  std::vector<std::string> environment_ids;  // of those that have it now

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("kind", self.kind);
    field("subject", self.subject);
    field("created_at", self.created_at);
    field("environment_ids", self.environment_ids);
  }
};

}  // namespace provost
