#include "harness/sign_in/device_flow.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/files.h"
#include "base/http/url.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "execution/gateway/broker/reply.h"

namespace provost {
namespace {

constexpr std::chrono::seconds usual_interval(5);
constexpr std::chrono::seconds longest_login(900);

Duration seconds_in(const json::object& members, std::string_view name,
                    std::chrono::seconds usual) {
  const json::value* stated = members.if_contains(name);
  if (stated == nullptr || !stated->is_number()) {
    return usual;
  }
  const double seconds =
      std::clamp(stated->to_number<double>(), 1.0, static_cast<double>(longest_login.count()));
  return std::chrono::seconds(static_cast<std::int64_t>(seconds));
}

// Anything but a plain word may be an echo of the client's secret.
[[noreturn]] void refuse_reply(const Fetched& reply, const std::string& code) {
  const bool is_word = !code.empty() && code.size() <= 64 &&
                       code.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  throw Error(kind_of_refusal(reply.status),
              "the identity provider answered " + std::to_string(reply.status) +
                  (is_word ? " (" + code + ")" : "") + ", without what a sign-in needs");
}

}  // namespace

DeviceFlow::DeviceFlow(OidcSettings provider, const Publication& endpoints, Fetch fetch)
    : provider_(std::move(provider)),
      token_endpoint_(endpoints.token_endpoint),
      fetch_(std::move(fetch)) {
  if (endpoints.device_endpoint.empty() || token_endpoint_.empty()) {
    throw Error(ErrorKind::unsupported,
                "the identity provider " + provider_.issuer +
                    " has no device flow; use one of its ID tokens as PROVOST_TOKEN");
  }
  const Fetched reply = post(endpoints.device_endpoint, {{"scope", join(provider_.scopes, " ")}});
  const json::object members = members_of(reply);
  device_code_ = text_member(members, "device_code");
  login_ = {to_hex(random_bytes(20)),
            text_member(members, "user_code"),
            text_member(members, "verification_uri"),
            text_member(members, "verification_uri_complete"),
            seconds_in(members, "interval", usual_interval),
            now() + seconds_in(members, "expires_in", longest_login)};
  if (reply.status != 200 || device_code_.empty() || login_.user_code.empty() ||
      login_.verification_uri.empty()) {
    refuse_reply(reply, text_member(members, "error"));
  }
}

std::optional<std::string> DeviceFlow::poll() {
  if (now() < next_poll_) {
    return std::nullopt;
  }
  next_poll_ = now() + login_.interval;
  const Fetched reply =
      post(token_endpoint_, {{"grant_type", "urn:ietf:params:oauth:grant-type:device_code"},
                             {"device_code", device_code_}});
  const json::object members = members_of(reply);
  if (std::string token = text_member(members, "id_token"); reply.status == 200 && !token.empty()) {
    return token;
  }
  const std::string code = text_member(members, "error");
  if (code == "access_denied") {
    throw Error(ErrorKind::forbidden, "the sign-in was declined at the identity provider");
  }
  if (code == "slow_down") {
    login_.interval += usual_interval;
  } else if (code != "authorization_pending") {
    refuse_reply(reply, code);
  }
  next_poll_ = now() + login_.interval;
  return std::nullopt;
}

Fetched DeviceFlow::post(const std::string& url, http::Fields form) const {
  FetchRequest request{.method = "POST",
                       .url = url,
                       .fields = {{"Content-Type", "application/x-www-form-urlencoded"},
                                  {"Accept", std::string(http::json_type)}},
                       .is_operators = true};
  form.push_back({"client_id", provider_.client_id});
  if (!provider_.client_secret_file.empty()) {
    const std::string secret(trim(read_file(provider_.client_secret_file, 64 * kibibyte)));
    request.fields.push_back(
        {"Authorization", "Basic " + to_base64(http::percent_encode(provider_.client_id) + ":" +
                                               http::percent_encode(secret))});
  }
  request.body = http::with_query("", form).substr(1);
  return fetch_(request);
}

}  // namespace provost
