#include "base/http/socket.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <vector>

#include "base/program_output.h"
#include "base/text.h"

namespace provost::http {
namespace {

constexpr Duration connect_patience = std::chrono::seconds(15);

union Address {
  sockaddr_in6 version_6{};
  sockaddr_in version_4;
  sockaddr any;
};

std::optional<Address> numeric_address(const std::string& host, std::uint16_t port) {
  Address address;
  if (in_addr bytes{}; inet_pton(AF_INET, host.c_str(), &bytes) == 1) {
    address.version_4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = bytes};
    return address;
  }
  if (in6_addr bytes{}; inet_pton(AF_INET6, host.c_str(), &bytes) == 1) {
    address.version_6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = bytes};
    return address;
  }
  return std::nullopt;
}

std::vector<std::string> numeric_hosts(const std::string& host) {
  if (numeric_address(host, 0)) {
    return {host};
  }
  if (equal_ignoring_case(host, "localhost")) {
    return {"127.0.0.1", "::1"};
  }
  std::vector<std::string> hosts;
  for (const std::string& line : split(output_of({"getent", "ahosts", "--", host}).text, '\n')) {
    if (line.find(" STREAM") != std::string::npos) {
      hosts.push_back(line.substr(0, line.find(' ')));
    }
  }
  return hosts;
}

std::vector<Address> resolve(const HostPort& name) {
  std::vector<Address> addresses;
  for (const std::string& host : numeric_hosts(name.host)) {
    if (const std::optional<Address> address = numeric_address(host, name.port)) {
      addresses.push_back(*address);
    }
  }
  if (addresses.empty()) {
    throw Error(ErrorKind::invalid, "no address is known for `" + printable(name.host) + "`");
  }
  return addresses;
}

// An option that the socket lacks only costs speed or convenience.
void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

bool wait_writable(int socket, std::optional<Duration> patience) {
  pollfd room{.fd = socket, .events = POLLOUT};
  const int milliseconds = patience ? static_cast<int>(patience->count()) : -1;
  return check_call(retry_interrupted([&] { return poll(&room, 1, milliseconds); }), "poll") > 0;
}

// Returns 0 or an errno value.
int connect_in_time(int socket, const Address& address) {
  if (connect(socket, &address.any, sizeof address) < 0 && errno != EINPROGRESS) {
    return errno;
  }
  if (!wait_writable(socket, connect_patience)) {
    return ETIMEDOUT;
  }
  int failure = 0;
  socklen_t size = sizeof failure;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &failure, &size);
  return failure;
}

Descriptor make_socket(const Address& address) {
  return Descriptor(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace

Descriptor connect_to_host(const HostPort& address) {
  int first_failure = 0;
  for (const Address& candidate : resolve(address)) {
    Descriptor connection = make_socket(candidate);
    const int failure = connection ? connect_in_time(connection.get(), candidate) : errno;
    if (failure == 0) {
      check_call(fcntl(connection.get(), F_SETFL, 0), "make a socket blocking");
      tune_tcp(connection.get());
      return connection;
    }
    first_failure = first_failure != 0 ? first_failure : failure;
  }
  throw SystemError(first_failure, "connect to", address.text());
}

TcpListener listen_on_host(const HostPort& address) {
  const std::string name = address.text();
  Address bound = resolve(address).front();
  Descriptor listener = make_socket(bound);
  check_call(listener.get(), "listen on", name);
  set_option(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  check_call(bind(listener.get(), &bound.any, sizeof bound), "listen on", name);
  check_call(listen(listener.get(), SOMAXCONN), "listen on", name);
  socklen_t size = sizeof bound;
  check_call(getsockname(listener.get(), &bound.any, &size), "read the port of", name);
  const bool is_ipv6 = bound.any.sa_family == AF_INET6;
  const in_port_t port = is_ipv6 ? bound.version_6.sin6_port : bound.version_4.sin_port;
  return {std::move(listener), {address.host, ntohs(port)}};
}

void tune_tcp(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 15);
}

std::size_t send_some(int socket, std::string_view bytes) {
  const ssize_t count = retry_interrupted(
      [&] { return send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT); });
  if (count < 0 && errno != EAGAIN) {
    throw ConnectionLost(SystemError(errno, "send on the connection").what());
  }
  return count < 0 ? 0 : count;
}

void send_all(int socket, std::string_view bytes, std::optional<Duration> patience) {
  while (!bytes.empty()) {
    bytes.remove_prefix(send_some(socket, bytes));
    if (!bytes.empty() && !wait_writable(socket, patience)) {
      throw ConnectionLost("the peer has stopped reading");
    }
  }
}

std::optional<std::string_view> receive_some(int socket, std::span<char> buffer) {
  const ssize_t count =
      retry_interrupted([&] { return recv(socket, buffer.data(), buffer.size(), 0); });
  if (count < 0 && errno == EAGAIN) {
    return std::nullopt;
  }
  return std::string_view(buffer.data(), count < 0 ? 0 : count);
}

}  // namespace provost::http
