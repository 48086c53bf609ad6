#include "execution/channels/browser/storage/cookie_jar.h"

#include "execution/channels/browser/browser.h"

namespace provost::browser {
namespace {

StoredCookie stored_cookie_of(const json::value& cookie) {
  const json::value& partition = member(cookie, "partitionKey");
  const std::int64_t port = integer_in(cookie, "sourcePort");
  return {.name = text_in(cookie, "name"),
          .value = text_in(cookie, "value"),
          .domain = text_in(cookie, "domain"),
          .path = text_in(cookie, "path"),
          .expires = flag_in(cookie, "session") ? std::nullopt
                                                : std::optional(number_in(cookie, "expires")),
          .http_only = flag_in(cookie, "httpOnly"),
          .secure = flag_in(cookie, "secure"),
          .same_site = text_in(cookie, "sameSite"),
          .priority = text_in(cookie, "priority"),
          .source_scheme = text_in(cookie, "sourceScheme"),
          .source_port = port > 0 ? std::optional(static_cast<std::uint16_t>(port)) : std::nullopt,
          .partition = text_in(partition, "topLevelSite"),
          .has_cross_site_ancestor = flag_in(partition, "hasCrossSiteAncestor")};
}

json::object cookie_parameter(const StoredCookie& cookie) {
  json::object parameter{{"name", cookie.name},          {"value", cookie.value},
                         {"domain", cookie.domain},      {"path", cookie.path},
                         {"httpOnly", cookie.http_only}, {"secure", cookie.secure}};
  for (const auto& [key, word] :
       {std::pair{"sameSite", &cookie.same_site}, std::pair{"priority", &cookie.priority},
        std::pair{"sourceScheme", &cookie.source_scheme}}) {
    if (!word->empty()) {
      parameter[key] = *word;
    }
  }
  if (cookie.expires) {
    parameter["expires"] = *cookie.expires;
  }
  if (cookie.source_port) {
    parameter["sourcePort"] = *cookie.source_port;
  }
  if (!cookie.partition.empty()) {
    parameter["partitionKey"] = {{"topLevelSite", cookie.partition},
                                 {"hasCrossSiteAncestor", cookie.has_cross_site_ancestor}};
  }
  return parameter;
}

bool try_to_set(Browser& browser, json::array cookies) {
  const PendingReply reply =
      browser.cdp().ask("Storage.setCookies",
                        {{"browserContextId", browser.context()}, {"cookies", std::move(cookies)}});
  browser.cdp().wait(Instant::max(), [&] { return reply->has_value(); });
  return !(*reply)->failed();
}

}  // namespace

std::vector<StoredCookie> read_cookie_jar(Browser& browser) {
  std::vector<StoredCookie> cookies;
  for (const json::value& cookie : browser.cookies()) {
    // The partition of such a one ends with its frame.
    if (!flag_in(cookie, "partitionKeyOpaque")) {
      cookies.push_back(stored_cookie_of(cookie));
    }
  }
  return cookies;
}

std::size_t fill_cookie_jar(Browser& browser, const std::vector<StoredCookie>& cookies) {
  json::array all;
  for (const StoredCookie& cookie : cookies) {
    all.emplace_back(cookie_parameter(cookie));
  }
  if (all.empty() || try_to_set(browser, all)) {
    return 0;
  }
  // One that it refuses fails them all. It takes a secure one from http://localhost only from a
  // page, and so without its source.
  std::size_t refused = 0;
  for (json::value& cookie : all) {
    cookie.get_object().erase("sourceScheme");
    json::array alone;
    alone.push_back(std::move(cookie));
    refused += try_to_set(browser, std::move(alone)) ? 0 : 1;
  }
  return refused;
}

}  // namespace provost::browser
