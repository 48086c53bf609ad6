#include "execution/gateway/broker/oauth.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/http/url.h"
#include "base/numbers.h"
#include "contract/validation.h"
#include "execution/gateway/broker/reply.h"

namespace provost {
namespace {

constexpr std::string_view exchange_grant = "urn:ietf:params:oauth:grant-type:token-exchange";
constexpr std::string_view access_token_type = "urn:ietf:params:oauth:token-type:access_token";
constexpr Duration unstated_lifetime = std::chrono::minutes(5);
constexpr double most_seconds = 365.0 * 24 * 3600;

// RFC 6749, appendix B.
std::string form_encode(std::string_view bytes) {
  std::string encoded;
  for (const char byte : bytes) {
    encoded += byte == ' ' ? "+" : http::percent_encode(std::string_view(&byte, 1));
  }
  return encoded;
}

FetchRequest request_for(const OAuthSource& source, const OAuthInputs& inputs) {
  FetchRequest request{.method = "POST",
                       .url = source.token_url,
                       .fields = {{"Content-Type", "application/x-www-form-urlencoded"},
                                  {"Accept", std::string(http::json_type)}}};
  const auto add = [&](const std::string& key, std::string_view value) {
    if (!value.empty()) {
      request.body += (request.body.empty() ? "" : "&") + key + "=" + form_encode(value);
    }
  };
  const bool is_exchange = source.grant == OAuthGrant::token_exchange;
  add("grant_type", is_exchange ? exchange_grant : "client_credentials");
  if (inputs.subject_token) {
    const std::string_view type = source.subject_token_type;
    add("subject_token", inputs.subject_token->reveal());
    add("subject_token_type", type.empty() ? access_token_type : type);
  }
  add("scope", source.scope);
  add("audience", source.audience);
  if (inputs.client_secret) {
    const std::string pair =
        form_encode(source.client_id) + ":" + form_encode(inputs.client_secret->reveal());
    request.fields.push_back({"Authorization", "Basic " + to_base64(pair)});
  } else {
    add("client_id", source.client_id);
  }
  return request;
}

std::string_view text_at(const json::object& members, std::string_view key) {
  const json::value* member = members.if_contains(key);
  return member != nullptr && member->is_string() ? std::string_view(member->get_string()) : "";
}

// Every registered code is such a word. Anything else may be an echo of the request, in a spelling
// that the redactor does not know.
std::string error_code_of(const json::object& members) {
  const std::string_view code = text_at(members, "error");
  const bool is_word = !code.empty() && code.size() <= 64 &&
                       code.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  return is_word ? " (" + std::string(code) + ")" : "";
}

Duration lifetime_of(const json::object& members) {
  const json::value* stated = members.if_contains("expires_in");
  if (stated == nullptr || stated->is_null()) {
    return unstated_lifetime;
  }
  // Some servers send the number as text.
  const std::optional<double> seconds = stated->is_number()
                                            ? stated->to_number<double>()
                                            : parse_number<double>(text_at(members, "expires_in"));
  if (seconds && *seconds >= 0) {
    return Duration(static_cast<Duration::rep>(std::min(*seconds, most_seconds) * 1000));
  }
  refuse_input("the token endpoint's `expires_in` is no number of seconds");
}

}  // namespace

MintedToken mint_token(const OAuthSource& source, const OAuthInputs& inputs, const Fetch& fetch) {
  const Fetched reply = fetch(request_for(source, inputs));
  const json::object members = members_of(reply);
  const std::string answered =
      "the token endpoint answered " + std::to_string(reply.status) + error_code_of(members);
  if (reply.status / 100 != 2) {
    throw Error(kind_of_refusal(reply.status),
                answered + (reply.status / 100 == 3 ? "; no redirect is followed" : ""));
  }
  const std::string_view token = text_at(members, "access_token");
  if (token.size() < shortest_secret || token.size() > longest_secret || !is_visible_ascii(token)) {
    refuse_input(answered + " without a usable `access_token`");
  }
  return {Secret(std::string(token)), lifetime_of(members)};
}

}  // namespace provost
