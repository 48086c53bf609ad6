#include "harness/e2b/snapshots.h"

#include "contract/validation.h"
#include "harness/e2b/parts.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/records.h"

namespace provost::e2b {
namespace {

struct SnapshotName {
  static constexpr std::string_view kind = "snapshot name";

  std::string snapshot_id;

  static void describe(auto& self, auto& field) { field("snapshot_id", self.snapshot_id); }
};

std::string key_of_name(const std::string& subject, const std::string& name) {
  return subject + " " + name;
}

std::string holder_of_name(Parts& parts, const std::string& tenant, const std::string& key) {
  return parts.objects.find<SnapshotName>(tenant, key).value_or(SnapshotName()).snapshot_id;
}

void forget_snapshot(Parts& parts, const std::string& tenant, const NamedSnapshot& snapshot) {
  const std::string key = key_of_name(snapshot.subject, snapshot.name);
  if (holder_of_name(parts, tenant, key) == snapshot.snapshot_id) {
    parts.objects.erase<SnapshotName>(tenant, key, Durability::deferred);
  }
  parts.objects.erase<NamedSnapshot>(tenant, snapshot.snapshot_id, Durability::deferred);
}

// Retention or the CLI may have removed it, and a later one may have taken its name.
std::optional<NamedSnapshot> as_it_is_now(Parts& parts, const Identity& caller,
                                          NamedSnapshot snapshot) {
  if (only_subject(caller).value_or(snapshot.subject) != snapshot.subject) {
    return std::nullopt;
  }
  try {
    parts.harness.environments().show_snapshot(caller, snapshot.snapshot_id);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    forget_snapshot(parts, caller.tenant, snapshot);
    return std::nullopt;
  }
  if (holder_of_name(parts, caller.tenant, key_of_name(snapshot.subject, snapshot.name)) !=
      snapshot.snapshot_id) {
    snapshot.name.clear();
  }
  return snapshot;
}

}  // namespace

std::string with_tag(const std::string& name) {
  return name.find(':') == std::string::npos ? name + ":default" : name;
}

NamedSnapshot take_snapshot(Parts& parts, const Identity& caller, const Sandbox& sandbox,
                            const std::string& name, const std::string& key_mark) {
  if (!name.empty()) {
    validate_name(name, "the snapshot's name");
  }
  for (const NamedSnapshot& first :
       key_mark.empty() ? std::vector<NamedSnapshot>() : list_snapshots(parts, caller)) {
    if (first.key_mark != key_mark) {
      continue;
    }
    if (first.sandbox_id != sandbox.id() || (!first.name.empty() && first.name != with_tag(name))) {
      throw Error(ErrorKind::conflict, "the idempotency key was used for another request");
    }
    return first;
  }
  const SnapshotRecord taken =
      parts.harness.environments().snapshot(caller, sandbox.record->environment_id, {});
  NamedSnapshot snapshot{taken.snapshot_id, sandbox.id(), taken.subject, "", key_mark};
  if (!name.empty()) {
    snapshot.name = with_tag(name);
    parts.objects.put(caller.tenant, key_of_name(snapshot.subject, snapshot.name),
                      SnapshotName{taken.snapshot_id}, Durability::deferred);
  }
  parts.objects.put(caller.tenant, snapshot.snapshot_id, snapshot);
  return snapshot;
}

std::vector<NamedSnapshot> list_snapshots(Parts& parts, const Identity& caller) {
  std::vector<NamedSnapshot> snapshots;
  for (NamedSnapshot& stored : parts.objects.list<NamedSnapshot>(caller.tenant)) {
    if (std::optional<NamedSnapshot> snapshot = as_it_is_now(parts, caller, std::move(stored))) {
      snapshots.push_back(std::move(*snapshot));
    }
  }
  return snapshots;
}

std::optional<NamedSnapshot> find_snapshot(Parts& parts, const Identity& caller,
                                           const std::string& id_or_name) {
  const std::string named =
      holder_of_name(parts, caller.tenant, key_of_name(caller.subject(), with_tag(id_or_name)));
  std::optional<NamedSnapshot> stored =
      parts.objects.find<NamedSnapshot>(caller.tenant, named.empty() ? id_or_name : named);
  return stored ? as_it_is_now(parts, caller, std::move(*stored)) : std::nullopt;
}

bool remove_snapshot(Parts& parts, const Identity& caller, const std::string& id_or_name) {
  const std::optional<NamedSnapshot> snapshot = find_snapshot(parts, caller, id_or_name);
  if (snapshot) {
    parts.harness.environments().remove_snapshot(caller, snapshot->snapshot_id);
    forget_snapshot(parts, caller.tenant, *snapshot);
  }
  return snapshot.has_value();
}

}  // namespace provost::e2b
