// Snapshots as E2B has them: they can have a name, and serve wherever a template does. They belong
// to the subject whose sandbox they were taken of.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/e2b/sandbox_record.h"

namespace provost::e2b {

struct Parts;

struct NamedSnapshot {
  static constexpr std::string_view kind = "snapshot";

  std::string snapshot_id;
  std::string sandbox_id;
  std::string subject;
  std::string name;      // NAME:TAG, or empty
  std::string key_mark;  // as for a sandbox

  static void describe(auto& self, auto& field) {
    field("snapshot_id", self.snapshot_id);
    field("sandbox_id", self.sandbox_id);
    field("subject", self.subject);
    field("name", self.name);
    field("key_mark", self.key_mark);
  }
};

// With the tag `default` if it has none.
std::string with_tag(const std::string& name);

// A name that the subject has used before moves to the new one. With the `key_mark` of one that
// is still there, that one is returned.
NamedSnapshot take_snapshot(Parts& parts, const Identity& caller, const Sandbox& sandbox,
                            const std::string& name, const std::string& key_mark);

// Oldest first.
std::vector<NamedSnapshot> list_snapshots(Parts& parts, const Identity& caller);
// By its id, or by a name that the caller's own subject has given.
std::optional<NamedSnapshot> find_snapshot(Parts& parts, const Identity& caller,
                                           const std::string& id_or_name);
// Whether there was one.
bool remove_snapshot(Parts& parts, const Identity& caller, const std::string& id_or_name);

}  // namespace provost::e2b
