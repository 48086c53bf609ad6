#include "control/environments/description.h"

#include "base/ids.h"
#include "base/numbers.h"
#include "base/units.h"

namespace provost {
namespace {

BaseKind base_of(const EnvironmentSpec& spec) {
  if (!spec.origin.image_workspace.empty()) {
    return BaseKind::image;
  }
  if (!spec.origin.base_digest.empty()) {
    return BaseKind::captured;
  }
  if (spec.workspace.empty()) {
    return BaseKind::empty;
  }
  return spec.write ? BaseKind::in_place : BaseKind::live;
}

std::vector<std::string> writable_folders(const EnvironmentSpec& spec) {
  if (spec.origin.image && spec.is_local()) {
    return {"/"};
  }
  std::vector<std::string> folders{std::string(workspace_mount), "$HOME", "/tmp", "/dev/shm"};
  for (const VolumeSpec& volume : spec.volumes) {
    folders.push_back(volume.target);
  }
  return folders;
}

}  // namespace

EnvironmentRecord describe_environment(const Operation& operation, const EnvironmentSpec& spec,
                                       Purpose purpose) {
  const std::string subject = operation.caller.subject();
  EnvironmentRecord record{.environment_id = new_id("env"),
                           .tenant = operation.caller.tenant,
                           .subject = subject,
                           .run_id = operation.run_id,
                           .operation_id = operation.operation_id,
                           .purpose = purpose,
                           .provider = operation.provenance.provider,
                           .template_digest = operation.provenance.template_digest,
                           .spec = spec,
                           .workspace = {new_id("wsp")},
                           .created_at = now(),
                           .network_policy_version = operation.decision.policy_version,
                           .identity_binding = operation.caller.tenant + "/" + subject,
                           .identity = operation.caller};
  if (operation.manifest) {
    record.os = operation.manifest->os_version;
    record.network_policy_version = operation.manifest->network_policy_version;
  }
  note_spec(record);
  return record;
}

void note_spec(EnvironmentRecord& record) {
  const EnvironmentSpec& spec = record.spec;
  Workspace& workspace = record.workspace;
  workspace.base = base_of(spec);
  workspace.base_path =
      workspace.base == BaseKind::image ? spec.origin.image_workspace : spec.workspace;
  workspace.base_digest = spec.origin.base_digest;
  workspace.snapshot_id = spec.origin.snapshot_id;
  workspace.read_write_scope = writable_folders(spec);
  workspace.artifact_scope = record.terms.artifact_scope;
  workspace.secret_scope = spec.grants.secret_names();
  if (record.purpose == Purpose::living) {
    workspace.persistence = name_of(record.terms.persistence);
  }
  record.image_digest =
      spec.origin.image ? spec.origin.image->image_digest : record.template_digest;
  record.boundary.network = spec.grants.network.level();
}

void note_boundary(EnvironmentRecord& record, const Boundary& boundary) {
  record.boundary = boundary;
  record.boundary.network = record.spec.grants.network.level();
  for (const Limit& limit : boundary.limits) {
    if (limit.name == "cpu" && limit.is_enforced()) {
      record.cpu = parse_number<double>(limit.value);
    } else if (limit.name == "memory" && limit.is_enforced()) {
      // The boundary's figure is rounded, so it serves only for a default.
      record.memory_mb = record.spec.budget.memory_mb.value_or(parse_size(limit.value) / mebibyte);
    }
  }
}

void note_ready(EnvironmentRecord& record, Time since) {
  const Time time = now();
  record.state = EnvironmentState::ready;
  record.ready_at = record.ready_at.value_or(time);
  record.time_to_ready = std::chrono::ceil<Duration>(time - since);
}

Identity owner_of(const EnvironmentRecord& record) {
  // A record of an earlier version has only the subject.
  return record.identity.user.empty() ? identity_of_subject(record.tenant, record.subject)
                                      : record.identity;
}

void note_caller(EnvironmentRecord& record, const Identity& caller) {
  if (caller.subject() == record.subject) {
    record.identity = caller;
  }
}

}  // namespace provost
