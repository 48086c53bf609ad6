#include "api/e2b/previews/port_address.h"

#include "base/ip_address.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost::e2b {
namespace {

bool is_made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

bool is_sandbox_id(std::string_view text) {
  return text.size() == 25 && text.starts_with('i') &&
         is_made_of(text.substr(1), "0123456789abcdef");
}

}  // namespace

std::optional<PortAddress> address_in_host(const http::Head& head) {
  const std::string host = lower_case(head.field("Host").value_or(""));
  const std::string label = host.substr(0, host.find_first_of(".:"));
  const std::size_t dash = label.find('-');
  if (dash == std::string::npos || !is_sandbox_id(label.substr(dash + 1))) {
    return std::nullopt;
  }
  return PortAddress{label.substr(dash + 1),
                     parse_number<std::uint16_t>(label.substr(0, dash)).value_or(0)};
}

std::optional<PortAddress> address_in_headers(const http::Head& head) {
  const std::optional<std::string> sandbox_id = head.field("E2b-Sandbox-Id");
  const std::optional<std::string> port = head.field("E2b-Sandbox-Port");
  if (!sandbox_id || !port) {
    return std::nullopt;
  }
  return PortAddress{*sandbox_id, parse_number<std::uint16_t>(*port).value_or(0)};
}

std::string sandbox_id_of(const http::Head& head) {
  const std::optional<PortAddress> address = address_in_host(head);
  return address ? address->sandbox_id : head.field("E2b-Sandbox-Id").value_or("");
}

std::string preview_domain(const PreviewSettings& settings, const http::Head& head) {
  if (!settings.domain.empty()) {
    return settings.domain;
  }
  const std::string host = lower_case(head.field("Host").value_or(""));
  const std::size_t colon = host.ends_with(']') ? std::string::npos : host.rfind(':');
  // An address has no names below it, and all those below `localhost` are loopback.
  if (!is_host_and_port(host) || IpAddress::parse(host.substr(0, colon))) {
    return "localhost" + (colon == std::string::npos ? "" : host.substr(colon));
  }
  // Given only E2B_DOMAIN, the clients call api.DOMAIN.
  return host.starts_with("api.") ? host.substr(4) : host;
}

}  // namespace provost::e2b
