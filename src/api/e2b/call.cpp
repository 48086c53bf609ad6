#include "api/e2b/call.h"

#include <algorithm>

#include "api/e2b/previews/port_address.h"
#include "api/rest/authentication.h"
#include "base/encoding.h"
#include "contract/validation.h"
#include "harness/administration.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/sandboxes.h"

namespace provost::e2b {

Caller by_api_key(const Arrival& arrival) {
  const std::optional<std::string> key = arrival.head.field("X-API-KEY");
  http::Request request;
  if (const auto credentials = key ? "Bearer " + *key : arrival.head.field("Authorization")) {
    request.head.fields.push_back({"Authorization", *credentials});
  } else {
    throw Error(ErrorKind::unauthenticated,
                "this needs `X-API-KEY`; set E2B_API_KEY to a token from `provost token create`");
  }
  return {rest::authenticate(request, [&](std::string_view token) {
    return arrival.backend.parts.administration.authenticate(token);
  })};
}

Caller by_access_token(const Arrival& arrival) {
  std::string sandbox_id = sandbox_id_of(arrival.head);
  const std::string pass = arrival.head.field("X-Access-Token").value_or("");
  // Older Python clients name no sandbox after a `connect`.
  if (sandbox_id.empty()) {
    sandbox_id = arrival.backend.sandboxes.book().opened_by(pass);
  }
  return {arrival.backend.parts.passes.redeem(pass, pass_object(sandbox_id)), sandbox_id};
}

std::string Call::origin() const {
  const bool is_https = backend.has_tls || head().field("X-Forwarded-Proto") == "https";
  return (is_https ? "https://" : "http://") + head().field("Host").value_or("");
}

void Call::reply(const json::value& value, int status, http::Fields fields) const {
  exchange.reply(status, http::json_type, json::serialize(value), std::move(fields));
}

void Call::reply_without_content() const {
  exchange.reply(204, http::json_type, "");
}

void Call::reply_with_page(std::vector<Listed> items, bool is_descending) const {
  constexpr std::uint64_t longest_page = 100;
  const std::uint64_t limit = query.number("limit").value_or(longest_page);
  const std::optional<std::string> after = from_base64url(query.text("nextToken").value_or(""));
  if (limit == 0 || !after) {
    refuse_input(after ? "`limit` must be at least 1" : "`nextToken` is none that was given out");
  }
  const auto precedes = [&](const std::string& left, const std::string& right) {
    return is_descending ? right < left : left < right;
  };
  std::erase_if(items,
                [&](const Listed& item) { return !after->empty() && !precedes(*after, item.key); });
  std::ranges::sort(items, precedes, &Listed::key);
  http::Fields fields;
  if (const std::size_t size = std::min(limit, longest_page); items.size() > size) {
    items.resize(size);
    fields.push_back({"X-Next-Token", to_base64url(items.back().key)});
  }
  json::array page;
  for (Listed& item : items) {
    page.push_back(std::move(item.value));
  }
  reply(page, 200, std::move(fields));
}

}  // namespace provost::e2b
