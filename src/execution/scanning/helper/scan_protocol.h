// What `provostd scan` is asked and what it answers, on the socket that is its standard input.
//
// The daemon sends `rules` once, and then a `job` at a time. Each comes with one descriptor: of the
// compiled rules, or of the file. The helper answers a job with any findings, and then `done`. The
// daemon takes the answer as untrusted input.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "base/units.h"
#include "contract/scanner.h"

namespace provost {

// For one file, with all that it holds.
struct ScanLimits {
  std::uint64_t depth = 5;                     // archives within each other
  std::uint64_t members = 200'000;             // of all its archives
  std::uint64_t unpacked = 2 * gibibyte;       // all their bytes
  std::uint64_t member_size = 256 * mebibyte;  // of one that has to be in memory
  Duration time = std::chrono::minutes(2);

  static void describe(auto& self, auto& field) {
    field("depth", self.depth);
    field("members", self.members);
    field("unpacked", self.unpacked);
    field("member_size", self.member_size);
    field("time", self.time);
  }
};

struct ScanJob {
  ScanFormat format = ScanFormat::file;
  ScanLimits limits;
  std::vector<std::string> wanted_members;
  bool show_unpacked = false;    // send `unpacked` frames
  bool forgives_damage = false;  // an archive that cannot be unpacked is no problem

  static void describe(auto& self, auto& field) {
    field("format", self.format);
    field("limits", self.limits);
    field("wanted_members", self.wanted_members);
    field("show_unpacked", self.show_unpacked);
    field("forgives_damage", self.forgives_damage);
  }
};

enum class ScanFrame : std::uint8_t {
  rules = 1,
  job,          // a ScanJob
  signature,    // one finding
  token_shape,  // one finding
  problem,      // the first counts
  member,       // a wanted one: its path, a zero byte, and its first bytes
  unpacked,     // names and bytes
  done,
};

}  // namespace provost
