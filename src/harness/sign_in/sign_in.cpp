#include "harness/sign_in/sign_in.h"

#include <algorithm>
#include <deque>
#include <map>

#include "base/codec.h"
#include "base/hash.h"
#include "base/text.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/gateway.h"
#include "harness/administration.h"
#include "harness/services.h"
#include "harness/sign_in/claims.h"
#include "harness/sign_in/device_flow.h"

namespace provost {
namespace {

// Anybody can start one, and each costs a request to the provider.
constexpr std::size_t most_logins_in_window = 30;
constexpr std::chrono::seconds login_window(10);
constexpr Duration longest_question = std::chrono::seconds(10);

struct ConfirmedPerson {
  Identity identity;
  Time token_expiry;
  Duration session_ttl;
  std::string issuer;
};

struct Login {
  Login(std::string own_tenant, DeviceFlow started)
      : tenant(std::move(own_tenant)),
        expires_at(started.login().expires_at),
        flow(std::move(started)) {}

  const std::string tenant;
  const Time expires_at;
  std::mutex polling;
  DeviceFlow flow;
};

const OidcSettings& provider_for(const std::vector<OidcSettings>& providers,
                                 const std::string& tenant) {
  if (providers.empty()) {
    throw Error(ErrorKind::unsupported, "nobody can sign in, because config.yaml has no `oidc`");
  }
  if (tenant.empty()) {
    return providers.front();
  }
  // A tenant's own provider comes after the common one.
  const auto found = std::find_if(providers.rbegin(), providers.rend(), [&](const auto& provider) {
    return std::ranges::count(provider.roles, tenant, &RoleMapping::tenant) > 0;
  });
  if (found == providers.rend()) {
    throw Error(ErrorKind::not_found, "nobody can sign in to the tenant " + in_backticks(tenant));
  }
  return *found;
}

// Whoever knows the id gets the token.
Placed placed_login(const std::string& login_id) {
  return {PlacedKind::login, "", sha256(login_id), std::chrono::hours(1)};
}

}  // namespace

class SignIn::Parts {
 public:
  explicit Parts(Services& all) : services(all) {}

  Fetch fetcher() const {
    return [&facilities = services.gateway.facilities()](const FetchRequest& request) {
      Allowance allowance({});
      allowance.expire_at(instant_in(longest_question));
      Leash leash(allowance);
      return fetch(request, facilities, leash);
    };
  }

  // Only for a URL from config.yaml.
  Issuer& issuer(const std::string& url) {
    const std::scoped_lock lock(mutex_);
    return issuers_.try_emplace(url, url, fetcher()).first->second;
  }

  ConfirmedPerson confirm(const WebToken& token, const OperatorSettings& settings,
                          const std::string& tenant) {
    const std::string url = text_member(token.claims, "iss");
    if (std::ranges::count(settings.oidc, url, &OidcSettings::issuer) == 0) {
      refuse_id_token("its issuer " + in_backticks(url, 200) + " is not in config.yaml");
    }
    issuer(url).require_signature(token);
    const Time expiry = require_current(token.claims, now());
    bool is_addressed = false;
    for (const OidcSettings& provider : settings.oidc) {
      if (provider.issuer != url || !is_addressed_to(token.claims, provider)) {
        continue;
      }
      is_addressed = true;
      if (std::optional<Identity> person = person_in(token.claims, provider, tenant)) {
        return {std::move(*person), expiry, provider.session_ttl, url};
      }
    }
    if (!is_addressed) {
      refuse_id_token("it is meant for another audience");
    }
    throw Error(ErrorKind::forbidden,
                "the identity provider has confirmed you, but `oidc.roles` in config.yaml gives "
                "none of your groups a role" +
                    (tenant.empty() ? "" : " in the tenant " + tenant));
  }

  void audit(Transaction& transaction, const TokenRecord& token, const std::string& issuer_url,
             const char* method) const {
    AuditDetails details = describe_token(token.holder, token);
    details["issuer"] = issuer_url;
    details["method"] = method;
    services.audit.append(transaction, token.holder.tenant, "token.signed_in", details);
  }

