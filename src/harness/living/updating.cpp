#include "harness/living/updating.h"

#include <algorithm>

#include "base/text.h"
#include "contract/port_request.h"
#include "contract/validation.h"
#include "control/environments/description.h"
#include "control/environments/transitions.h"
#include "harness/living/authority.h"
#include "harness/living/creation.h"
#include "harness/living/denial.h"
#include "harness/living/living_parts.h"
#include "harness/living/published_ports.h"

namespace provost {
namespace {

void add(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const std::string& item : more) {
    if (std::ranges::find(list, item) == list.end()) {
      list.push_back(item);
    }
  }
}

std::size_t drop_port(LivingTerms& terms, std::uint16_t port) {
  return std::erase_if(terms.publish, [&](const std::string& text) {
    return parse_port_request(text).port == port;
  });
}

void replace_if_given(auto& present, const auto& given) {
  if (!given.empty()) {
    present = given;
  }
}

// The headers that have it stay.
void take_back(Grants& grants, const std::string& name) {
  for (auto* list : {&grants.secrets, &grants.ssh_keys, &grants.exposed_secrets}) {
    std::erase(*list, name);
  }
  grants.placeholders.erase(name);
}

void add_network(NetworkPolicy& network, const NetworkPolicy& granted) {
  if (granted.stated_level || (!granted.allow.empty() && network.level() == NetworkLevel::none)) {
    network.stated_level = granted.stated_level;
  }
  if (granted.stated_level == NetworkLevel::none) {
    network.allow.clear();
  }
  add(network.allow, granted.allow);
  replace_if_given(network.deny, granted.deny);
  replace_if_given(network.deny_except, granted.deny_except);
  if (granted.bytes_per_second) {
    network.bytes_per_second = granted.bytes_per_second;
  }
  if (granted.max_bytes) {
    network.max_bytes = granted.max_bytes;
  }
}

// A secret that is granted just now is no change for a later restore to find.
void note_secrets(Circumstances& circumstances, const EnvironmentUpdate& update,
                  const Resolution& resolution) {
  for (const std::string& name : update.grant.secret_names()) {
    circumstances.secret_ids[name] = resolution.secret_ids.at(name);
  }
}

// Policy judges each command with all of the environment's grants, so one that its own subject may
// not have would shut that subject out.
void require_grantable(const Policy& policy, const EnvironmentRecord& record,
                       const EnvironmentUpdate& update, const Authority& authority) {
  const bool adds = update.grant.has_network() || !update.grant.secret_names().empty() ||
                    !update.grant.routes.empty();
  if (!adds || record.subject == authority.operation.caller.subject()) {
    return;
  }
  const Decision decision =
      policy.decide(owner_of(record), authority.proposal, authority.resolution);
  if (decision.effect != Effect::allow) {
    throw Denial("the environment " + record.title() + " belongs to " + record.subject +
                     ", who is denied this by " + in_backticks(decision.rule_id) + ": " +
                     decision.reason,
                 decision.rule_id);
  }
}

}  // namespace

Grants updated_grants(Grants grants, const EnvironmentUpdate& update) {
  update.grant.validate();
  if (update.replace_grants) {
    grants = {};
  }
  for (const std::string& revoked : update.revoke) {
    const bool was_rule = std::erase(grants.network.allow, revoked) > 0;
    if (!grants.drop_secret(revoked) && !was_rule) {
      std::vector<std::string> held = grants.network.allow;
      add(held, grants.secret_names());
      refuse_input("cannot revoke " + in_backticks(revoked) + ": the environment has " +
                   (held.empty() ? "no rule or secret" : abbreviate(join(held, ", "), 400)));
    }
  }
  add_network(grants.network, update.grant.network);
  for (const std::string& name : update.grant.handed_secrets()) {
    take_back(grants, name);
  }
  add(grants.secrets, update.grant.secrets);
  add(grants.ssh_keys, update.grant.ssh_keys);
  add(grants.exposed_secrets, update.grant.exposed_secrets);
  grants.placeholders.insert(update.grant.placeholders.begin(), update.grant.placeholders.end());
  replace_if_given(grants.headers, update.grant.headers);
  replace_if_given(grants.routes, update.grant.routes);
  return grants;
}

LivingTerms updated_terms(LivingTerms terms, const EnvironmentUpdate& update) {
  for (const std::uint16_t port : update.unpublish) {
    if (drop_port(terms, port) == 0) {
      refuse_input("the port " + std::to_string(port) + " is not published");
    }
  }
  for (const std::string& text : update.publish) {
    drop_port(terms, parse_port_request(text).port);
    terms.publish.push_back(text);
  }
  terms.idle_ttl = update.idle_ttl ? update.idle_ttl : terms.idle_ttl;
  terms.hard_ttl = update.hard_ttl ? update.hard_ttl : terms.hard_ttl;
  terms.validate();
  return terms;
}

void update_environment(LivingParts& parts, const Turn& turn, const Identity& caller,
                        const EnvironmentUpdate& update) {
  const std::shared_ptr<const EnvironmentRecord> before = turn->record();
  EnvironmentSpec spec = before->spec;
  spec.grants = updated_grants(spec.grants, update);
  const LivingTerms terms = updated_terms(before->terms, update);
  require_right_to_publish(caller, update.publish);
  require_no_secret_values(parts.services, caller.tenant, {.grants = update.grant}, {});
  const Time expires_at = before->created_at + terms.hard_ttl.value();
  if (update.hard_ttl && expires_at <= now()) {
    refuse_input("the hard lifetime counts from the environment's creation, so this one is over");
  }
  const auto apply = [&](const Authority& authority) {
    require_grantable(parts.services.policy, *before, update, authority);
    // A port may be taken and a credential not to be had. Either leaves all as it was.
    publish_ports(parts, turn, terms.publish, [&] {
      if (is_running(*before)) {
        open_network(parts, turn, authority);
      }
    });
    if (const auto sandbox = turn->sandbox(); sandbox && !sandbox->is_bare() && update.hard_ttl) {
      sandbox->environment().set_expiry(expires_at);
    }
    turn->touch();
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.spec.grants = spec.grants;
      record.terms = terms;
      record.expires_at = expires_at;
      note_secrets(record.circumstances, update, authority.resolution);
      note_caller(record, caller);
      note_spec(record);
      if (is_running(record)) {
        record.network_policy_version = authority.operation.decision.policy_version;
        record.problem.reset();
      }
    });
  };
  require_completed(*parts.chain.perform(
      caller, lifecycle_proposal(LifecycleVerb::update, turn->id(), spec, terms), apply));
}

}  // namespace provost
