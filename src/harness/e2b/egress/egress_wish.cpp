#include "harness/e2b/egress_wish.h"

#include "base/codec.h"
#include "control/environments/description.h"
#include "control/secrets/secret_store.h"
#include "harness/e2b/egress/narrowing.h"
#include "harness/e2b/egress/transforms.h"
#include "harness/e2b/parts.h"
#include "harness/harness.h"
#include "harness/living/authority.h"
#include "harness/living/environments.h"

namespace provost::e2b {
namespace {

void refuse_unsupported(const EgressWish& wish) {
  if (wish.egress_proxy) {
    throw Error(ErrorKind::unsupported,
                "`egressProxy` is not supported; the operator can send all traffic through a "
                "proxy with `network.upstream_proxy` in config.yaml");
  }
  if (wish.dns_servers && !wish.dns_servers->empty()) {
    throw Error(ErrorKind::unsupported,
                "`dnsServers` is not supported: names are looked up outside the sandbox, and no "
                "UDP leaves it; leave it out, and have the operator add names to `network.hosts`");
  }
}

std::string context_of_rules(const std::string& tenant) {
  return "transform rules\n" + tenant;
}

// `grants` has the secrets of the variables.
Grants complete_grants(Parts& parts, const Prospect& prospect, const EgressWish& wish,
                       const Audiences& audiences, Grants grants) {
  refuse_unsupported(wish);
  grants.headers = headers_for(parts, prospect, wish.rules.value_or(TransformRules()), audiences);
  grants.routes.clear();
  grants.network = narrow_network(prospect, wish, grants);
  grants.routes = routes_for(parts, prospect, grants);
  grants.validate();
  prospect.require_commands_granted(grants);
  return grants;
}

KeptWish keep_wish(Parts& parts, const Identity& caller, const EgressWish& wish,
                   const Audiences& audiences) {
  KeptWish kept{.wish = wish, .stated_by = caller.subject(), .audiences = audiences};
  if (const std::optional<TransformRules> rules = std::exchange(kept.wish.rules, std::nullopt);
      rules && !rules->empty()) {
    kept.sealed_rules = parts.services.secrets.key_for_sealing().seal(
        to_json_text(*rules, Emit::set_only), context_of_rules(caller.tenant));
  }
  return kept;
}

void hide_values(TransformRules& rules) {
  for (auto& [host, list] : rules) {
    for (TransformRule& rule : list) {
      if (rule.transform) {
        for (auto& [name, value] : rule.transform->headers) {
          value = hidden_value;
        }
      }
    }
  }
}

}  // namespace

KeptWish grant_egress(Parts& parts, const Identity& caller, const EgressWish& wish,
                      const Audiences& audiences, EnvironmentRequest& request) {
  Grants grants = take_secrets_of_variables(parts, caller.tenant, request.spec.env);
  const Prospect prospect(parts.services.policy, {caller}, request.spec, request.terms, "");
  request.spec.grants = complete_grants(parts, prospect, wish, audiences, std::move(grants));
  return keep_wish(parts, caller, wish, audiences);
}

KeptWish replace_egress(Parts& parts, const Identity& caller, const EgressWish& wish,
                        const Audiences& audiences, const EnvironmentRecord& environment) {
  parts.services.refresh_policy();
  std::vector<Identity> callers{caller};
  if (environment.subject != caller.subject()) {
    callers.insert(callers.begin(), owner_of(environment));
  }
  const Prospect prospect(parts.services.policy, std::move(callers), environment.spec,
                          environment.terms, environment.environment_id);
  Grants grants = environment.spec.grants;
  drop_lost_secrets(parts.services, caller.tenant, grants);
  const EnvironmentUpdate update{
      .grant = complete_grants(parts, prospect, wish, audiences, std::move(grants)),
      .replace_grants = true};
  KeptWish kept = keep_wish(parts, caller, wish, audiences);
  parts.harness.environments().update(caller, environment.environment_id, update);
  return kept;
}

EgressWish show_egress(Parts& parts, const Identity& caller, const KeptWish& kept,
                       const EnvironmentRecord& environment) {
  EgressWish shown = kept.wish;
  const NetworkPolicy& network = environment.spec.grants.network;
  if (!shown.allow_out && !shown.deny_out && shown.allow_internet_access.value_or(true) &&
      network.level() != NetworkLevel::open) {
    shown.allow_out = network.allow;
    shown.deny_out = {std::string(all_traffic)};
  }
  if (kept.sealed_rules.empty()) {
    return shown;
  }
  const std::optional<Secret> rules = parts.services.secrets.sealing_key().unseal(
      kept.sealed_rules, context_of_rules(environment.tenant));
  if (!rules) {
    throw Error("the sandbox's `rules` were altered, or sealed with another key; set them again");
  }
  shown.rules = from_json_text<TransformRules>(rules->reveal(), "the sandbox's `rules`");
  if (kept.stated_by != caller.subject()) {
    hide_values(*shown.rules);
  }
  return shown;
}

}  // namespace provost::e2b
