#include "harness/sign_in/issuer.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "contract/protected_url.h"
#include "execution/gateway/broker/reply.h"

namespace provost {
namespace {

// A key that the provider has withdrawn is believed for this long at most,
constexpr std::chrono::minutes publication_lifetime(10);
// or this long while the provider cannot be asked.
constexpr std::chrono::hours publication_grace(1);
constexpr std::chrono::seconds pause_between_fetches(10);

std::string endpoint_in(const json::object& document, std::string_view name) {
  std::string url = text_member(document, name);
  if (!url.empty() && !is_protected_url(url)) {
    throw Error("its `" + std::string(name) + "` is not https");
  }
  return url;
}

}  // namespace

std::shared_ptr<const Publication> Issuer::publication() {
  const auto is_within = [](const auto& fetched, Clock::duration age) {
    return fetched && Clock::now() - fetched->fetched_at < age;
  };
  std::shared_ptr<const Publication> held = known();
  if (is_within(held, publication_lifetime)) {
    return held;
  }
  fetch_again(held.get(), next_renewal_);
  const std::scoped_lock lock(mutex_);
  if (!is_within(publication_, publication_grace)) {
    throw Error(ErrorKind::unavailable, failure_);
  }
  return publication_;
}

void Issuer::require_signature(const WebToken& token) {
  const auto verifies = [&](const WebKey& key) { return key.verifies(token); };
  const auto fits = [&](const WebKey& key) { return key.fits(token); };
  std::shared_ptr<const Publication> held = publication();
  if (std::ranges::any_of(held->keys, verifies)) {
    return;
  }
  if (token.key_id.empty() || std::ranges::none_of(held->keys, fits)) {
    fetch_again(held.get(), next_search_);
    held = known();
  }
  if (std::ranges::none_of(held->keys, fits)) {
    refuse_id_token("its issuer publishes no " + token.algorithm + " key " +
                    in_backticks(token.key_id));
  }
  if (std::ranges::none_of(held->keys, verifies)) {
    refuse_id_token("its signature is wrong");
  }
}

std::shared_ptr<const Publication> Issuer::known() const {
  const std::scoped_lock lock(mutex_);
  return publication_;
}

// Those who come together wait for one answer.
void Issuer::fetch_again(const Publication* stale, Clock::time_point& not_before) {
  const std::scoped_lock one_at_a_time(fetching_);
  if (known().get() != stale || Clock::now() < not_before) {
    return;
  }
  try {
    auto fresh = std::make_shared<const Publication>(download());
    const std::scoped_lock lock(mutex_);
    publication_ = std::move(fresh);
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    failure_ = "cannot get the keys of the identity provider " + url_ + ": " + error.what();
    log_line(failure_);
  }
  not_before = Clock::now() + pause_between_fetches;
}

Publication Issuer::download() const {
  const json::object document = get_object(url_.substr(0, url_.find_last_not_of('/') + 1) +
                                           "/.well-known/openid-configuration");
  if (const std::string named = text_member(document, "issuer"); named != url_) {
    throw Error("it calls itself " + in_backticks(named, 200) +
                ", and `issuer` in config.yaml must be exactly that");
  }
  const std::string keys_url = endpoint_in(document, "jwks_uri");
  if (keys_url.empty()) {
    throw Error("it names no `jwks_uri`");
  }
  Publication fresh{endpoint_in(document, "device_authorization_endpoint"),
                    endpoint_in(document, "token_endpoint")};
  const json::object key_set = get_object(keys_url);
  const json::value* listed = key_set.if_contains("keys");
  if (listed == nullptr || !listed->is_array()) {
    throw Error("its `jwks_uri` has no JWK Set");
  }
  for (const json::value& jwk : listed->get_array()) {
    if (auto key = jwk.is_object() ? WebKey::read(jwk.get_object()) : std::nullopt) {
      fresh.keys.push_back(std::move(*key));
    }
  }
  fresh.fetched_at = Clock::now();
  return fresh;
}

json::object Issuer::get_object(const std::string& url) const {
  const Fetched reply = fetch_({.method = "GET",
                                .url = url,
                                .fields = {{"Accept", std::string(http::json_type)}},
                                .is_operators = true});
  if (reply.status != 200) {
    throw Error(in_backticks(url, 200) + " answered " + std::to_string(reply.status));
  }
  return members_of(reply);
}

}  // namespace provost
