#include "harness/sign_in/claims.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "harness/sign_in/web_token.h"

namespace provost {
namespace {

// A token is used at once, and its issuer's clock may be ahead.
constexpr std::chrono::seconds clock_tolerance(60);
constexpr double latest_second = 1e11;

// One string, or a list of them.
std::vector<std::string> texts_claim(const json::object& claims, const std::string& name) {
  const json::value* claim = claims.if_contains(name);
  if (claim == nullptr || claim->is_null()) {
    return {};
  }
  if (claim->is_string()) {
    return {std::string(claim->get_string())};
  }
  const auto is_text = [](const json::value& item) { return item.is_string(); };
  if (!claim->is_array() || !std::ranges::all_of(claim->get_array(), is_text)) {
    refuse_id_token("its " + in_backticks(name) + " is neither text nor a list of texts");
  }
  std::vector<std::string> texts;
  for (const json::value& item : claim->get_array()) {
    texts.emplace_back(item.get_string());
  }
  return texts;
}

std::optional<Time> time_claim(const json::object& claims, const std::string& name) {
  const json::value* claim = claims.if_contains(name);
  if (claim == nullptr) {
    return std::nullopt;
  }
  if (!claim->is_number()) {
    refuse_id_token("its `" + name + "` is no number");
  }
  const double seconds = std::clamp(claim->to_number<double>(), 0.0, latest_second);
  return Time(std::chrono::seconds(static_cast<std::int64_t>(seconds)));
}

// At many providers, anybody can claim any address until it is verified.
void require_verified_address(const json::object& claims) {
  const json::value* verified = claims.if_contains("email_verified");
  if (verified == nullptr || (*verified != json::value(true) && *verified != json::value("true"))) {
    refuse_id_token("the user is taken from `email`, but `email_verified` is not true");
  }
}

}  // namespace

bool is_addressed_to(const json::object& claims, const OidcSettings& provider) {
  const auto is_ours = [&](const std::string& name) {
    return std::ranges::count(provider.audiences, name) > 0;
  };
  return std::ranges::any_of(texts_claim(claims, "aud"), is_ours) &&
         std::ranges::all_of(texts_claim(claims, "azp"), is_ours);
}

Time require_current(const json::object& claims, Time at) {
  const std::optional<Time> expiry = time_claim(claims, "exp");
  if (!expiry) {
    refuse_id_token("it has no `exp`");
  }
  if (*expiry <= at) {
    refuse_id_token("it has expired");
  }
  for (const char* name : {"nbf", "iat"}) {
    if (time_claim(claims, name).value_or(at) > at + clock_tolerance) {
      refuse_id_token("it is not valid yet");
    }
  }
  return *expiry;
}

std::optional<Identity> person_in(const json::object& claims, const OidcSettings& provider,
                                  const std::string& tenant) {
  Identity person{.user = text_member(claims, provider.user_claim),
                  .groups = texts_claim(claims, provider.groups_claim)};
  if (person.user.empty()) {
    refuse_id_token("it has no claim " + in_backticks(provider.user_claim) + " to name the user");
  }
  if (provider.user_claim == "email") {
    require_verified_address(claims);
  }
  try {
    validate_user(person.user);
    validate_groups(person.groups);
  } catch (const Error& error) {
    refuse_id_token(error.what());
  }
  for (const RoleMapping& mapping : provider.roles) {
    if ((tenant.empty() || mapping.tenant == tenant) &&
        (mapping.group.empty() || std::ranges::count(person.groups, mapping.group) > 0)) {
      person.tenant = mapping.tenant;
      person.role = mapping.role;
      return person;
    }
  }
  return std::nullopt;
}

}  // namespace provost
