#include "execution/channels/browser/cdp_endpoint/cookie_shield.h"

#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "contract/screen_protocol.h"

namespace provost::browser {
namespace {

constexpr std::size_t shortest_value_kept_from_clients = 16;

std::string identity_of_cookie(const json::value& cookie) {
  json::array parts;
  for (const char* key : {"name", "value", "domain", "path", "partitionKey"}) {
    parts.push_back(member(cookie, key));
  }
  return json::serialize(parts);
}

json::object as_http_only(const json::value& cookie) {
  json::object closed;
  for (const char* key : {"name", "value", "domain", "path", "secure", "sameSite", "priority",
                          "sourceScheme", "sourcePort", "partitionKey"}) {
    if (!member(cookie, key).is_null()) {
      closed[key] = member(cookie, key);
    }
  }
  // Chromium takes a secure one from http://localhost only without its source.
  if (flag_in(cookie, "secure") && text_in(cookie, "sourceScheme") == "NonSecure") {
    closed.erase("sourceScheme");
  }
  if (!flag_in(cookie, "session")) {
    closed["expires"] = member(cookie, "expires");
  }
  closed["httpOnly"] = true;
  return closed;
}

// A client must still see the address that a cookie only remembers.
bool is_worth_masking(std::string_view value) {
  return value.size() >= shortest_value_kept_from_clients && !value.starts_with('/') &&
         value.find("://") == std::string_view::npos;
}

}  // namespace

CookieShield::CookieShield(Cdp& cdp, std::string context)
    : cdp_(cdp),
      context_(std::move(context)),
      subscription_(cdp.listen([this](const CdpEvent& event) { note(event); })) {}

void CookieShield::cover(const std::string& session) {
  // The end of a session that has set this unsets it for the whole page.
  cdp_.send("Emulation.setDocumentCookieDisabled", {{"disabled", true}}, session);
  cover_scripts(session);
}

void CookieShield::cover_scripts(const std::string& session) {
  cdp_.send("Page.enable", {}, session);
  cdp_.send("Page.addScriptToEvaluateOnNewDocument",
            {{"source", cookie_shield_script()}, {"runImmediately", true}}, session);
}

void CookieShield::close_cookies() {
  const auto is_idle = [this] { return !is_reading_ && unanswered_ == 0; };
  cdp_.wait(Instant::max(), is_idle);
  failure_.clear();
  sweep();
  cdp_.wait(Instant::max(), is_idle);
  if (!failure_.empty()) {
    throw Error("a cookie cannot be kept from scripts: " + failure_ + "; see `clear_cookies`");
  }
}

void CookieShield::restore_flags(json::array& cookies) const {
  for (json::value& cookie : cookies) {
    if (was_open(cookie)) {
      cookie.as_object()["httpOnly"] = false;
    }
  }
}

bool CookieShield::was_open(const json::value& cookie) const {
  const auto arrival = arrivals_.find({text_in(cookie, "name"), text_in(cookie, "value")});
  return arrival == arrivals_.end() ? closed_.contains(identity_of_cookie(cookie))
                                    : arrival->second;
}

void CookieShield::note_line(std::string_view line) {
  const std::size_t end = std::min(line.find(';'), line.size());
  const std::string_view pair = line.substr(0, end);
  const std::size_t sign = pair.find('=');
  const std::string name(sign == std::string_view::npos ? "" : trim(pair.substr(0, sign)));
  const std::string value(trim(sign == std::string_view::npos ? pair : pair.substr(sign + 1)));
  set_while_reading_.insert(name);
  const bool is_marked = line.substr(end).starts_with("; " + std::string(closing_attribute));
  if (is_marked || lower_case(line.substr(end)).find("httponly") != std::string::npos) {
    arrivals_[{name, value}] = is_marked;
  }
}

void CookieShield::note(const CdpEvent& event) {
  const bool is_handshake = event.method == "Network.webSocketHandshakeResponseReceived";
  if (!is_handshake && event.method != "Network.responseReceivedExtraInfo") {
    return;
  }
  const json::object* headers =
      member(is_handshake ? member(event.params, "response") : event.params, "headers").if_object();
  if (headers == nullptr) {
    return;
  }
  for (const json::key_value_pair& header : *headers) {
    if (lower_case(header.key()) != "set-cookie" || !header.value().is_string()) {
      continue;
    }
    for (const std::string& line : split(header.value().get_string(), '\n')) {
      note_line(line);
    }
    if (!is_reading_) {
      sweep();
    }
  }
}

void CookieShield::sweep() {
  is_reading_ = true;
  set_while_reading_.clear();
  cdp_.send("Storage.getCookies", {{"browserContextId", context_}}, {},
            [this](const CdpReply& reply) {
              is_reading_ = false;
              if (reply.failed()) {
                failure_ = reply.complaint();
                return;
              }
              close_among(list_in(reply.result, "cookies"));
              if (!set_while_reading_.empty()) {
                sweep();
              }
            });
}

void CookieShield::close_among(const json::array& cookies) {
  std::set<std::string> closed;
  std::set<std::string> values;
  for (const json::value& cookie : cookies) {
    if (const std::string value = text_in(cookie, "value"); is_worth_masking(value)) {
      values.insert(value);
    }
    const bool is_open = !flag_in(cookie, "httpOnly");
    if (is_open || was_open(cookie)) {
      closed.insert(identity_of_cookie(cookie));
    }
    // What was read of such a one may be out of date, and must not be written back.
    if (is_open && !set_while_reading_.contains(text_in(cookie, "name"))) {
      json::object params{{"browserContextId", context_}};
      params["cookies"].emplace_array().emplace_back(as_http_only(cookie));
      ++unanswered_;
      cdp_.send("Storage.setCookies", std::move(params), {}, [this](const CdpReply& reply) {
        --unanswered_;
        failure_ = reply.failed() ? reply.complaint() : failure_;
      });
    }
  }
  closed_ = std::move(closed);
  std::erase_if(arrivals_, [&](const auto& arrival) {
    return !set_while_reading_.contains(arrival.first.first);
  });
  masks_.set_cookies(std::move(values));
}

}  // namespace provost::browser
