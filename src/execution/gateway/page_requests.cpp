#include "execution/gateway/page_requests.h"

#include <algorithm>

#include "base/http/url.h"
#include "base/json.h"
#include "base/text.h"
#include "contract/path_pattern.h"
#include "execution/gateway/body_fields.h"

namespace provost {
namespace {

constexpr auto headers_of_pages =
    names("cookie", "origin", "referer", "cache-control", "pragma", "priority", "dnt",
          "upgrade-insecure-requests", "x-requested-with", "baggage", "sentry-trace");

// In lower case, and without dashes and underscores unless they lead.
constexpr auto forgery_tokens =
    names("csrf", "_csrf", "xsrf", "_xsrf", "csrftoken", "_csrftoken", "xsrftoken", "xcsrftoken",
          "xxsrftoken", "csrfmiddlewaretoken", "authenticitytoken", "_token", "_wpnonce",
          "xwpnonce", "requestverificationtoken", "__requestverificationtoken");

// A shorter one is more likely a setting, and masking it would hide ordinary words.
constexpr std::size_t shortest_masked_cookie = 12;

// Some servers start another member at `;`, and some end a query at `#`.
std::string without_forgery_members(std::string_view text) {
  std::vector<std::string> members = split(text, '&');
  std::erase_if(members, [](const std::string& member) {
    return member.find_first_of(";#") == std::string::npos &&
           names_forgery_token(percent_decoded(member.substr(0, member.find('='))));
  });
  return join(members, "&");
}

std::string without_forgery_keys(const std::string& body) {
  try {
    json::value value = parse_json(body, "the body");
    if (const json::object* sent = value.if_object()) {
      json::object kept;
      for (const auto& [key, member] : *sent) {
        if (!member.is_string() || !names_forgery_token(key)) {
          kept[key] = member;
        }
      }
      return kept.size() == sent->size() ? body : exact_json(kept);
    }
    return body;
  } catch (const Error&) {
    return body;
  }
}

void simplify_body(SeenRequest& request, BodyFormat format) {
  if (format.encoding == BodyEncoding::multipart) {
    std::string form;
    if (for_each_body_field(format, request.body, [&](const BodyField& field) {
          form += "&" + http::percent_encode(field.name) + "=" + http::percent_encode(field.value);
        })) {
      request.body = std::move(form);
      request.content_type = "application/x-www-form-urlencoded";
      format.encoding = BodyEncoding::form;
    }
  }
  if (format.encoding == BodyEncoding::form) {
    request.body = without_forgery_members(request.body);
  } else if (format.encoding == BodyEncoding::json) {
    request.body = without_forgery_keys(request.body);
  }
}

bool declares_forgery_token(const HttpCall& call) {
  const std::size_t mark = call.url.find('?');
  const std::string query = mark == std::string::npos ? "" : call.url.substr(mark + 1);
  return without_forgery_members(query) != query ||
         (!call.json.empty() && without_forgery_keys(call.json.text) != call.json.text) ||
         std::ranges::any_of(call.form,
                             [](const auto& member) { return names_forgery_token(member.first); });
}

// Whether its arguments would then tell of less than is sent. A plain `body` has no fields.
bool reads_what_was_left_out(const RequestMatch& match, bool has_other_body) {
  return std::ranges::any_of(match.capability->routes, [&](const CapabilityRoute& route) {
    const auto* call = std::get_if<HttpCall>(&route.request);
    return call != nullptr && std::ranges::count(match.routes, route.name) > 0 &&
           ((call->body && has_other_body) || declares_forgery_token(*call));
  });
}

// A page chooses its cookies. So a mask ends at each separator, and cannot swallow several fields.
void add_cookie_value(std::string pair, std::vector<NamedValue>& values) {
  pair.erase(0, pair.find('=') + 1);
  for (std::string spelled : {pair, percent_decoded(pair)}) {
    std::ranges::replace_if(
        spelled, [](char letter) { return letter == '"' || letter == ',' || letter == '\n'; }, '&');
    for (const std::string& piece : split(spelled, '&')) {
      if (trim(piece).size() >= shortest_masked_cookie) {
        values.push_back({"cookie", std::string(trim(piece))});
      }
    }
  }
}

}  // namespace

bool names_forgery_token(std::string_view name) {
  std::string plain = lower_case(name);
  const std::string lead = plain.substr(0, plain.find_first_not_of('_'));
  std::erase_if(plain, [](char letter) { return letter == '-' || letter == '_'; });
  return std::ranges::count(forgery_tokens, lead + plain) > 0;
}

std::optional<RequestMatch> match_without_page_habits(const Capabilities& capabilities,
                                                      SeenRequest request,
                                                      const http::Fields& fields) {
  std::erase_if(request.header_names, [](const std::string& name) {
    return name.starts_with("sec-") || std::ranges::count(headers_of_pages, name) > 0 ||
           names_forgery_token(name);
  });
  std::optional<RequestMatch> match = match_request(capabilities, request);
  if (match && match->arguments) {
    return match;
  }
  if (const std::size_t mark = request.target.find('?'); mark != std::string::npos) {
    request.target = request.target.substr(0, mark + 1) +
                     without_forgery_members(request.target.substr(mark + 1));
  }
  const std::string sent_body = request.body;
  if (std::optional<BodyFormat> format = body_format_of(fields)) {
    simplify_body(request, std::move(*format));
  }
  match = match_request(capabilities, request);
  if (match && match->arguments && !reads_what_was_left_out(*match, request.body != sent_body)) {
    return match;
  }
  return std::nullopt;
}

SharedPatterns cookie_patterns(const http::Fields& fields) {
  std::vector<NamedValue> values;
  for (const http::Field& field : fields) {
    if (http::equal_ignoring_case(field.name, "Set-Cookie")) {
      add_cookie_value(field.value.substr(0, field.value.find(';')), values);
    } else if (http::equal_ignoring_case(field.name, "Cookie")) {
      for (std::string& pair : split(field.value, ';')) {
        add_cookie_value(std::move(pair), values);
      }
    }
  }
  return values.empty() ? nullptr : std::make_shared<const SecretPatterns>(values);
}

}  // namespace provost
