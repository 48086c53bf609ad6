#include "harness/living/snapshots.h"

#include "base/ids.h"
#include "base/text.h"
#include "contract/file_store.h"
#include "contract/fleet.h"
#include "contract/port_request.h"
#include "contract/validation.h"
#include "control/environments/transitions.h"
#include "harness/living/authority.h"
#include "harness/living/living_parts.h"
#include "harness/providers/placing.h"
#include "harness/records.h"

namespace provost {
namespace {

template <class Value>
void fill(Value& given, const Value& inherited) {
  if (given == Value{}) {
    given = inherited;
  }
}

template <class Item>
void fill(std::vector<Item>& given, const std::vector<Item>& inherited) {
  if (given.empty()) {
    given = inherited;
  }
}

template <class Value>
void keep(Value& given, const Value& inherited, const std::string& what) {
  fill(given, inherited);
  if (given != inherited) {
    refuse_input("`" + what + "` cannot differ from the snapshot's, whose files build on it");
  }
}

void inherit_spec(EnvironmentSpec& spec, const EnvironmentSpec& kept) {
  keep(spec.kind, kept.kind, "kind");
  keep(spec.profile, kept.profile, "profile");
  keep(spec.template_name, kept.template_name, "template");
  keep(spec.image, kept.image, "image");
  keep(spec.user, kept.user, "user");
  // That of another provider has nothing of the system, and so can start anywhere.
  if (kept.is_local() && !spec.is_local()) {
    keep(spec.provider, kept.provider, "provider");
  }
  fill(spec.provider, kept.provider);
  if (spec.provider_name() == kept.provider_name()) {
    fill(spec.isolation, kept.isolation);
  }
  keep(spec.workspace, kept.workspace, "workspace");
  keep(spec.hide, kept.hide, "hide");
  fill(spec.mounts, kept.mounts);
  fill(spec.home, kept.home);
  fill(spec.volumes, kept.volumes);
  fill(spec.devices, kept.devices);
  fill(spec.cwd, kept.cwd);
  spec.tool_path = kept.tool_path;
  spec.env.insert(kept.env.begin(), kept.env.end());
  fill(spec.budget.cpu, kept.budget.cpu);
  fill(spec.budget.memory_mb, kept.budget.memory_mb);
  fill(spec.budget.disk_mb, kept.budget.disk_mb);
  fill(spec.budget.pids, kept.budget.pids);
  fill(spec.budget.output_mb, kept.budget.output_mb);
  const NetworkPolicy& network = spec.grants.network;
  if (!network.stated_level && network.allow.empty() && !network.bytes_per_second &&
      !network.max_bytes && network.deny.empty() && spec.grants.headers.empty() &&
      spec.grants.secret_names().empty()) {
    spec.grants = kept.grants;
  }
  spec.origin = kept.origin;
  spec.origin.device_paths.clear();
  spec.origin.has_own_home_and_tmp |= !kept.is_local();
}

void inherit_terms(LivingTerms& terms, const LivingTerms& kept) {
  fill(terms.idle_ttl, kept.idle_ttl);
  fill(terms.hard_ttl, kept.hard_ttl);
  fill(terms.persistence, kept.persistence);
  fill(terms.start, kept.start);
  fill(terms.ready, kept.ready);
  fill(terms.ready_timeout, kept.ready_timeout);
  fill(terms.targets, kept.targets);
  fill(terms.artifact_scope, kept.artifact_scope);
  terms.labels.insert(kept.labels.begin(), kept.labels.end());
  if (terms.publish.empty()) {
    for (const std::string& text : kept.publish) {
      terms.publish.push_back(std::to_string(parse_port_request(text).port));
    }
  }
}

}  // namespace

SnapshotRecord take_snapshot(LivingParts& parts, const Turn& turn, SnapshotMode mode) {
  Services& services = parts.services;
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  const EnvironmentRecord shown = redacted(services, *record);
  SnapshotRecord snapshot{.snapshot_id = new_id("snap"),
                          .environment_id = record->environment_id,
                          .tenant = record->tenant,
                          .subject = record->subject,
                          .mode = mode,
                          .spec = shown.spec,
                          .terms = shown.terms,
                          .circumstances = is_running(*record) ? present_circumstances(parts, turn)
                                                               : record->circumstances};
  FileStore& files = services.provider.files();
  const Stillness stillness(turn->sandbox());
  try {
    gather_files(turn->id(), services);
    const StoredFiles stored = files.snapshot(turn->id(), record->spec, snapshot.snapshot_id);
    if (mode == SnapshotMode::memory) {
      services.fleet->keep_memory(turn->id(), snapshot.snapshot_id);
    }
    snapshot.files = stored.files;
    snapshot.bytes = stored.bytes;
    snapshot.copied_bytes = stored.copied_bytes;
    snapshot.created_at = now();
    services.faults.reach("snapshot");
    parts.snapshots.add(snapshot);
  } catch (const std::exception&) {
    files.remove_snapshot(snapshot.snapshot_id);
    throw;
  }
  return snapshot;
}

SnapshotRecord find_snapshot(LivingParts& parts, const Identity& caller,
                             const std::string& snapshot_id) {
  std::optional<SnapshotRecord> found = parts.snapshots.find(caller.tenant, snapshot_id);
  if (!found || only_subject(caller).value_or(found->subject) != found->subject) {
    throw Error(ErrorKind::not_found, "there is no snapshot " + in_backticks(snapshot_id, 140));
  }
  return std::move(*found);
}

// The record goes first: files without one are only garbage.
void drop_snapshot(LivingParts& parts, const Identity& caller, const std::string& snapshot_id) {
  parts.snapshots.remove(caller, snapshot_id);
  parts.services.provider.files().remove_snapshot(snapshot_id);
}

EnvironmentRequest inherit(const SnapshotRecord& snapshot, EnvironmentRequest request) {
  inherit_spec(request.spec, snapshot.spec);
  inherit_terms(request.terms, snapshot.terms);
  request.spec.origin.snapshot_id = request.terms.snapshot_id = snapshot.snapshot_id;
  return request;
}

}  // namespace provost
