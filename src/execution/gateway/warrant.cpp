#include "execution/gateway/warrant.h"

#include <algorithm>

#include "base/text.h"
#include "execution/gateway/fetching.h"

namespace provost {

Warrant::Warrant(Facilities& shared, SessionTerms terms, NetworkLog& events)
    : facilities(shared), log(events), allowance(terms.grants.network), terms_(std::move(terms)) {
  for (const std::string& name : terms_.grants.secrets) {
    BoundCredential& bound = credentials_.emplace_back(issue(name));
    bound.hosts = parse_network_rules(bound.credential->record().binding.hosts, DefaultPorts::any);
    variables_[name] = bound.credential->placeholder();
  }
  for (const std::string& name : terms_.grants.exposed_secrets) {
    const std::optional<Secret> value = exposed_.emplace_back(issue(name))->value();
    if (!value || !is_utf8(value->reveal()) || value->reveal().find('\0') != std::string::npos) {
      throw Error(ErrorKind::invalid,
                  "the secret " + name + " is no text that a variable can hold");
    }
    variables_[name] = value->reveal();
  }
  std::vector<std::unique_ptr<Credential>> keys;
  for (const std::string& name : terms_.grants.ssh_keys) {
    keys.push_back(issue(name));
  }
  if (!keys.empty()) {
    ssh_agent_.emplace(std::move(keys), [this](const SshSigning& done) { note_signing(done); });
    variables_["SSH_AUTH_SOCK"] = ssh_agent_socket;
  }
}

std::unique_ptr<Credential> Warrant::issue(const std::string& name) {
  std::unique_ptr<Credential> credential = Broker::issue(
      facilities.secrets(), terms_.tenant, name, facilities.edition()->rules.network.vault,
      [this](const FetchRequest& request) { return fetch(request, facilities, errands_); });
  const auto bound = terms_.secret_ids.find(name);
  if (bound != terms_.secret_ids.end() && bound->second != credential->record().secret_id) {
    throw Error(ErrorKind::conflict,
                "the secret " + name + " has been set anew since the ticket was issued");
  }
  return credential;
}

std::shared_ptr<const DestinationRules> Warrant::rules() {
  std::shared_ptr<const PolicyEdition> edition = facilities.edition();
  const std::scoped_lock lock(mutex_);
  if (!rules_ || &rules_->edition() != edition.get()) {
    const bool has_changed = edition->version != terms_.policy_version;
    auto rules = std::make_shared<DestinationRules>(terms_.grants.network, std::move(edition),
                                                    terms_.check ? "--check-allow" : "--allow");
    if (const Decision decision = has_changed ? terms_.decide_again() : Decision{Effect::allow};
        decision.effect != Effect::allow) {
      rules->withdraw({false, decision.rule_id, "the policy has changed: " + decision.reason});
    }
    rules_ = std::move(rules);
  }
  return rules_;
}

bool Warrant::has_secret_for(const Host& host, std::uint16_t port) const {
  return std::ranges::any_of(credentials_, [&](const BoundCredential& bound) {
    return std::ranges::any_of(bound.hosts,
                               [&](const NetworkRule& own) { return own.matches(host, port); });
  });
}

SharedPatterns Warrant::patterns_for(const Host& host) const {
  const bool is_own = std::ranges::any_of(credentials_, [&](const BoundCredential& bound) {
    return std::ranges::any_of(bound.hosts,
                               [&](const NetworkRule& own) { return own.matches(host); });
  });
  return is_own ? facilities.secrets().patterns(terms_.tenant) : nullptr;
}

NetworkEvent Warrant::event_of(const Destination& destination, NetworkRuling ruling) const {
  return {.host = destination.host,
          .port = destination.port,
          .allowed = ruling.allowed,
          .rule = std::move(ruling.rule),
          .policy_version = facilities.edition()->version,
          .reason = std::move(ruling.reason),
          .hint = std::move(ruling.hint),
          .check = terms_.check};
}

std::size_t Warrant::record(NetworkEvent event) {
  denials_ += event.allowed ? 0 : 1;
  return log.record(std::move(event));
}

void Warrant::revoke() {
  allowance.revoke();
  errands_.revoke();
}

void Warrant::note_signing(const SshSigning& signing) {
  const bool is_signed = signing.refusal.empty();
  NetworkEvent event = event_of({signing.host ? signing.host->text : "ssh-agent", signing.port},
                                {is_signed, "builtin.ssh-key", signing.refusal});
  if (is_signed) {
    event.secrets = {signing.key_name};
  }
  record(std::move(event));
}

}  // namespace provost
