// Judges and records the HTTP requests of one connection, and puts credentials into them.
#pragma once

#include "execution/gateway/dialer.h"
#include "execution/gateway/guarding.h"
#include "execution/gateway/relay/relay.h"
#include "execution/gateway/warrant.h"

namespace provost {

// A denial unless `name`, from a Host header or from TLS, is the host that was connected to.
std::optional<NetworkRuling> object_to_name(std::string_view name, const Host& host,
                                            std::string_view source);

// What a guard needs to hold a request. It all outlives the guard.
struct Hold {
  const Guarding& guarding;
  Leash& leash;
  int client = -1;           // its socket
  bool is_possible = false;  // only in HTTP/1
};

class RequestGuard final : public HttpGuard {
 public:
  // With a `proxy`, requests are rewritten for it rather than for the server. The names of the
  // secrets that are sent go into `used`.
  RequestGuard(Warrant& warrant, Host host, std::uint16_t port, bool is_tls,
               std::set<std::string>& used, Hold hold, std::optional<UpstreamProxy> proxy = {});

  bool wants_body(const http::Fields& fields) override;
  std::optional<HttpRefusal> admit(HttpRequest& request) override;
  HttpRefusal answer(HttpRequest& request, const std::string& body) override;
  SharedPatterns secrets() override;
  void adapt_reply(http::Fields& fields) override;
  bool allows_other_protocols() const override;
  void note_failure(const std::string& reason) override { failure_ = reason; }
  void note_bad_request(const std::string& reason) override;

  const std::string& failure() const { return failure_; }

 private:
  NetworkRuling judge(HttpRequest& request);
  NetworkRuling judge_guarded(HttpRequest& request, NetworkRuling ruling) const;
  NetworkEvent event_for(const HttpRequest& request, NetworkRuling ruling) const;
  std::string url_of(const HttpRequest& request) const;
  bool is_client_there() const;
  std::optional<NetworkRuling> object_to_authority(std::string_view authority) const;
  void put_credentials(const Holdings& held, HttpRequest& request, NetworkEvent& event);
  void swap_placeholders(const Holdings& held, HttpRequest& request, NetworkEvent& event) const;
  void set_headers(const Holdings& held, HttpRequest& request, NetworkEvent& event) const;
  std::span<const OpenHeader> added_headers(const Holdings& held) const;
  std::string object_to_sending(const BoundCredential& bound, const HttpRequest& request) const;
  Secret value_of(const BoundCredential& bound) const;
  std::string offer(const BoundCredential& bound, HttpRequest& request) const;

  Warrant& warrant_;
  Host host_;
  std::uint16_t port_;
  bool is_tls_;
  std::set<std::string>& used_;
  Hold hold_;
  std::optional<UpstreamProxy> proxy_;
  // Of the terms that requests were sent under: a reply may come after those have changed.
  std::set<std::shared_ptr<const Confidences>> confidences_;
  SharedPatterns proxy_password_;
  std::string failure_;
};

}  // namespace provost
