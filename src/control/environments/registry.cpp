#include "control/environments/registry.h"

#include "contract/environment_json.h"
#include "contract/validation.h"
#include "control/stored_record.h"

namespace provost {
namespace {

bool is_audited(EnvironmentState state) {
  return state == EnvironmentState::failed || state == EnvironmentState::quarantined ||
         state == EnvironmentState::destroyed;
}

std::string audit_payload(const EnvironmentRecord& environment) {
  json::object payload;
  codec::FieldWriter field(payload, Emit::set_only);
  field("environment_id", environment.environment_id);
  field("operation_id", environment.operation_id);
  field("run_id", environment.run_id);
  field("subject", environment.subject);
  field("purpose", environment.purpose, required);
  field("state", environment.state, required);
  field("provider", environment.provider);
  field("template_digest", environment.template_digest);
  field("workspace_id", environment.workspace.workspace_id);
  field("base", environment.workspace.base, required);
  field("base_path", environment.workspace.base_path);
  field("ready_at", environment.ready_at);
  field("problem", environment.problem);
  return canonical_json(payload);
}

}  // namespace

void EnvironmentRegistry::save(Transaction& transaction, const EnvironmentRecord& environment) {
  lease_.check(transaction);
  const std::string state(name_of(environment.state));
  const std::optional<std::string> previous = transaction.find_text(
      "SELECT state FROM environments WHERE tenant = $1 AND environment_id = $2",
      {environment.tenant, environment.environment_id});
  if (previous == name_of(EnvironmentState::destroyed) && previous != state) {
    throw Error(ErrorKind::conflict, "the environment " + environment.environment_id +
                                         " is destroyed, so it cannot become " + state);
  }
  transaction.execute(
      "INSERT INTO environments (tenant, environment_id, workspace_id, subject, state, epoch, "
      "record) VALUES ($1, $2, $3, $4, $5, $6, $7) "
      "ON CONFLICT (tenant, environment_id) DO UPDATE SET state = $5, epoch = $6, record = $7",
      {environment.tenant, environment.environment_id, environment.workspace.workspace_id,
       environment.subject, state, lease_.epoch(), to_record(environment)});

  if (!previous) {
    audit_.append_canonical(transaction, environment.tenant, "environment.created",
                            audit_payload(environment));
  }
  if (previous != state && is_audited(environment.state)) {
    audit_.append_canonical(transaction, environment.tenant, "environment." + state,
                            audit_payload(environment));
  }
}

std::optional<EnvironmentRecord> EnvironmentRegistry::find(
    const std::string& tenant, const std::string& environment_id) const {
  return find_record<EnvironmentRecord>(
      database_.read(), "SELECT record FROM environments WHERE tenant = $1 AND environment_id = $2",
      {tenant, environment_id});
}

std::optional<EnvironmentRecord> EnvironmentRegistry::find_by_workspace(
    const std::string& tenant, const std::string& workspace_id) const {
  return find_record<EnvironmentRecord>(
      database_.read(), "SELECT record FROM environments WHERE tenant = $1 AND workspace_id = $2",
      {tenant, workspace_id});
}

std::vector<EnvironmentRecord> EnvironmentRegistry::list(const std::string& tenant,
                                                         const std::optional<std::string>& subject,
                                                         const EnvironmentFilter& filter) const {
  validate_count(filter.limit, longest_list, "environments in one list");
  std::optional<std::string> state;
  if (filter.state) {
    state = name_of(*filter.state);
  }
  // Ids begin with the time at which they were made.
  return list_records<EnvironmentRecord>(
      database_.read(),
      "SELECT record FROM environments WHERE tenant = $1 AND ($2 IS NULL OR subject = $2) "
      "AND ($3 IS NULL OR state = $3) ORDER BY environment_id DESC LIMIT $4",
      {tenant, subject, state, static_cast<std::int64_t>(filter.limit)});
}

std::vector<EnvironmentRecord> EnvironmentRegistry::not_destroyed() const {
  return list_records<EnvironmentRecord>(
      database_.read(), "SELECT record FROM environments WHERE state <> 'destroyed' ORDER BY epoch",
      {});
}

}  // namespace provost
