#include "api/e2b/previews/preview_door.h"

#include <algorithm>

#include "api/e2b/previews/port_address.h"
#include "api/e2b/previews/request_relay.h"
#include "api/e2b/route.h"
#include "base/elsewhere.h"
#include "harness/e2b/previews/previews.h"

namespace provost::e2b {
namespace {

constexpr auto envd_segments =
    names("/health", "/files", "/envs", "/metrics", "/process.Process", "/filesystem.Filesystem");
constexpr auto interpreter_segments = names("/health", "/execute", "/contexts");

bool is_own_port(std::uint16_t port) {
  return port == envd_port || port == interpreter_port;
}

bool is_served_at(std::uint16_t port, std::string_view target) {
  const std::string_view first = target.substr(0, target.find_first_of("/?", 1));
  return port == envd_port ? std::ranges::count(envd_segments, first) > 0
                           : std::ranges::count(interpreter_segments, first) > 0;
}

std::optional<PortAddress> claimed_address(const http::Head& head) {
  if (std::optional<PortAddress> address = address_in_host(head)) {
    return address;
  }
  const std::optional<PortAddress> address = address_in_headers(head);
  return address && !is_own_port(address->port) ? address : std::nullopt;
}

}  // namespace

bool PreviewDoor::claims(const http::Head& head) const {
  return claimed_address(head).has_value();
}

bool PreviewDoor::streams_body(const http::Head& head) const {
  return !is_own_port(claimed_address(head).value().port) || api_.streams_body(head);
}

http::Handler PreviewDoor::admit(const http::Request& request) {
  const http::Head& head = request.head;
  const PortAddress address = claimed_address(head).value();
  if (address.port == 0) {
    throw as_api_error(http::Problem(400, "a sandbox's port must be a number from 1 to 65535"));
  }
  if (is_own_port(address.port)) {
    if (!is_served_at(address.port, head.target)) {
      throw as_api_error(http::Problem(404, "nothing is served at this port and path"));
    }
    return api_.admit(request);
  }
  if (head.method == "CONNECT") {
    throw as_api_error(http::Problem(405, "a preview is no proxy, and takes no CONNECT"));
  }
  return [this, address](http::Exchange& exchange) {
    try {
      const std::shared_ptr<const PreviewLink> link =
          previews_.open({address.sandbox_id, address.port,
                          exchange.request().head.field("E2B-Traffic-Access-Token")});
      relay_request(exchange, *link);
    } catch (const http::ConnectionLost&) {
      throw;
    } catch (const Elsewhere&) {
      throw;
    } catch (const std::exception& error) {
      throw as_api_error(error);
    }
  };
}

}  // namespace provost::e2b
