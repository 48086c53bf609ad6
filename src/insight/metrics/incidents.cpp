#include "insight/metrics/incidents.h"

#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/secrets/redaction/redactor.h"
#include "control/stored_record.h"
#include "harness/services.h"
#include "insight/metrics/bookings.h"

namespace provost::metrics {
namespace {

constexpr std::size_t most_incidents = 10'000;
constexpr std::size_t most_operations_of_incident = 1000;
constexpr std::size_t longest_incident_note = 4 * kibibyte;
// For a caller whose clock is ahead.
constexpr Duration tolerated_lead = std::chrono::minutes(1);

Incident with_exposure(Incident incident) {
  incident.exposure =
      std::max(std::chrono::ceil<Duration>(incident.ended_at.value_or(now()) - incident.started_at),
               Duration::zero());
  return incident;
}

void require_past(const std::optional<Time>& time, const std::string& key) {
  if (time && (*time > now() + tolerated_lead || *time < Time())) {
    refuse_input("`" + key + "` is in the future, or before 1970");
  }
}

void save_incident(Services& services, Transaction& transaction, const Incident& incident,
                   const Identity& caller) {
  transaction.execute(
      "INSERT INTO incidents (tenant, incident_id, record) VALUES ($1, $2, $3) "
      "ON CONFLICT (tenant, incident_id) DO UPDATE SET record = $3",
      {incident.tenant, incident.incident_id, to_record(incident)});
  json::object payload = to_json(incident, Emit::set_only).as_object();
  payload["kind"] = name_of(incident.kind);
  payload["subject"] = caller.subject();
  services.audit.append_canonical(transaction, incident.tenant,
                                  incident.ended_at ? "incident.closed" : "incident.opened",
                                  canonical_json(payload));
  transaction.commit();
}

}  // namespace

std::string overseen_tenant(const Identity& caller, const std::optional<std::string>& named) {
  const std::string tenant = named.value_or(caller.tenant);
  if (caller.role == Role::agent || (caller.role != Role::owner && tenant != caller.tenant)) {
    throw Error(ErrorKind::forbidden,
                "metrics and incidents are for the owner, and for a tenant's own admins and "
                "approvers");
  }
  validate_name(tenant, "the tenant");
  return tenant;
}

Incident Incidents::open(const Identity& caller, const std::optional<std::string>& tenant,
                         const IncidentRequest& request) {
  Incident incident{.incident_id = new_id("inc"),
                    .tenant = overseen_tenant(caller, tenant),
                    .kind = request.kind,
                    .started_at = now(),
                    .opened_by = caller.subject()};
  validate_text(request.note, longest_incident_note, "`note`");
  validate_count(request.operation_ids.size(), most_operations_of_incident, "operations");
  require_past(request.started_at, "started_at");
  add_operations(incident, request.operation_ids);
  incident.started_at = request.started_at.value_or(incident.started_at);
  // Whoever reports a leak may well paste the secret.
  const auto patterns = services_.secrets.patterns(incident.tenant);
  incident.note = redact(patterns, to_utf8(request.note));
  if (!request.task_set.empty()) {
    incident.task_set = task_set_name(redact(patterns, request.task_set));
  }
  incident = with_exposure(std::move(incident));

  Transaction transaction = services_.database.begin();
  const std::int64_t count =
      transaction
          .find_integer("SELECT COUNT(*) FROM incidents WHERE tenant = $1", {incident.tenant})
          .value_or(0);
  validate_count(count + 1, most_incidents, "incidents of a tenant");
  save_incident(services_, transaction, incident, caller);
  return incident;
}

Incident Incidents::close(const Identity& caller, const std::optional<std::string>& tenant,
                          const std::string& incident_id, const IncidentClosure& closure) {
  const std::string own = overseen_tenant(caller, tenant);
  require_past(closure.ended_at, "ended_at");
  Transaction transaction = services_.database.begin();
  std::optional<Incident> incident = find_record<Incident>(
      transaction, "SELECT record FROM incidents WHERE tenant = $1 AND incident_id = $2",
      {own, incident_id});
  if (!incident) {
    throw Error(ErrorKind::not_found, "there is no incident " + in_backticks(incident_id, 140));
  }
  if (incident->ended_at) {
    return *incident;
  }
  incident->ended_at = closure.ended_at.value_or(std::max(now(), incident->started_at));
  if (*incident->ended_at < incident->started_at) {
    refuse_input("the incident cannot end before its start, " + format_time(incident->started_at));
  }
  incident = with_exposure(std::move(*incident));
  save_incident(services_, transaction, *incident, caller);
  return *incident;
}

std::vector<Incident> Incidents::of(const std::string& tenant) const {
  std::vector<Incident> all = list_records<Incident>(
      services_.database.read(),
      "SELECT record FROM incidents WHERE tenant = $1 ORDER BY incident_id DESC", {tenant});
  for (Incident& incident : all) {
    incident = with_exposure(std::move(incident));
  }
  return all;
}

void Incidents::add_operations(Incident& incident,
                               const std::vector<std::string>& operation_ids) const {
  std::set<std::string> seen;
  std::set<std::string> runs;
  std::set<std::string> environments;
  std::set<std::string> subjects;
  for (const std::string& id : operation_ids) {
    if (!seen.insert(id).second) {
      continue;
    }
    const std::optional<Operation> operation = services_.ledger.find(incident.tenant, id);
    if (!operation) {
      throw Error(ErrorKind::not_found, "there is no operation " + in_backticks(id, 140));
    }
    if (incident.operation_ids.empty()) {
      incident.task_set = Bookings(services_, incident.tenant).facets_of(*operation).task_set;
    }
    incident.operation_ids.push_back(id);
    incident.started_at = std::min(incident.started_at, operation->created_at);
    incident.risk = std::max(incident.risk.value_or(Risk::low), operation->decision.risk);
    runs.insert(operation->run_id);
    subjects.insert(operation->caller.subject());
    if (operation->environment_id) {
      environments.insert(*operation->environment_id);
    }
  }
  incident.reach = {seen.size(), runs.size(), environments.size(), subjects.size()};
}

}  // namespace provost::metrics
