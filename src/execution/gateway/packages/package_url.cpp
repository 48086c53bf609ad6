#include "execution/gateway/packages/package_url.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/policy/address_classes.h"

namespace provost {
namespace {

PackageUrl as_seen_inside(PackageUrl url) {
  if (url.host.address ? is_loopback(*url.host.address) : url.host.text == "localhost") {
    url.host = {std::string(host_alias)};
  }
  return url;
}

}  // namespace

PackageUrl::PackageUrl(std::string_view text) {
  http::WebUrl url = http::parse_web_url(text);
  std::optional<Host> named = Host::parse(url.address.host);
  if (!named) {
    refuse_input(in_backticks(url.address.host) + " is no name of a host");
  }
  is_https = url.is_https;
  host = std::move(*named);
  port = url.address.port;
  target = std::move(url.target);
}

std::string PackageUrl::authority() const {
  return host.with_port(port == (is_https ? 443 : 80) ? 0 : port);
}

std::string PackageUrl::origin() const {
  return (is_https ? "https://" : "http://") + authority();
}

std::string PackageUrl::server_inside() const {
  return as_seen_inside(*this).host.with_port(port);
}

std::string PackageUrl::origin_inside() const {
  return as_seen_inside(*this).origin();
}

std::optional<std::string> PackageUrl::plain_path() const {
  return plain_package_path(target);
}

std::optional<std::string> plain_package_path(std::string_view target) {
  const std::string decoded = percent_decoded(target.substr(0, target.find('?')));
  std::vector<std::string> segments = split(decoded, '/');
  std::erase(segments, ".");
  if (!target.starts_with('/') || decoded != printable(decoded) ||
      decoded.find_first_of("%;\\?#") != std::string::npos ||
      std::ranges::count(segments, "..") > 0) {
    return std::nullopt;
  }
  return join(segments, "/") + (decoded.ends_with('/') && !segments.empty() ? "/" : "");
}

std::string with_origin_inside(std::string text, const PackageUrl& url) {
  if (url.origin() != url.origin_inside()) {
    RE2::GlobalReplace(&text, RE2(RE2::QuoteMeta(url.origin()) + R"(\b)", RE2::Latin1),
                       url.origin_inside());
  }
  return text;
}

}  // namespace provost
