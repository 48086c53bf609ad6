#include "execution/gateway/warrant.h"

#include <algorithm>

#include "base/text.h"
#include "control/secrets/secret_use.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/secret_places.h"

namespace provost {
namespace {

std::shared_ptr<const Confidences> confidences_of(const Holdings& held) {
  Confidences all;
  for (const BoundCredential& bound : held.credentials) {
    all.push_back({bound.hosts, bound.credential->record().name, {}});
  }
  for (const OpenHeaders& added : held.headers) {
    if (!added.credentials.empty()) {
      // No secret has such a name, so it only keeps the masks apart.
      all.push_back({{added.host}, " " + added.host.text(), added.credentials});
    }
  }
  return std::make_shared<const Confidences>(std::move(all));
}

}  // namespace

const OpenHeaders* Holdings::headers_for(const Host& host, std::uint16_t port) const {
  const auto found = std::ranges::find_if(
      headers, [&](const OpenHeaders& added) { return added.host.matches(host, port); });
  return found == headers.end() || found->headers.empty() ? nullptr : &*found;
}

Warrant::Warrant(Facilities& shared, SessionTerms terms, NetworkRecorder& events)
    : facilities(shared), log(events), allowance(terms.grants.network, terms.spent_bytes) {
  allowance.review_at(facilities.policy_changes());
  renew(std::move(terms));
}

void Warrant::renew(SessionTerms terms) {
  const auto next = std::make_shared<Holdings>(Holdings{std::move(terms)});
  issue_placeholders(*next);
  issue_values(*next);
  issue_ssh_keys(*next);
  for (const AddedHeaders& added : next->terms.grants.headers) {
    next->headers.push_back(open_headers(added, next->terms.tenant, facilities.secrets()));
  }
  next->confidences = confidences_of(*next);
  {
    const std::scoped_lock lock(masks_mutex_);
    std::erase_if(confidences_, [](const auto& former) { return former.expired(); });
    confidences_.push_back(next->confidences);
    masks_.clear();
  }
  {
    const std::scoped_lock lock(mutex_, holdings_mutex_);
    holdings_ = next;
    rules_.reset();
  }
  allowance.renew(next->terms.grants.network);
}

void Warrant::set_cookies_closed(bool are_closed) {
  const auto next = std::make_shared<Holdings>(*holdings());
  next->terms.closes_cookies = are_closed;
  {
    const std::scoped_lock lock(holdings_mutex_);
    holdings_ = next;
  }
  allowance.renew(next->terms.grants.network);
}

std::shared_ptr<const Holdings> Warrant::holdings() const {
  const std::scoped_lock lock(holdings_mutex_);
  return holdings_;
}

void Warrant::issue_placeholders(Holdings& next) {
  const std::shared_ptr<const Holdings> held = holdings();
  const Grants& grants = next.terms.grants;
  for (const std::string& name : grants.sent_secrets()) {
    const auto earlier = std::ranges::find_if(held->credentials, [&](const BoundCredential& bound) {
      return bound.credential->record().name == name;
    });
    const std::shared_ptr<Credential> credential =
        earlier != held->credentials.end() && is_still_good(next.terms, name)
            ? earlier->credential
            : issue(next.terms, name);
    std::string placeholder;
    if (std::ranges::count(grants.secrets, name) > 0) {
      const auto chosen = grants.placeholders.find(name);
      placeholder =
          chosen == grants.placeholders.end() ? credential->placeholder() : chosen->second;
      next.variables[name] = placeholder;
    }
    for (const SecretBinding& binding : bindings_of(credential->record(), grants)) {
      const bool names_no_place =
          binding.headers.empty() && binding.query_keys.empty() && binding.fields.empty();
      next.credentials.push_back(
          {credential, binding, parse_network_rules(binding.hosts, DefaultPorts::any), placeholder,
           names_no_place && next.terms.kind == EnvironmentKind::browser});
    }
    next.issued[name] = credential->record();
  }
}

void Warrant::issue_values(Holdings& next) {
  for (const std::string& name : next.terms.grants.exposed_secrets) {
    Credential& credential = *next.exposed.emplace_back(issue(next.terms, name));
    const std::optional<Secret> value = credential.value();
    if (!value || !is_utf8(value->reveal()) || value->reveal().find('\0') != std::string::npos) {
      throw Error(ErrorKind::invalid,
                  "the secret " + name + " is no text that a variable can hold");
    }
    next.variables[name] = value->reveal();
    next.issued[name] = credential.record();
  }
}

void Warrant::issue_ssh_keys(Holdings& next) {
  const std::vector<std::string>& names = next.terms.grants.ssh_keys;
  if (names.empty()) {
    return;
  }
  next.variables["SSH_AUTH_SOCK"] = ssh_agent_socket;
  const std::shared_ptr<const Holdings> held = holdings();
  const auto is_good = [&](const std::string& name) { return is_still_good(next.terms, name); };
  if (names == held->terms.grants.ssh_keys && std::ranges::all_of(names, is_good)) {
    next.ssh_agent = held->ssh_agent;
    for (const std::string& name : names) {
      next.issued[name] = held->issued.at(name);
    }
    return;
  }
  std::vector<std::unique_ptr<Credential>> keys;
  for (const std::string& name : names) {
    next.issued[name] = keys.emplace_back(issue(next.terms, name))->record();
  }
  next.ssh_agent = std::make_shared<SshAgent>(
      std::move(keys), [this](const SshSigning& done) { note_signing(done); });
}

bool Warrant::is_still_good(const SessionTerms& terms, const std::string& name) const {
  const auto bound = terms.secret_ids.find(name);
  if (has_ended(name) || bound == terms.secret_ids.end()) {
    return false;
  }
  // A workload token names the operation that it was issued for.
  const SecretRecord issued = holdings()->issued.at(name);
  return bound->second == issued.secret_id && !issued.binding.workload_audience &&
         !object_to_use(issued, terms.use);
}

std::unique_ptr<Credential> Warrant::issue(const SessionTerms& terms, const std::string& name) {
  const auto ask = [this, is_cancelled = terms.is_cancelled](const FetchRequest& request) {
    // Until the session exists, nobody can revoke it.
    Leash leash(errands_, [&] {
      if (is_cancelled()) {
        throw Error("the operation was cancelled");
      }
    });
    return fetch(request, facilities, leash);
  };
  std::unique_ptr<Credential> credential =
      Broker::issue(facilities.secrets(), terms.use, name,
                    facilities.edition()->rules.network.vault, ask, terms.placeholder_seed);
  const auto bound = terms.secret_ids.find(name);
  if (bound != terms.secret_ids.end() && bound->second != credential->record().secret_id) {
    throw Error(ErrorKind::conflict,
                "the secret " + name + " has been set anew since the ticket was issued");
  }
  return credential;
}

std::shared_ptr<const DestinationRules> Warrant::rules() {
  std::shared_ptr<const PolicyEdition> edition = facilities.edition();
  const std::scoped_lock lock(mutex_);
  if (!rules_ || &rules_->edition() != edition.get()) {
    const std::shared_ptr<const Holdings> held = holdings();
    const SessionTerms& terms = held->terms;
    const bool has_changed = edition->version != terms.policy_version;
    auto rules = std::make_shared<DestinationRules>(terms.grants.network, std::move(edition),
                                                    terms.check ? "--check-allow" : "--allow");
    if (const Decision decision = has_changed ? terms.decide_again() : Decision{Effect::allow};
        decision.effect != Effect::allow) {
      rules->withdraw({false, decision.rule_id, "the policy has changed: " + decision.reason});
    }
    rules_ = std::move(rules);
  }
  return rules_;
}

bool Warrant::has_secret_for(const Host& host, std::uint16_t port) const {
  const std::shared_ptr<const Holdings> held = holdings();
  return held->headers_for(host, port) != nullptr ||
         std::ranges::any_of(held->credentials, [&](const BoundCredential& bound) {
           return std::ranges::any_of(
               bound.hosts, [&](const NetworkRule& own) { return own.matches(host, port); });
         });
}

SharedPatterns Warrant::patterns_for(const Host& host) {
  const std::shared_ptr<const Holdings> held = holdings();
  const std::scoped_lock lock(masks_mutex_);
  std::set<std::string> names;
  std::vector<std::shared_ptr<const Confidence>> for_host;
  for (const std::weak_ptr<const Confidences>& known : confidences_) {
    const std::shared_ptr<const Confidences> all = known.lock();
    if (!all) {
      continue;
    }
    for (const Confidence& one : *all) {
      if (std::ranges::any_of(one.hosts, [&](const auto& own) { return own.matches(host); })) {
        names.insert(one.name);
        for_host.emplace_back(all, &one);
      }
    }
  }
  if (names.empty()) {
    return nullptr;
  }
  if (SharedPatterns source = facilities.secrets().patterns(held->terms.tenant);
      source != masks_source_) {
    masks_source_ = std::move(source);
    masks_.clear();
  }
  SharedPatterns& mask = masks_[names];
  if (!mask) {
    std::vector<NamedValue> values = facilities.secrets().values_of(held->terms.tenant, names);
    values.insert(values.end(), spellings_.begin(), spellings_.end());
    for (const std::shared_ptr<const Confidence>& one : for_host) {
      values.insert(values.end(), one->texts.begin(), one->texts.end());
    }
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
  const std::shared_ptr<const Holdings> held = holdings();
  if (!held->issued.contains(name)) {
    return true;
  }
  const SecretRecord& issued = held->issued.at(name);
  const std::shared_ptr<const OpenSecret> stored =
      facilities.secrets().open(held->terms.tenant, name);
  return !stored || stored->record.secret_id != issued.secret_id ||
         issued.expires_at.value_or(Time::max()) <= now();
}

std::vector<std::string> Warrant::ssh_keys_for(const Host& host, std::uint16_t port) const {
  const std::shared_ptr<const Holdings> held = holdings();
  std::vector<std::string> names = held->terms.grants.ssh_keys;
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::none_of(
        parse_network_rules(held->issued.at(name).binding.hosts, DefaultPorts::any),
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
          .check = holdings()->terms.check};
}

NetworkRecorder::Amendment Warrant::record(NetworkEvent event) {
  denials_ += event.allowed ? 0 : 1;
  return log.note(std::move(event));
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
