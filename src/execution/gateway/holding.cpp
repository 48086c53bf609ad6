#include "execution/gateway/holding.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"

namespace provost {
namespace {

bool is_reading_method(const std::string& method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

std::string shown_header(const http::Field& field) {
  const std::string name = lower_case(field.name);
  const bool is_credential =
      name == "cookie" ||
      std::ranges::any_of(usual_credential_headers, [&](std::string_view usual) {
        return http::equal_ignoring_case(usual, name);
      });
  return field.name + ": " + (is_credential ? sha256(field.value) : field.value);
}

Capabilities guarded_capabilities(const PolicyEdition& edition, const std::string& tenant) {
  Capabilities guarded;
  for (const GuardedHost& host : edition.guarded_hosts(tenant)) {
    guarded[host.capability] = edition.rules.capabilities.find(tenant, host.capability);
  }
  return guarded;
}

}  // namespace

bool is_to_be_held(const Guarding& guarding, const PolicyEdition& edition,
                   const std::string& tenant, const SeenRequest& request) {
  return (guarding.is_strict && !std::ranges::all_of(request.methods, is_reading_method)) ||
         match_request(guarded_capabilities(edition, tenant), request).has_value();
}

CallAction action_for(const HttpRequest& request, SeenRequest seen, std::string url,
                      const PolicyEdition& edition, const SecretUse& use) {
  CaughtRequest caught{
      .method = request.method, .url = std::move(url), .sent_by = use.operation_id};
  for (const http::Field& field : request.fields) {
    caught.headers.push_back(shown_header(field));
    seen.header_names.push_back(lower_case(field.name));
    if (seen.header_names.back() == "content-type") {
      seen.content_type += field.value;
    }
  }
  CallAction action;
  if (const auto match = match_request(guarded_capabilities(edition, use.caller.tenant), seen)) {
    action.capability = match->capability->name;
    action.arguments = match->arguments.value_or(JsonText());
    caught.own_id = match->own_id;
    caught.routes = match->routes;
    caught.is_exact = match->arguments.has_value();
  }
  caught.body = std::move(seen.body);
  action.request = std::move(caught);
  return action;
}

}  // namespace provost
