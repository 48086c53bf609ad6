#include "execution/gateway/broker/broker.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/encoding.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/http/url.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/network_rule.h"
#include "contract/validation.h"
#include "control/identity/workload_tokens.h"
#include "control/secrets/redaction/redactor.h"
#include "control/secrets/secret_use.h"
#include "execution/gateway/broker/oauth.h"
#include "execution/gateway/broker/vault.h"

namespace provost {
namespace {

// A token is renewed this long before it expires, or after three quarters of a short life.
constexpr Duration widest_margin = std::chrono::seconds(60);

using HeldValue = std::shared_ptr<const Secret>;

bool has_expired(const SecretRecord& record) {
  return record.expires_at && *record.expires_at <= now();
}

std::shared_ptr<const OpenSecret> require_secret(const SecretStore& store, const SecretUse& use,
                                                 const std::string& name) {
  std::shared_ptr<const OpenSecret> secret = store.open(use.caller.tenant, name);
  if (!secret) {
    refuse_input("there is no secret " + in_backticks(name, 140) +
                 "; `provost secret list` shows those that there are");
  }
  if (has_expired(secret->record)) {
    refuse_input("the secret " + name + " has expired; set it again");
  }
  if (const std::optional<std::string> objection = object_to_use(secret->record, use)) {
    throw Error(ErrorKind::forbidden, *objection);
  }
  return secret;
}

// Otherwise whoever may set a secret could have any other sent to a server of their own.
void require_fit_subject(const SecretRecord& subject, const std::string& token_url) {
  if (subject.binding.oauth) {
    refuse_input("its subject " + subject.name + " is minted itself, so it holds no token");
  }
  const http::WebUrl url = http::parse_web_url(token_url);
  const Host host = Host::parse(url.address.host).value_or(Host());
  const RequestPath path(url.target.substr(0, url.target.find('?')));
  const bool is_bound = std::ranges::any_of(
      parse_network_rules(subject.binding.hosts, DefaultPorts::any), [&](const NetworkRule& rule) {
        return rule.matches(host, url.address.port) && rule.permits_method("POST") &&
               rule.permits_path(path);
      });
  if (!is_bound || (!url.is_https && !subject.binding.plain_http)) {
    refuse_input("its subject " + subject.name + " may not be sent to the token endpoint; set " +
                 subject.name + " with --host " + url.address.text() +
                 (url.is_https ? "" : " --plain-http"));
  }
}

class IssuedCredential final : public Credential {
 public:
  IssuedCredential(SecretStore& store, SecretUse use, std::shared_ptr<const OpenSecret> secret,
                   std::optional<VaultSettings> vault, Fetch fetch, std::string placeholder)
      : store_(store),
        use_(std::move(use)),
        secret_(std::move(secret)),
        vault_(std::move(vault)),
        fetch_(std::move(fetch)),
        placeholder_(std::move(placeholder)) {
    explaining_failure([&] {
      own_value_ = resolve(*secret_);
      mint();
    });
  }

  const SecretRecord& record() const override { return secret_->record; }
  const std::string& placeholder() const override { return placeholder_; }

  std::optional<Secret> value() override {
    if (!is_current()) {
      return std::nullopt;
    }
    if (!record().binding.is_minted()) {
      return *own_value_;
    }
    // Requests that come together wait for one new token.
    const std::scoped_lock lock(mutex_);
    if (now() >= renew_at_) {
      try {
        explaining_failure([&] { mint(); });
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::unavailable || now() >= expires_at_) {
          throw;
        }
        renew_at_ = now() + (expires_at_ - now()) / 2;
      }
    }
    // Minting takes time, in which the secret may have gone.
    return is_current() ? std::optional(*token_) : std::nullopt;
  }

 private:
  bool is_current() const {
    return !has_expired(secret_->record) &&
           store_.open(secret_->record.tenant, secret_->record.name) == secret_;
  }

  void explaining_failure(const auto& work) const {
    const SecretRecord& own = secret_->record;
    try {
      work();
    } catch (const Error& error) {
      throw Error(error.kind(), "cannot get the secret " + own.name + ": " +
                                    redact(store_.patterns(own.tenant), error.what()));
    }
  }

  HeldValue resolve(const OpenSecret& secret) const {
    const SecretRecord& stored = secret.record;
    if (!stored.binding.vault) {
      return std::make_shared<const Secret>(secret.value);
    }
    if (!vault_) {
      refuse_input(stored.name + " lies in Vault, but config.yaml has no `vault`");
    }
    return store_.remember(stored.tenant, stored.name,
                           read_from_vault(*vault_, *stored.binding.vault, fetch_));
  }

  OAuthInputs inputs_for(const OAuthSource& oauth) const {
    if (oauth.grant == OAuthGrant::client_credentials) {
      return {.client_secret = *own_value_};
    }
    if (oauth.subject_secret.empty()) {
      return {.subject_token = *own_value_};
    }
    const auto subject = require_secret(store_, use_, oauth.subject_secret);
    require_fit_subject(subject->record, oauth.token_url);
    if (const std::optional<std::string>& audience = subject->record.binding.workload_audience) {
      const HeldValue masked = store_.remember(use_.caller.tenant, oauth.subject_secret,
                                               mint_for_workload(*audience).token);
      return {.client_secret = *own_value_, .subject_token = *masked};
    }
    return {.client_secret = *own_value_, .subject_token = *resolve(*subject)};
  }

  MintedToken mint_for_workload(const std::string& audience) const {
    WorkloadToken token = store_.workload_tokens().mint(use_, audience, now());
    return {Secret(std::move(token.text)), token.lifetime};
  }

  void mint() {
    const SecretRecord& own = secret_->record;
    const std::optional<OAuthSource>& oauth = own.binding.oauth;
    if (!own.binding.is_minted()) {
      return;
    }
    const Time asked_at = now();
    MintedToken minted = oauth ? mint_token(*oauth, inputs_for(*oauth), fetch_)
                               : mint_for_workload(own.binding.workload_audience.value_or(""));
    // A reply to a request that is under way may still echo the token before.
    last_token_ =
        std::exchange(token_, store_.remember(own.tenant, own.name, std::move(minted.token)));
    expires_at_ = asked_at + minted.lifetime;
    renew_at_ = expires_at_ - std::min(widest_margin, minted.lifetime / 4);
  }

  SecretStore& store_;
  SecretUse use_;
  std::shared_ptr<const OpenSecret> secret_;
  std::optional<VaultSettings> vault_;
  Fetch fetch_;
  std::string placeholder_;
  HeldValue own_value_;

  std::mutex mutex_;  // guards the rest
  HeldValue token_;
  HeldValue last_token_;
  Time renew_at_;
  Time expires_at_;
};

}  // namespace

std::unique_ptr<Credential> Broker::issue(SecretStore& store, const SecretUse& use,
                                          const std::string& name,
                                          const std::optional<VaultSettings>& vault, Fetch fetch,
                                          std::string_view seed) {
  constexpr std::size_t digits = 40;
  const std::string mark = seed.empty() ? to_hex(random_bytes(digits / 2))
                                        : sha256(std::string(seed).append("\n").append(name));
  return std::make_unique<IssuedCredential>(store, use, require_secret(store, use, name), vault,
                                            std::move(fetch),
                                            "provost_" + mark.substr(mark.size() - digits));
}

}  // namespace provost
