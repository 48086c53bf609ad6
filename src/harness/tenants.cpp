// The part of the Administration that lists, stops and resumes tenants.

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "contract/validation.h"
#include "harness/administration.h"
#include "harness/services.h"
#include "harness/withdrawal.h"

namespace provost {
namespace {

std::set<std::string> tenants_managed_by(Services& services, const Identity& caller) {
  if (!is_administrator(caller)) {
    throw Error(ErrorKind::forbidden, "only the owner and admins may manage tenants");
  }
  std::set<std::string> known{caller.tenant};
  if (caller.role != Role::owner) {
    return known;
  }
  const std::shared_ptr<const OperatorSettings> settings = latest_settings(services);
  for (const OidcSettings& provider : settings->oidc) {
    for (const RoleMapping& mapping : provider.roles) {
      known.insert(mapping.tenant);
    }
  }
  const std::shared_ptr<const PolicyEdition> edition = services.policy.edition();
  for (const auto& [name, rules] : edition->rules.for_tenants) {
    known.insert(name);
  }
  services.database.read().for_each(
      "SELECT tenant FROM tokens UNION SELECT tenant FROM secrets UNION SELECT tenant FROM tenants",
      Parameters{}, [&](const Row& row) { known.emplace(row.text(0)); });
  return known;
}

void require_managed_tenant(Services& services, const Identity& caller, const std::string& tenant) {
  if (!tenants_managed_by(services, caller).contains(tenant)) {
    throw Error(ErrorKind::not_found, "there is no tenant " + in_backticks(tenant, 140));
  }
}

}  // namespace

std::vector<TenantRecord> Administration::list_tenants(const Identity& caller) const {
  std::vector<TenantRecord> tenants;
  for (const std::string& name : tenants_managed_by(services_, caller)) {
    tenants.push_back(services_.standing.tenant(name));
  }
  return tenants;
}

StoppedTenant Administration::stop_tenant(const Identity& caller, const std::string& tenant,
                                          const StopRequest& request) {
  require_managed_tenant(services_, caller, tenant);
  validate_text(request.reason, kibibyte, "the reason");
  const std::shared_lock no_resuming(resuming_);
  TenantRecord record;
  {
    Transaction transaction = services_.database.begin();
    record = services_.standing.tenant(tenant);
    if (!record.stopped_at) {
      record = {tenant, now(), caller.subject(), request.reason};
      Standing::save(transaction, record);
      services_.audit.append(transaction, tenant, "tenant.stopped",
                             {{"subject", caller.subject()}, {"reason", to_utf8(request.reason)}});
    }
    note_withdrawal(transaction, {tenant});
    services_.standing.commit(transaction);
  }
  return {std::move(record), end_work({tenant})};
}

TenantRecord Administration::resume_tenant(const Identity& caller, const std::string& tenant) {
  require_managed_tenant(services_, caller, tenant);
  const std::unique_lock after_stops(resuming_);
  services_.assignments.await_all_like({Duty::end_work, tenant});
  Transaction transaction = services_.database.begin();
  if (services_.standing.tenant(tenant).stopped_at) {
    Standing::save(transaction, {tenant});
    forget_withdrawal(transaction, {tenant});
    services_.audit.append(transaction, tenant, "tenant.resumed", {{"subject", caller.subject()}});
    services_.standing.commit(transaction);
  }
  return {tenant};
}

}  // namespace provost
