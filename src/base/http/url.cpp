#include "base/http/url.h"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url_view.hpp>

#include "base/numbers.h"
#include "base/text.h"

namespace provost::http {
namespace {

namespace urls = boost::urls;

[[noreturn]] void refuse(std::string_view text, std::string_view complaint) {
  throw Error(ErrorKind::invalid, in_backticks(text, 200) + " " + std::string(complaint));
}

HostPort address_of(const urls::authority_view& authority, std::string_view text,
                    std::uint16_t usual_port = 80) {
  HostPort address{.host = authority.host_address(), .port = usual_port};
  if (address.host.empty() || authority.has_userinfo()) {
    refuse(text, "must have a host, and no user name");
  }
  if (authority.has_port()) {
    const auto port = parse_number<std::uint16_t>(authority.port());
    if (!port) {
      refuse(text, "needs a port from 0 to 65535");
    }
    address.port = *port;
  }
  return address;
}

}  // namespace

Target parse_target(std::string_view target) {
  const auto url =
      target.starts_with('/') ? urls::parse_origin_form(target) : urls::parse_absolute_uri(target);
  if (!url) {
    refuse(target, "is not a valid request target; percent-encode special characters");
  }
  Target parsed;
  for (std::string segment : url->segments()) {
    parsed.segments.push_back(std::move(segment));
  }
  for (urls::param parameter : url->params()) {
    if (!parameter.key.empty() || parameter.has_value) {
      parsed.query.push_back({std::move(parameter.key), std::move(parameter.value)});
    }
  }
  return parsed;
}

std::string HostPort::text() const {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return (is_ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

HostPort parse_host_port(std::string_view text) {
  const auto authority = urls::parse_authority(text);
  if (!authority || !authority->has_port()) {
    refuse(text, "is not HOST:PORT, as in 127.0.0.1:7420");
  }
  return address_of(*authority, text);
}

ServerUrl parse_server_url(std::string_view text) {
  const auto url = urls::parse_uri(text);
  const bool is_https = url && url->scheme_id() == urls::scheme::https;
  if (!url || (!is_https && url->scheme_id() != urls::scheme::http) || url->has_query() ||
      url->has_fragment()) {
    refuse(text, "is not a URL like https://provost.test:7420 or http://127.0.0.1:7420");
  }
  std::string prefix(url->encoded_path());
  while (prefix.ends_with('/')) {
    prefix.pop_back();
  }
  return {address_of(url->authority(), text, is_https ? 443 : 80), std::move(prefix), is_https};
}

WebUrl parse_web_url(std::string_view text) {
  const auto url = urls::parse_uri(text);
  const bool is_https = url && url->scheme_id() == urls::scheme::https;
  if (!url || (!is_https && url->scheme_id() != urls::scheme::http) || url->has_fragment() ||
      url->host_address().empty() ||
      (url->has_port() && parse_number<std::uint16_t>(url->port()).value_or(0) == 0)) {
    throw Error(ErrorKind::invalid, "expected a URL such as https://HOST[:PORT][/PATH]");
  }
  const std::uint16_t usual_port = is_https ? 443 : 80;
  const std::string target(url->encoded_target());
  return {is_https,
          {url->host_address(), url->has_port() ? url->port_number() : usual_port},
          url->userinfo(),
          target.starts_with('/') ? target : "/" + target};
}

std::string percent_encode(std::string_view bytes) {
  return urls::encode(bytes, urls::unreserved_chars);
}

std::string with_query(std::string path, const Fields& query) {
  char separator = '?';
  for (const Field& member : query) {
    path += std::exchange(separator, '&');
    path += percent_encode(member.name) + "=" + percent_encode(member.value);
  }
  return path;
}

}  // namespace provost::http
