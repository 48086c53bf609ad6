#include "harness/replicas/whereabouts.h"

#include "contract/file_store.h"
#include "control/policy/prohibitions.h"
#include "harness/records.h"
#include "harness/services.h"

namespace provost {
namespace {

bool require_named_here(Services& services, const Identity& caller, const std::string& reference) {
  std::optional<EnvironmentRecord> record;
  try {
    record = Records(services).environment(caller, reference);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    return false;
  }
  require_environment_here(services, *record);
  return !record->is_gone();
}

}  // namespace

void require_environment_here(Services& services, const EnvironmentRecord& record) {
  if (!record.is_gone()) {
    require_here(services.replicas.holder_of_environment(record.tenant, record.environment_id),
                 "the environment " + record.title());
  }
}

void require_volumes_here(Services& services, const std::string& tenant) {
  require_here(services.placements.claim({PlacedKind::volumes, tenant}),
               "each volume and home of the tenant " + tenant);
}

void require_no_volumes_elsewhere(Services& services, const std::string& tenant) {
  require_here(services.placements.holder_of({PlacedKind::volumes, tenant}),
               "each volume and home of the tenant " + tenant);
}

void place_stored_volumes(Services& services) {
  for (const std::string& tenant : services.placements.tenants_with_volumes()) {
    if (services.provider.files().volumes(tenant).empty()) {
      services.placements.drop_volumes(tenant);
    }
  }
  for (const AuditHead& head : services.audit.signed_heads()) {
    if (!services.provider.files().volumes(head.tenant).empty()) {
      services.placements.claim({PlacedKind::volumes, head.tenant});
    }
  }
}

bool require_spec_here(Services& services, const Identity& caller, const EnvironmentSpec& spec) {
  if (!services.replicas.is_shared()) {
    return false;
  }
  if (!spec.reference.empty()) {
    return require_named_here(services, caller, spec.reference);
  }
  if (spec.origin.blank_volumes || (spec.volumes.empty() && spec.home.empty())) {
    return false;
  }
  // The paths would mean other files there.
  if (const auto holder = services.placements.holder_of({PlacedKind::volumes, caller.tenant});
      holder && uses_host(spec)) {
    throw Error(ErrorKind::unsupported,
                "the volumes of the tenant " + caller.tenant + " are with the replica " +
                    holder->replica_id +
                    ", and cannot be used with this machine's paths or devices; run it there, or "
                    "through PROVOST_URL, which uploads the workspace");
  }
  require_volumes_here(services, caller.tenant);
  return true;
}

}  // namespace provost
