#include "control/environments/registry.h"

#include <algorithm>

#include "base/text.h"
#include "contract/environment_json.h"
#include "contract/validation.h"
#include "control/stored_record.h"
#include "store/growing_query.h"

namespace provost {
namespace {

bool is_audited(const EnvironmentRecord& environment) {
  return environment.purpose == Purpose::living || environment.is_gone() ||
         environment.state == EnvironmentState::quarantined;
}

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

// Another replica may have one of that name.
void require_free_name(Transaction& transaction, const EnvironmentRecord& environment) {
  const std::string& name = environment.terms.name;
  if (!name.empty() && !environment.is_gone() &&
      transaction.find_integer("SELECT 1 FROM environments WHERE tenant = $1 AND name = $2 AND "
                               "state NOT IN ('destroyed', 'failed')",
                               {environment.tenant, name})) {
    refuse_taken_name(name);
  }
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
  field("name", environment.terms.name);
  field("stop_reason", environment.stop_reason);
  field("end_reason", environment.end_reason);
  field("final_operation_id", environment.final_operation_id);
  return canonical_json(payload);
}

// A condition on `column || ''` can use no index, which leaves the one that passes over the fewest.
GrowingQuery page_query(const std::string& tenant, const std::optional<std::string>& subject,
                        const EnvironmentFilter& filter, const std::string& before,
                        std::size_t size) {
  const bool is_present =
      filter.state ? filter.state != EnvironmentState::destroyed : filter.living;
  // Only living ones have labels.
  const bool is_living = filter.living || !filter.labels.empty();
  GrowingQuery query{"SELECT record FROM environments WHERE tenant = $1 AND environment_id < $2",
                     {tenant, before}};
  if (is_present) {
    query.sql += " AND state <> 'destroyed'";
  }
  if (is_living) {
    query.sql += is_present ? " AND purpose || '' = 'living'" : " AND purpose = 'living'";
  }
  if (subject) {
    query.sql += is_present || is_living ? " AND subject || '' = " : " AND subject = ";
    query.sql += query.placeholder(*subject);
  }
  if (filter.state) {
    query.sql += " AND state = " + query.placeholder(name_of(*filter.state));
  } else if (filter.living) {
    query.sql += " AND state <> 'failed'";
  }
  query.sql +=
      " ORDER BY environment_id DESC LIMIT " + query.placeholder(static_cast<std::int64_t>(size));
  return query;
}

}  // namespace

void refuse_taken_name(const std::string& name) {
  throw Error(ErrorKind::conflict, "the name " + in_backticks(name, 140) +
                                       " is taken; choose another, or destroy that environment");
}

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
  if (!previous && lease_.is_shared()) {
    require_free_name(transaction, environment);
  }
  transaction.execute(
      "INSERT INTO environments (tenant, environment_id, workspace_id, subject, state, epoch, "
      "record, name, purpose) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
      "ON CONFLICT (tenant, environment_id) DO UPDATE SET state = $5, epoch = $6, record = $7",
      {environment.tenant, environment.environment_id, environment.workspace.workspace_id,
       environment.subject, state, lease_.epoch(), to_record(environment),
       unless_empty(environment.terms.name), std::string(name_of(environment.purpose))});

  if (!previous) {
    audit_.append_canonical(transaction, environment.tenant, "environment.created",
                            audit_payload(environment));
  }
  if (previous != state && environment.state != EnvironmentState::provisioning &&
      is_audited(environment)) {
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

std::optional<EnvironmentRecord> EnvironmentRegistry::find_by_name(
    const std::string& tenant, const std::optional<std::string>& subject,
    const std::string& name) const {
  return find_record<EnvironmentRecord>(
      database_.read(),
      "SELECT record FROM environments WHERE tenant = $1 AND name = $2 "
      "AND ($3 IS NULL OR subject = $3) ORDER BY environment_id DESC LIMIT 1",
      {tenant, name, subject});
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
  const auto has_labels = [&](const EnvironmentRecord& record) {
    return std::ranges::includes(record.terms.labels, filter.labels);
  };
  const std::size_t page_size = filter.labels.empty() ? filter.limit : 500;
  std::vector<EnvironmentRecord> found;
  // Ids begin with the time at which they were made, and none sorts after this.
  std::string before = "~";
  for (bool has_more = true; has_more && found.size() < filter.limit;) {
    const GrowingQuery query = page_query(tenant, subject, filter, before, page_size);
    std::vector<EnvironmentRecord> page =
        list_records<EnvironmentRecord>(database_.read(), query.sql, query.parameters);
    has_more = page.size() == page_size;
    for (EnvironmentRecord& record : page) {
      before = record.environment_id;
      if (found.size() < filter.limit && has_labels(record)) {
        found.push_back(std::move(record));
      }
    }
  }
  return found;
}

std::vector<EnvironmentRecord> EnvironmentRegistry::not_destroyed() const {
  return not_destroyed(lease_.replica_id());
}

std::vector<EnvironmentRecord> EnvironmentRegistry::not_destroyed(
    const std::string& replica_id) const {
  return list_records<EnvironmentRecord>(
      database_.read(),
      "SELECT record FROM environments WHERE state <> 'destroyed' AND " +
          holder_in("environments") + " = $1 ORDER BY epoch",
      {replica_id});
}

void EnvironmentRegistry::hand_to(Transaction& transaction, const EnvironmentRecord& environment,
                                  std::int64_t epoch) {
  transaction.execute(
      "UPDATE environments SET epoch = $3 WHERE tenant = $1 AND environment_id = $2",
      {environment.tenant, environment.environment_id, epoch});
}

}  // namespace provost
