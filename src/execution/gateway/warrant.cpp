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
  const auto ask = [this](const FetchRequest& request) {
    // Until the session exists, nobody can revoke it.
    Leash leash(errands_, [this] {
      if (terms_.is_cancelled()) {
        throw Error("the operation was cancelled");
      }
    });
    return fetch(request, facilities, leash);
  };
  std::unique_ptr<Credential> credential = Broker::issue(
      facilities.secrets(), terms_.tenant, name, facilities.edition()->rules.network.vault, ask);
  const auto bound = terms_.secret_ids.find(name);
  if (bound != terms_.secret_ids.end() && bound->second != credential->record().secret_id) {
    throw Error(ErrorKind::conflict,
                "the secret " + name + " has been set anew since the ticket was issued");
  }
  issued_[name] = credential->record();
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

SharedPatterns Warrant::patterns_for(const Host& host) {
  std::set<std::string> names;
  for (const BoundCredential& bound : credentials_) {
    if (std::ranges::any_of(bound.hosts,
                            [&](const NetworkRule& own) { return own.matches(host); })) {
      names.insert(bound.credential->record().name);
    }
  }
  if (names.empty()) {
    return nullptr;
  }
  const std::scoped_lock lock(masks_mutex_);
  if (SharedPatterns source = facilities.secrets().patterns(terms_.tenant);
      source != masks_source_) {
    masks_source_ = std::move(source);
    masks_.clear();
  }
  SharedPatterns& mask = masks_[names];
  if (!mask) {
    std::vector<NamedValue> values = facilities.secrets().values_of(terms_.tenant, names);
    values.insert(values.end(), spellings_.begin(), spellings_.end());
    mask = std::make_shared<const SecretPatterns>(values);
  }
  return mask;
}

void Warrant::mask_also(NamedValue spelling) {
  constexpr std::size_t most_spellings = 64;
  const std::scoped_lock lock(masks_mutex_);
  if (std::ranges::count(spellings_, spelling.value, &NamedValue::value) > 0) {
    return;
  }
  if (spellings_.size() == most_spellings) {
    throw Error(ErrorKind::invalid, "it is short, and has been sent with too many user names");
  }
  spellings_.push_back(std::move(spelling));
  masks_.clear();
}

bool Warrant::has_ended(const std::string& name) const {
  const SecretRecord& issued = issued_.at(name);
  const std::shared_ptr<const OpenSecret> stored = facilities.secrets().open(terms_.tenant, name);
  return !stored || stored->record.secret_id != issued.secret_id ||
         issued.expires_at.value_or(Time::max()) <= now();
}

std::vector<std::string> Warrant::ssh_keys_for(const Host& host, std::uint16_t port) const {
  std::vector<std::string> names = terms_.grants.ssh_keys;
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::none_of(
        parse_network_rules(issued_.at(name).binding.hosts, DefaultPorts::any),
        [&](const NetworkRule& own) { return own.matches(host, port); });
  });
  return names;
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
