#include "execution/gateway/holding.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/gateway/body_fields.h"
#include "execution/gateway/page_requests.h"

namespace provost {
namespace {

bool is_reading_method(const std::string& method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

std::string shown_header(const http::Field& field) {
  const std::string name = lower_case(field.name);
  const bool is_credential =
      name == "cookie" || names_forgery_token(name) ||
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

// A form can only be posted, so frameworks let a field stand for another method.
void add_methods_of_body(SeenRequest& seen, const http::Fields& fields) {
  const auto add = [&](const BodyField& field) {
    constexpr auto methods = names("DELETE", "PUT", "PATCH", "POST", "GET");
    for (const std::string_view method : methods) {
      if (field.name == "_method" && http::equal_ignoring_case(field.value, method) &&
          std::ranges::count(seen.methods, method) == 0) {
        seen.methods.emplace_back(method);
      }
    }
  };
  if (const std::optional<BodyFormat> format = body_format_of(fields)) {
    for_each_body_field(*format, seen.body, add);
  }
}

std::optional<RequestMatch> best_match(const Capabilities& guarded, SeenRequest seen,
                                       const http::Fields& fields, bool is_from_page) {
  std::optional<RequestMatch> match = match_request(guarded, seen);
  if (match && !match->arguments && is_from_page) {
    match = match_without_page_habits(guarded, seen, fields);
  }
  if (match && match->arguments) {
    return match;
  }
  add_methods_of_body(seen, fields);
  return match_request(guarded, seen);
}

// Pages copy cookies into forms and headers. The path stays, since rules are matched against it.
void mask_cookies(CaughtRequest& caught, const SharedPatterns& cookies) {
  const std::size_t query = std::min(caught.url.find('?'), caught.url.size());
  caught.url = caught.url.substr(0, query) + redact(cookies, caught.url.substr(query));
  caught.body = redact(cookies, caught.body);
  for (std::string& header : caught.headers) {
    const std::size_t value = header.find(':');
    header = header.substr(0, value) + redact(cookies, header.substr(value));
  }
}

}  // namespace

bool is_to_be_held(const Guarding& guarding, const PolicyEdition& edition,
                   const std::string& tenant, const SeenRequest& request) {
  if (guarding.is_strict && !std::ranges::all_of(request.methods, is_reading_method)) {
    return true;
  }
  SeenRequest possible = request;
  // Its body, which has not been read yet, may name another method.
  if (guarding.is_own && request.methods.front() == "POST") {
    possible.methods.insert(possible.methods.end(), {"DELETE", "PUT", "PATCH"});
  }
  return match_request(guarded_capabilities(edition, tenant), possible).has_value();
}

CallAction action_for(const HttpRequest& request, SeenRequest seen, std::string url,
                      const PolicyEdition& edition, const SessionTerms& terms) {
  const SecretUse& use = terms.use;
  const bool is_from_page = terms.kind != EnvironmentKind::code;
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
  if (const auto match = best_match(guarded_capabilities(edition, use.caller.tenant), seen,
                                    request.fields, is_from_page)) {
    action.capability = match->capability->name;
    action.arguments = match->arguments.value_or(JsonText());
    caught.own_id = match->own_id;
    caught.routes = match->routes;
    caught.is_exact = match->arguments.has_value();
  }
  caught.body = std::move(seen.body);
  if (is_from_page) {
    mask_cookies(caught, cookie_patterns(request.fields));
  }
  action.request = std::move(caught);
  return action;
}

}  // namespace provost
