#include "harness/providers/providers.h"

#include "base/codec.h"
#include "base/hash.h"
#include "contract/fleet.h"
#include "contract/validation.h"
#include "harness/providers/exit_drill.h"
#include "harness/services.h"
#include "verifier/receipt_format/envelope.h"

namespace provost {
namespace {

constexpr std::size_t most_exit_replays = 1000;

void require_providers_owner(const Identity& caller) {
  if (caller.role != Role::owner) {
    throw Error(ErrorKind::forbidden, "providers serve all tenants, so only the owner may do this");
  }
}

void audit_provider(Services& services, const Identity& caller, std::string event,
                    AuditDetails details) {
  details.emplace("subject", caller.subject());
  Transaction transaction = services.database.begin();
  services.audit.append(transaction, caller.tenant, std::move(event), details);
  transaction.commit();
}

std::string seal_inventory(const ExitInventory& inventory, const SigningKey& key) {
  const std::string hash = sha256(inventory.provider);
  const json::object subject{{"name", "provider:" + inventory.provider},
                             {"digest", json::object{{"sha256", hash.substr(hash.find(':') + 1)}}}};
  return seal_envelope(json::serialize(json::object{{"_type", in_toto_statement_type},
                                                    {"subject", json::array{json::value(subject)}},
                                                    {"predicateType", exit_predicate_type},
                                                    {"predicate", to_json(inventory)}}),
                       key);
}

}  // namespace

std::vector<ProviderDescriptor> Providers::list(const Identity& caller) const {
  std::vector<ProviderDescriptor> all = services_.fleet->descriptors();
  for (ProviderDescriptor& provider : all) {
    // They name templates and count the work of all tenants.
    if (caller.role != Role::owner) {
      provider.warm_pools.clear();
    }
  }
  return all;
}

ProviderDescriptor Providers::show(const Identity& caller, const std::string& provider) const {
  require_providers_owner(caller);
  return services_.fleet->inspect(provider);
}

ProviderDescriptor Providers::set_state(const Identity& caller, const std::string& provider,
                                        ProviderState state) {
  require_providers_owner(caller);
  const ProviderState before = services_.fleet->descriptor(provider).state;
  std::exception_ptr failure;
  try {
    services_.fleet->set_state(provider, state);
    services_.assignments.ask_all({Duty::follow_provider_states});
  } catch (const Error&) {
    failure = std::current_exception();
  }
  ProviderDescriptor after = services_.fleet->descriptor(provider);
  if (after.state != before) {
    audit_provider(services_, caller, "provider." + std::string(name_of(state)),
                   {{"provider", provider}});
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
  return after;
}

ExitReport Providers::leave(const Identity& caller, const std::string& provider,
                            const ExitRequest& request, const ReplayWatcher& watcher) {
  require_providers_owner(caller);
  validate_count(request.replay.size(), most_exit_replays, "replays");
  services_.fleet->descriptor(provider);
  if (provider == local_provider_name) {
    refuse_input("the provider `local` holds the files of all others, and cannot be left");
  }
  if (services_.replicas.all().size() > 1) {
    throw Error(ErrorKind::conflict,
                "one daemon must see all that a provider holds; drain it, and leave it once the "
                "other replicas are gone from `provost daemon status`");
  }
  if (request.to == provider ||
      services_.fleet->descriptor(request.to).state != ProviderState::active) {
    refuse_input("`to` must name another provider, and one that is active");
  }
  ExitReport report{
      run_exit_drill({services_, harness_, reruns_, *this, caller, provider, request, watcher})};
  report.envelope = seal_inventory(report.inventory, services_.receipt_key);
  audit_provider(services_, caller, "provider.exit",
                 {{"provider", provider},
                  {"verdict", std::string(name_of(report.inventory.verdict))},
                  {"inventory_hash", sha256(report.envelope)}});
  return report;
}

}  // namespace provost
