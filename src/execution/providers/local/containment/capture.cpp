#include "execution/providers/local/containment/capture.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>

#include "base/error.h"
#include "execution/providers/local/containment/loopback.h"
#include "execution/providers/local/containment/redirect_rules.h"

namespace provost {
namespace {

// The ephemeral range of a new network namespace is 32768 to 60999. This is the part of it below
// the dynamic ports of RFC 6335, from which programs like to pick fixed ones, such as 50051.
constexpr unsigned first_port = 32768;
constexpr unsigned port_count = 16384;

std::uint16_t random_port() {
  std::uint16_t number = 0;
  check_call(getrandom(&number, sizeof number, GRND_INSECURE), "choose a port");
  return static_cast<std::uint16_t>(first_port + (number % port_count));
}

Descriptor bound_socket(int type, int protocol, std::uint32_t host, std::uint16_t port,
                        bool reuses_port = false) {
  Descriptor bound(check_call(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol),
                              "make a socket for the guest"));
  if (const int on = 1; reuses_port) {
    setsockopt(bound.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  }
  const sockaddr_in address{AF_INET, htons(port), {htonl(host)}};
  check_call(bind(bound.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
             "bind a socket for the guest");
  return bound;
}

// Outbound connections start from the sandbox's address, so traffic within 127/8 never comes here.
// The kernel refuses a SYN with RST and ACK and the sequence number 0 (RFC 9293, 3.10.7.1).
Descriptor watch_refusals() {
  constexpr std::uint32_t headers = sizeof(iphdr) + sizeof(tcphdr);
  std::array<sock_filter, 10> steps{{
      {BPF_LD | BPF_B | BPF_ABS, 0, 0, 0},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 7, 0x45},  // IPv4 without options
      {BPF_LD | BPF_B | BPF_ABS, 0, 0, sizeof(iphdr) + offsetof(tcphdr, th_flags)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 5, TH_RST | TH_ACK},
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, sizeof(iphdr) + offsetof(tcphdr, th_seq)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, 0},
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(iphdr, saddr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, sandbox_address},
      {BPF_RET | BPF_K, 0, 0, headers},
      {BPF_RET | BPF_K, 0, 0, 0},
  }};
  Descriptor raw = bound_socket(SOCK_RAW, IPPROTO_TCP, sandbox_address, 0);
  const sock_fprog program{steps.size(), steps.data()};
  check_call(setsockopt(raw.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program),
             "watch for refused connections");
  return raw;
}

}  // namespace

Capture capture_connections() {
  const std::uint16_t connection_port = random_port();
  const std::uint16_t lookup_port = random_port();
  try {
    install_redirect_rules(connection_port, lookup_port);
  } catch (const SystemError& error) {
    return {.failure = error.what()};
  }
  route_everything_to_loopback();
  // A port that the kernel had chosen would be given up when the socket stops listening.
  return {.connections = bound_socket(SOCK_STREAM, 0, INADDR_LOOPBACK, connection_port),
          .lookups = bound_socket(SOCK_DGRAM, 0, INADDR_LOOPBACK, lookup_port),
          .refusals = watch_refusals()};
}

void redirect_connections(std::uint16_t port) {
  install_redirect_rules(port, static_cast<std::uint16_t>(port + 1));
  route_everything_to_loopback();
}

Capture take_redirected_connections(std::uint16_t port) {
  // An earlier guest's connections may linger on it.
  Descriptor connections = bound_socket(SOCK_STREAM, 0, INADDR_LOOPBACK, port, true);
  return {.connections = std::move(connections),
          .lookups =
              bound_socket(SOCK_DGRAM, 0, INADDR_LOOPBACK, static_cast<std::uint16_t>(port + 1))};
}

Capture capture_as_proxy() {
  return {.connections = bound_socket(SOCK_STREAM, 0, INADDR_LOOPBACK, 0), .is_proxy = true};
}

}  // namespace provost
