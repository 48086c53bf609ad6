#include "harness/approvals/approved_files.h"

#include <set>

#include "base/text.h"
#include "contract/file_store.h"
#include "control/stored_record.h"
#include "harness/reruns/repetition.h"

namespace provost {
namespace {

bool may_change_files(const Operation& operation) {
  const Action& action = operation.proposal.action;
  return !never_started(operation) && operation.state != OperationState::awaiting_approval &&
         !only_looks(action) && !std::holds_alternative<LifecycleAction>(action);
}

bool depends_on_environment(const Proposal& proposal) {
  return !proposal.environment.reference.empty() &&
         (!only_looks(proposal.action) || !proposal.checks.empty());
}

// A command that was running already is like any other process there, which `unpinned` tells of.
bool has_worked_since(const Operation& operation, Time moment) {
  if (!operation.started_at) {
    return false;
  }
  return operation.proposal.exec() != nullptr ? *operation.started_at >= moment
                                              : operation.ended_at.value_or(Time::max()) > moment;
}

std::string environment_behind(Services& services, const Approval& approval,
                               const Resolution& resolution) {
  if (const auto* lifecycle = std::get_if<LifecycleAction>(&approval.proposal.action)) {
    return lifecycle->verb == LifecycleVerb::fork ? lifecycle->forked_from
                                                  : lifecycle->environment_id;
  }
  const CallAction* call = approval.proposal.call();
  if (call == nullptr || !call->request) {
    return resolution.environment_id;
  }
  const std::optional<Operation> sender =
      services.ledger.find(approval.caller.tenant, call->request->sent_by);
  return sender ? sender->environment_id.value_or("") : "";
}

// The environment whose files it began with. A fork's snapshot may be gone by now.
std::string source_of(Reader& reader, const EnvironmentRecord& record) {
  if (record.forked_from) {
    return *record.forked_from;
  }
  return reader
      .find_text("SELECT environment_id FROM snapshots WHERE tenant = $1 AND snapshot_id = $2",
                 {record.tenant, record.terms.snapshot_id})
      .value_or("");
}

std::vector<std::string> contributors_to(Services& services, Reader& reader, const Identity& caller,
                                         std::string environment_id) {
  std::set<std::string> users;
  while (!environment_id.empty()) {
    reader.for_each(
        "SELECT record FROM operations WHERE tenant = $1 AND environment_id = $2 AND subject <> $3",
        {caller.tenant, environment_id, caller.subject()}, [&](const Row& row) {
          const auto operation = from_record<Operation>(row.text(0));
          if (operation.caller.role != Role::owner && may_change_files(operation)) {
            users.insert(operation.caller.user);
          }
        });
    const auto record = services.environments.find(caller.tenant, environment_id);
    environment_id = record ? source_of(reader, *record) : "";
  }
  users.erase(caller.user);
  return {users.begin(), users.end()};
}

std::vector<std::string> unpinned_files(const Approval& approval, const EnvironmentSpec& spec) {
  std::vector<std::string> unpinned;
  if (depends_on_environment(approval.proposal)) {
    unpinned.push_back("whatever the processes that are running in " + approval.environment_id +
                       " write");
  } else if (!approval.environment_id.empty() &&
             std::holds_alternative<LifecycleAction>(approval.proposal.action)) {
    unpinned.push_back("the files of " + approval.environment_id);
  }
  if (!approval.folder_digest.empty()) {
    unpinned.push_back("the folder " + printable(spec.workspace) + ", once the command has begun");
  }
  for (const MountSpec& mount : spec.mounts) {
    unpinned.push_back("the mount " + printable(mount.source));
  }
  if (spec.origin.blank_volumes) {
    return unpinned;
  }
  for (const VolumeSpec& volume : spec.volumes) {
    unpinned.push_back("the volume " + volume.name);
  }
  if (!spec.home.empty()) {
    unpinned.push_back("the home " + spec.home);
  }
  return unpinned;
}

}  // namespace

void note_files(Services& services, Reader& reader, const Resolution& resolution,
                Approval& approval) {
  approval.environment_id = environment_behind(services, approval, resolution);
  approval.contributors =
      contributors_to(services, reader, approval.caller, approval.environment_id);
  approval.unpinned = unpinned_files(approval, resolution.environment);
}

std::optional<std::string> find_change(Reader& reader, const Approval& approval,
                                       const std::string& folder_digest) {
  if (folder_digest != approval.folder_digest) {
    return "the folder has changed since the approval was asked for, if only by a log file in it";
  }
  if (!depends_on_environment(approval.proposal)) {
    return std::nullopt;
  }
  for (const Operation& other : list_records<Operation>(
           reader,
           "SELECT record FROM operations WHERE tenant = $1 AND environment_id = $2 AND "
           "operation_id <> $3 AND (state IN ('running', 'cancelling') OR "
           "record ->> 'finished_at' >= $4) ORDER BY created_at",
           {approval.caller.tenant, approval.environment_id, approval.operation_id,
            format_time(approval.created_at)})) {
    if (may_change_files(other) && has_worked_since(other, approval.created_at)) {
      return "the operation " + other.operation_id + " may have changed the files of " +
             approval.environment_id + " since the approval was asked for";
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_change(Services& services, const Approval& approval,
                                       const EnvironmentSpec& resolved) {
  const std::string digest =
      approval.folder_digest.empty() ? "" : services.provider.files().digest_in_place(resolved);
  Snapshot snapshot = services.database.read();
  return find_change(snapshot, approval, digest);
}

}  // namespace provost
