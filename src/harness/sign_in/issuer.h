// What an OpenID Connect provider publishes: its endpoints and its keys. They are fetched when
// first needed, and kept. Safe to use from many threads.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "execution/gateway/broker/fetch.h"
#include "harness/sign_in/web_token.h"

namespace provost {

struct Publication {
  std::string device_endpoint;  // empty: it has no device flow
  std::string token_endpoint;
  std::vector<WebKey> keys;
  std::chrono::steady_clock::time_point fetched_at;
};

class Issuer {
 public:
  Issuer(std::string url, Fetch fetch) : url_(std::move(url)), fetch_(std::move(fetch)) {}

  // Throws `unavailable` if it cannot be had, as does the next.
  std::shared_ptr<const Publication> publication();

  // Throws `unauthenticated` unless one of its keys signed the token. For a key that is not known,
  // it asks the provider again, though not often, since anybody can make up such a token.
  void require_signature(const WebToken& token);

 private:
  using Clock = std::chrono::steady_clock;

  std::shared_ptr<const Publication> known() const;
  void fetch_again(const Publication* stale, Clock::time_point& not_before);
  Publication download() const;
  json::object get_object(const std::string& url) const;

  const std::string url_;
  const Fetch fetch_;

  std::mutex fetching_;  // guards these two, and is taken before `mutex_`
  Clock::time_point next_renewal_;
  Clock::time_point next_search_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Publication> publication_;
  std::string failure_;
};

}  // namespace provost