  // The key leaves the signature out, since others than the signer can make a second one of ECDSA.
  // It has the role in it, so that a change of config.yaml holds at once.
  TokenRecord enrol(const WebToken& token, const ConfirmedPerson& person) const {
    const std::string key = token.signed_part + " " + to_json_text(person.identity, Emit::set_only);
    if (std::optional<TokenRecord> known = services.tokens.find_id_token(key)) {
      return std::move(*known);
    }
    Transaction transaction = services.database.begin();
    if (std::optional<TokenRecord> known = services.tokens.find_id_token(key)) {
      return std::move(*known);
    }
    TokenRecord record =
        Tokens::enrol_id_token(transaction, key, person.identity, now(), person.token_expiry);
    audit(transaction, record, person.issuer, "id_token");
    transaction.commit();
    return record;
  }

  void count_start() {
    const std::scoped_lock lock(mutex_);
    const Time time = now();
    std::erase_if(starts_,
                  [&](Time start) { return std::chrono::abs(time - start) > login_window; });
    std::erase_if(logins_, [&](const auto& entry) { return entry.second->expires_at <= time; });
    if (starts_.size() >= most_logins_in_window) {
      throw Error(ErrorKind::unavailable,
                  "too many sign-ins have begun; try again in " + format_duration(login_window));
    }
    starts_.push_back(time);
  }

  void add(const std::string& login_id, std::shared_ptr<Login> login) {
    const std::scoped_lock lock(mutex_);
    logins_[login_id] = std::move(login);
  }

  std::shared_ptr<Login> require_login(const std::string& login_id) {
    const std::scoped_lock lock(mutex_);
    const auto found = logins_.find(login_id);
    if (found == logins_.end() || found->second->expires_at <= now()) {
      throw Error(ErrorKind::not_found, "this sign-in has ended; start again with `provost login`");
    }
    return found->second;
  }

  bool remove(const std::string& login_id) {
    const std::scoped_lock lock(mutex_);
    return logins_.erase(login_id) > 0;
  }

  Services& services;

 private:
  std::mutex mutex_;
  std::map<std::string, Issuer> issuers_;
  std::map<std::string, std::shared_ptr<Login>> logins_;
  std::deque<Time> starts_;
};

SignIn::SignIn(Services& services) : parts_(std::make_unique<Parts>(services)) {}

SignIn::~SignIn() = default;

std::optional<Identity> SignIn::authenticate(std::string_view id_token) {
  if (!WebToken::resembles(id_token)) {
    return std::nullopt;
  }
  const std::shared_ptr<const OperatorSettings> settings = latest_settings(parts_->services);
  if (settings->oidc.empty()) {
    return std::nullopt;
  }
  const WebToken token = WebToken::parse(id_token);
  TokenRecord record = parts_->enrol(token, parts_->confirm(token, *settings, ""));
  return record.is_good(now()) ? std::optional(std::move(record.holder)) : std::nullopt;
}

PendingLogin SignIn::start_login(const std::string& tenant) {
  const std::shared_ptr<const OperatorSettings> settings = latest_settings(parts_->services);
  const OidcSettings& provider = provider_for(settings->oidc, tenant);
  parts_->count_start();
  DeviceFlow flow(provider, *parts_->issuer(provider.issuer).publication(), parts_->fetcher());
  PendingLogin pending = flow.login();
  parts_->add(pending.login_id, std::make_shared<Login>(tenant, std::move(flow)));
  parts_->services.placements.claim(placed_login(pending.login_id));
  return pending;
}

std::optional<IssuedToken> SignIn::finish_login(const std::string& login_id) {
  require_here(parts_->services.placements.holder_of(placed_login(login_id)), "this sign-in");
  const std::shared_ptr<Login> login = parts_->require_login(login_id);
  const std::unique_lock polling(login->polling, std::try_to_lock);
  std::optional<std::string> id_token;
  try {
    id_token = polling ? login->flow.poll() : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) {
      parts_->remove(login_id);
    }
    throw;
  }
  if (!id_token || !parts_->remove(login_id)) {
    return std::nullopt;
  }
  Services& services = parts_->services;
  const ConfirmedPerson person =
      parts_->confirm(WebToken::parse(*id_token), *latest_settings(services), login->tenant);
  Transaction transaction = services.database.begin();
  const Time at = now();
  IssuedToken issued =
      Tokens::create_for_person(transaction, person.identity, at, at + person.session_ttl);
  parts_->audit(transaction, issued.record, person.issuer, "device_flow");
  transaction.commit();
  return issued;
}

}  // namespace provost
