// A workspace that a caller has sent as a tar archive. It belongs to one subject of one tenant.
#pragma once

#include <cstdint>
#include <string>

#include "base/fields.h"
#include "base/time.h"
#include "base/units.h"

namespace provost {

inline constexpr std::uint64_t most_upload_entries = 1'000'000;

struct UploadLimits {
  std::uint64_t max_size = 2 * gibibyte;      // of one, both as it is sent and unpacked
  std::uint64_t max_total = 20 * gibibyte;    // of one subject's; the least recently used give way
  Duration retention = std::chrono::days(7);  // from the last use
};

struct Upload {
  std::string digest;     // of the archive, without its compression
  std::string workspace;  // what a proposal names it by
  std::string base_digest;
  std::uint64_t bytes = 0;  // in its files
  Time created_at;
  Time used_at;

  static void describe(auto& self, auto& field) {
    field("digest", self.digest, required);
    field("workspace", self.workspace, required);
    field("base_digest", self.base_digest);
    field("bytes", self.bytes);
    field("created_at", self.created_at);
    field("used_at", self.used_at);
  }
};

}  // namespace provost
