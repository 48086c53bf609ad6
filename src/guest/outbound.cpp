#include "guest/outbound.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

// This leaves out what the C library has defined, so it comes after it.
#include <linux/netfilter_ipv4.h>

#include <array>

#include "base/codec.h"
#include "base/frame.h"
#include "base/unix_socket.h"
#include "guest/dns.h"
#include "guest/inner_ports.h"
#include "guest/processes.h"
#include "guest/proxy_request.h"

namespace provost {
namespace {

constexpr int most_packets_in_a_turn = 64;
// So that a client which keeps trying one host does not crowd out the others.
constexpr int most_reports_of_a_destination = 10;
// While descriptors or memory are short, a listener stays readable and accept() keeps failing.
constexpr Duration pause_after_shortage(50);

bool is_loopback(std::uint32_t address) {
  return address >> 24 == IN_LOOPBACKNET;
}

// Connections of an earlier command linger on the port, and without this the socket could not
// listen again. While it does not listen, this would let a command bind the port too.
void share_port(const Descriptor& socket, bool is_shared) {
  const int value = is_shared ? 1 : 0;
  check_call(setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &value, sizeof value),
             "keep the guest's port");
}

}  // namespace

Outbound::Outbound(Capture capture, Descriptor ssh_agent, std::string& outbox)
    : capture_(std::move(capture)), ssh_agent_(std::move(ssh_agent)), outbox_(outbox) {
  if (ssh_agent_) {
    set_nonblocking(ssh_agent_.get());
  }
  if (accepts_to_refuse()) {
    if (const int seconds = 30; capture_.is_proxy) {
      setsockopt(capture_.connections.get(), SOL_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
    }
    check_call(listen(capture_.connections.get(), SOMAXCONN), "listen for outbound connections");
  }
}

void Outbound::set_network(bool is_on) {
  if (!capture_.connections || is_on == is_listening_) {
    return;
  }
  note_refusals();
  is_listening_ = is_on;
  if (accepts_to_refuse()) {
    return;
  }
  share_port(capture_.connections, is_on);
  if (is_on) {
    check_call(listen(capture_.connections.get(), SOMAXCONN), "listen for outbound connections");
  } else {
    check_call(shutdown(capture_.connections.get(), SHUT_RD), "stop listening for connections");
  }
}

void Outbound::renew_reports() {
  refusals_reported_ = 0;
  reports_by_destination_.clear();
}

Outbound::Clock::time_point Outbound::next_step() const {
  return accept_again_at_ > Clock::now() ? accept_again_at_ : Clock::time_point::max();
}

void Outbound::watch(std::span<pollfd, socket_count> sockets) const {
  const bool can_accept = !has_handover() && Clock::now() >= accept_again_at_;
  sockets[0] = {capture_.lookups.get(), POLLIN};
  sockets[1] = {capture_.refusals.get(), POLLIN};
  sockets[2] = {
      can_accept && (is_listening_ || accepts_to_refuse()) ? capture_.connections.get() : -1,
      POLLIN};
  sockets[3] = {can_accept ? ssh_agent_.get() : -1, POLLIN};
}

void Outbound::serve(std::span<const pollfd, socket_count> sockets) {
  if (sockets[0].revents != 0) {
    answer_lookups();
  }
  if (sockets[1].revents != 0) {
    for (int count = 0; count < most_packets_in_a_turn && note_refusal();) {
      ++count;
    }
  }
  if (sockets[2].revents != 0) {
    take_connection();
  }
  if (sockets[3].revents != 0) {
    take_agent_client();
  }
}

void Outbound::hand_over(int daemon) {
  for (; has_handover(); handovers_.pop_front()) {
    const Handover& next = handovers_.front();
    try {
      // The kernel takes so few bytes whole or not at all.
      send_with_descriptors(daemon, next.frame, std::array{next.socket.get()});
    } catch (const SystemError& error) {
      // Any other failure, such as too many descriptors in flight, costs only this connection.
      if (error.code() == EAGAIN) {
        return;
      }
    }
  }
}

int Outbound::hand_over_port(std::uint32_t channel, const InsidePort& request) {
  Descriptor socket = start_loopback_connection(request.port, request.is_ipv6);
  if (!socket) {
    return errno;
  }
  handovers_.push_back({encode_frame(GuestFrame::port, {}, channel), std::move(socket)});
  return 0;
}

void Outbound::lose_daemon() {
  set_network(false);
  handovers_.clear();
}

void Outbound::note_refusals() {
  const bool accepts = accepts_to_refuse() && !is_listening_;
  for (std::size_t count = 0; (capture_.refusals || accepts) && count < most_refusals_reported;
       ++count) {
    if (!(accepts ? take_connection() : note_refusal())) {
      return;
    }
  }
}

bool Outbound::drain() {
  note_refusals();
  return !has_handover() && !(is_listening_ && take_connection()) &&
         !(ssh_agent_ && take_agent_client());
}

std::uint64_t Outbound::count_refusals() const {
  return capture_.connections ? refusals_ : count_unroutable_packets();
}

void Outbound::answer_lookups() {
  for (int count = 0; count < most_packets_in_a_turn; ++count) {
    // Whatever lies beyond this in a query is options, which are not read.
    std::array<char, 512> query;
    sockaddr_in client{};
    auto* client_address = reinterpret_cast<sockaddr*>(&client);
    socklen_t size = sizeof client;
    const ssize_t received =
        recvfrom(capture_.lookups.get(), query.data(), query.size(), 0, client_address, &size);
    if (received < 0) {
      return;
    }
    if (const auto reply = answer_dns_query(std::string_view(query.data(), received), addresses_)) {
      sendto(capture_.lookups.get(), reply->data(), reply->size(), 0, client_address, size);
    }
  }
}

// False if none was waiting. The reset seems to come from where the client wanted to go.
bool Outbound::note_refusal() {
  struct {
    iphdr ip;
    tcphdr tcp;
  } reset{};
  if (recv(capture_.refusals.get(), &reset, sizeof reset, 0) < 0) {
    return false;
  }
  const std::uint32_t address = ntohl(reset.ip.saddr);
  const std::uint16_t port = ntohs(reset.tcp.th_sport);
  if (!is_listening_ && !is_loopback(address)) {
    report_refusal({addresses_.host_at(address), port});
  }
  return true;
}

void Outbound::report_refusal(const Destination& destination) {
  ++refusals_;
  if (refusals_reported_ == most_refusals_reported) {
    return;
  }
  if (int& reports = reports_by_destination_[{destination.host, destination.port}];
      reports < most_reports_of_a_destination) {
    ++reports;
    ++refusals_reported_;
    outbox_ += encode_frame(GuestFrame::refused, to_json_text(destination));
  }
}

Descriptor Outbound::accept_from(const Descriptor& listener) {
  Descriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket && errno != EAGAIN) {
    accept_again_at_ = Clock::now() + pause_after_shortage;
  }
  return socket;
}

