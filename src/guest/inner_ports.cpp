#include "guest/inner_ports.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

namespace provost {

Descriptor start_loopback_connection(std::uint16_t port, bool is_ipv6) {
  Descriptor connection(
      socket(is_ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!connection) {
    return {};
  }
  const sockaddr_in four{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 six{AF_INET6, htons(port), 0, in6addr_loopback};
  const int result =
      is_ipv6 ? connect(connection.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six)
              : connect(connection.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four);
  int failure = result == 0 ? 0 : errno;
  if (failure == EINPROGRESS) {
    socklen_t size = sizeof failure;
    getsockopt(connection.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  }
  if (failure != 0) {
    connection.close();
    errno = failure;
  }
  return connection;
}

}  // namespace provost
