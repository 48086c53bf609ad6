#include "execution/gateway/dialer.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "base/http/parser.h"
#include "control/policy/address_classes.h"

namespace provost {
namespace {

constexpr std::chrono::seconds longest_wait(30);
// With more addresses to try, one that is silent is not worth the whole wait.
constexpr std::chrono::seconds longest_wait_for_one(3);
constexpr int most_lookups = 1024;

[[noreturn]] void give_up(const std::string& reason) {
  throw Error(ErrorKind::unavailable, reason);
}

Lookup ask_resolver(const std::string& name) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = getaddrinfo(name.c_str(), nullptr, &wanted, &found);
  Lookup lookup{.is_answered = status == 0 || status == EAI_NONAME || status == EAI_NODATA,
                .failure = gai_strerror(status)};
  for (const addrinfo* entry = found; status == 0 && entry != nullptr; entry = entry->ai_next) {
    if (const std::optional<IpAddress> address = IpAddress::of(*entry->ai_addr)) {
      lookup.addresses.push_back(*address);
    }
  }
  if (status == 0) {
    freeaddrinfo(found);
  }
  return lookup;
}

// Empty, with errno set, if it fails.
Descriptor connect_to(const CheckedAddress& checked, std::uint16_t port, Leash& leash,
                      Instant until) {
  sockaddr_storage address{};
  const socklen_t size = checked.address().to_socket_address(port, address);
  Descriptor connection(socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!connection || connect(connection.get(), reinterpret_cast<sockaddr*>(&address), size) == 0) {
    return connection;
  }
  int failure = errno;
  if (failure == EINPROGRESS) {
    socklen_t failure_size = sizeof failure;
    failure = ETIMEDOUT;
    if (leash.wait_for(connection.get(), POLLOUT, until)) {
      getsockopt(connection.get(), SOL_SOCKET, SO_ERROR, &failure, &failure_size);
    }
  }
  if (failure != 0) {
    connection.close();
  }
  errno = failure;
  return connection;
}

void ask_proxy(SocketWire& wire, const UpstreamProxy& proxy, const std::string& authority,
               Leash& leash) {
  http::Fields fields{{"Host", authority}};
  if (!proxy.authorization.empty()) {
    fields.push_back({"Proxy-Authorization", proxy.authorization});
  }
  const Instant until = instant_in(longest_wait);
  wire.send_all(http::format_head("CONNECT " + authority + " HTTP/1.1", fields), leash, until);
  // The parser gets the head alone: whatever its fields say, what follows is the server's.
  std::string received;
  std::array<char, 4 * kibibyte> buffer;
  constexpr std::string_view end_of_head = "\r\n\r\n";
  while (received.find(end_of_head) == std::string::npos) {
    const std::size_t count = wire.await_bytes(buffer, leash, until);
    if (count == 0 || received.size() > http::largest_head) {
      give_up("the upstream proxy gave no answer to CONNECT");
    }
    received.append(buffer.data(), count);
  }
  const std::size_t head_size = received.find(end_of_head) + end_of_head.size();
  const std::unique_ptr<http::Parser> parser = http::Parser::for_reply();
  parser->feed(std::string_view(received).substr(0, head_size));
  const int status = parser->head() ? parser->head()->status : 0;
  if (status / 100 != 2) {
    give_up("the upstream proxy answered " + std::to_string(status) + " " +
            std::string(http::reason_phrase(status)));
  }
  wire.put_back(std::string_view(received).substr(head_size));
}

}  // namespace

Route::Route(Host host, std::uint16_t port, const PolicyEdition& edition, const AddressJudge& judge,
             Leash& leash)
    : host_(std::move(host)), port_(port) {
  const Lookup lookup = look_up(host_, edition, leash);
  std::optional<NetworkRuling> objection;
  bool is_local = edition.find_host(host_).has_value();
  for (const IpAddress& address : lookup.addresses) {
    if (std::optional<NetworkRuling> found = judge(address)) {
      if (is_protection(found->rule)) {
        throw Denied(std::move(*found));
      }
      objection = std::move(found);
    } else {
      addresses_.push_back(CheckedAddress(address));
      passed_.push_back(address);
      is_local = is_local || is_private(address);
    }
  }
  // A proxy looks the name up itself, and might choose the address that did not pass.
  const bool is_proxied = edition.proxy && !is_local;
  if (objection && (addresses_.empty() || is_proxied)) {
    throw Denied(std::move(*objection));
  }
  if (is_proxied) {
    proxy_ = edition.proxy;
    addresses_.clear();
    for (const IpAddress& address : look_up(proxy_->host, edition, leash).addresses) {
      addresses_.push_back(CheckedAddress(address));
    }
  }
  if (addresses_.empty()) {
    give_up(is_proxied ? "cannot find the upstream proxy " + proxy_->host.text
                       : "cannot look the name up: " + lookup.failure);
  }
}

std::unique_ptr<SocketWire> Route::dial(Leash& leash) {
  std::unique_ptr<SocketWire> wire = dial_next_hop(leash);
  if (proxy_) {
    ask_proxy(*wire, *proxy_, host_.with_port(port_), leash);
  }
  return wire;
}

std::unique_ptr<SocketWire> Route::dial_next_hop(Leash& leash) {
  const Instant until = instant_in(longest_wait);
  int failure = 0;
  for (const CheckedAddress& checked : addresses_) {
    const bool is_last = &checked == &addresses_.back();
    Descriptor connection =
        connect_to(checked, proxy_ ? proxy_->port : port_, leash,
                   is_last ? until : std::min(until, instant_in(longest_wait_for_one)));
    if (connection) {
      dialled_ = proxy_ ? std::nullopt : std::optional(checked.address());
      return std::make_unique<SocketWire>(std::move(connection), &leash);
    }
    failure = errno;
  }
  give_up(SystemError(failure, "connect", proxy_ ? "to the upstream proxy" : "").what());
}

// The system's resolver cannot be interrupted, so it gets a thread that nobody has to wait for.
Lookup look_up(const Host& host, const PolicyEdition& edition, Leash& leash) {
  const std::optional<IpRange> entry = edition.find_host(host);
  if (host.address || (entry && entry->prefix == 128)) {
    return {.addresses = {host.address ? *host.address : entry->first}, .is_answered = true};
  }
  static std::atomic<int> running = 0;
  if (running >= most_lookups) {
    give_up("cannot look the name up: too many look-ups are waiting for the resolver");
  }
  struct Pending {
    Pending() { ++running; }
    ~Pending() { --running; }
    Lookup lookup;
    std::atomic<bool> is_done = false;
    Wakeup done;
  };
  const auto pending = std::make_shared<Pending>();
  std::thread([pending, name = host.text] {
    pending->lookup = ask_resolver(name);
    pending->is_done = true;
    pending->done.wake();
  }).detach();
  leash.wait_for(pending->done.descriptor(), POLLIN, instant_in(longest_wait));
  return pending->is_done ? pending->lookup : Lookup{};
}

std::vector<IpAddress> own_addresses() {
  ifaddrs* interfaces = nullptr;
  check_call(getifaddrs(&interfaces), "list this machine's addresses");
  std::vector<IpAddress> addresses;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    const auto address =
        entry->ifa_addr != nullptr ? IpAddress::of(*entry->ifa_addr) : std::nullopt;
    if (address) {
      addresses.push_back(*address);
    }
  }
  freeifaddrs(interfaces);
  return addresses;
}

}  // namespace provost
