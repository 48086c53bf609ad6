// What one collection removed, or with `dry_run` would remove.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

struct HousekeepingReport {
  bool dry_run = false;
  std::uint64_t operations = 0;  // expired
  std::uint64_t environments = 0;
  std::uint64_t snapshots = 0;
  std::uint64_t bases = 0;
  std::uint64_t blobs = 0;
  std::uint64_t images = 0;
  std::uint64_t image_layers = 0;
  std::uint64_t audit_payloads = 0;
  std::uint64_t leftovers = 0;        // of crashes
  std::uint64_t bytes = 0;            // of files; the database reuses its space instead
  std::vector<std::string> problems;  // steps that failed

  static void describe(auto& self, auto& field) {
    field("dry_run", self.dry_run);
    field("operations", self.operations);
    field("environments", self.environments);
    field("snapshots", self.snapshots);
    field("bases", self.bases);
    field("blobs", self.blobs);
    field("images", self.images);
    field("image_layers", self.image_layers);
    field("audit_payloads", self.audit_payloads);
    field("leftovers", self.leftovers);
    field("bytes", self.bytes);
    field("problems", self.problems);
  }
};

}  // namespace provost
