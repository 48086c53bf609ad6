#include "guest/proxy_request.h"

#include <sys/socket.h>

#include <array>

#include "base/error.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/guest_protocol.h"

namespace provost {

std::optional<Destination> take_proxy_request(int client) try {
  std::array<char, 16 * kibibyte> block;
  const ssize_t count = recv(client, block.data(), block.size(), MSG_PEEK | MSG_DONTWAIT);
  const std::string_view sent(block.data(), std::max<ssize_t>(count, 0));
  const std::vector<std::string> words = split(sent.substr(0, sent.find('\r')), ' ');
  const std::size_t head_end = sent.find("\r\n\r\n");
  const bool is_tunnel = words.size() == 3 && words[0] == "CONNECT";
  if (words.size() != 3 || (is_tunnel && head_end == std::string_view::npos)) {
    return std::nullopt;
  }
  const http::HostPort address =
      is_tunnel ? http::parse_host_port(words[1]) : http::parse_web_url(words[1]).address;
  Destination destination{lower_case(address.host), address.port};
  if (!is_well_formed(destination)) {
    return std::nullopt;
  }
  if (is_tunnel) {
    constexpr std::string_view answer = "HTTP/1.1 200 OK\r\n\r\n";
    recv(client, block.data(), head_end + 4, MSG_DONTWAIT);
    send(client, answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  return destination;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace provost