// False if none was waiting.
bool Outbound::take_connection() {
  Descriptor socket = accept_from(capture_.connections);
  if (!socket) {
    return false;
  }
  const std::optional<Destination> destination = destination_of(socket);
  if (destination && is_listening_) {
    handovers_.push_back(
        {encode_frame(GuestFrame::connection, to_json_text(*destination)), std::move(socket)});
  } else if (destination) {
    const linger at_once{1, 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    report_refusal(*destination);
  }
  return true;
}

std::optional<Destination> Outbound::destination_of(const Descriptor& socket) {
  if (capture_.is_proxy) {
    // Where the kernel does not defer the accepting, the request is close behind.
    wait_readable(socket.get(), pause_after_shortage);
    return take_proxy_request(socket.get());
  }
  sockaddr_in original{};
  socklen_t size = sizeof original;
  const bool is_known = getsockopt(socket.get(), SOL_IP, SO_ORIGINAL_DST, &original, &size) == 0;
  const std::uint32_t address = ntohl(original.sin_addr.s_addr);
  // One that was made straight to the guest's port is not meant for the host's loopback interface.
  if (!is_known || is_loopback(address)) {
    return std::nullopt;
  }
  return Destination{addresses_.host_at(address), ntohs(original.sin_port)};
}

bool Outbound::take_agent_client() {
  Descriptor socket = accept_from(ssh_agent_);
  if (!socket) {
    return false;
  }
  handovers_.push_back({encode_frame(GuestFrame::ssh_agent), std::move(socket)});
  return true;
}

}  // namespace provost
