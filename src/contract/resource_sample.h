// What an environment uses at one moment, as its guest measures it.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/time.h"

namespace provost {

// As the only argument of Program::probe, this has a sample printed as JSON.
inline constexpr std::string_view sample_probe = "sample";

struct ResourceSample {
  Time at;
  double busy_processors = 0;
  std::uint64_t memory_bytes = 0;  // resident, and backed by no file
  std::uint64_t cached_bytes = 0;  // resident, of files
  std::uint64_t disk_bytes = 0;

  static void describe(auto& self, auto& field) {
    field("busy_processors", self.busy_processors);
    field("memory_bytes", self.memory_bytes);
    field("cached_bytes", self.cached_bytes);
    field("disk_bytes", self.disk_bytes);
  }
};

}  // namespace provost
