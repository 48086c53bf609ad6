#include "harness/e2b/ingress.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost::e2b {

bool is_host_and_port(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string_view name = text.substr(0, colon);
  const auto belongs = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '.' || letter == '_';
  };
  return !name.empty() && name.size() <= 253 && std::ranges::all_of(name, belongs) &&
         (colon == std::string_view::npos || parse_number<std::uint16_t>(text.substr(colon + 1)));
}

std::optional<std::string> Ingress::host_for(std::uint16_t port) const {
  constexpr std::string_view variable = "${PORT}";
  std::optional<std::string> host = mask_request_host;
  for (std::size_t at = 0; host && (at = host->find(variable, at)) != std::string::npos;) {
    host->replace(at, variable.size(), std::to_string(port));
  }
  return host;
}

PreviewAccess Ingress::access_under(const PreviewSettings& settings) const {
  if (expose_localhost_ports == false) {
    throw Error(ErrorKind::unsupported,
                "`exposeLocalhostPorts: false` is not supported, since previews reach every port "
                "through the sandbox's loopback; `allowPublicTraffic: false` keeps strangers out");
  }
  if (mask_request_host &&
      (mask_request_host->size() > 300 || !is_host_and_port(host_for(65535).value_or("")))) {
    refuse_input("`maskRequestHost` must be NAME or NAME:PORT, in which ${PORT} may stand, not " +
                 in_backticks(*mask_request_host));
  }
  validate_count(https_ports.size(), 128, "ports in `httpsPorts`");
  for (const std::uint16_t port : https_ports) {
    if (port == 0 || port == envd_port || port == interpreter_port) {
      refuse_input("`httpsPorts` cannot have the port " + std::to_string(port));
    }
  }
  if (allow_public_traffic == true && settings.access != PreviewAccess::anyone) {
    throw Error(ErrorKind::forbidden,
                "`allowPublicTraffic: true` needs `previews: {access: anyone}` in the daemon's "
                "config.yaml");
  }
  return allow_public_traffic == false ? std::min(settings.access, PreviewAccess::token)
                                       : settings.access;
}

}  // namespace provost::e2b
