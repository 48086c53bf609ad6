#include "api/replicas/peer_link.h"

#include <unistd.h>

#include <sodium.h>

#include "base/http/socket.h"

namespace provost {
namespace {

constexpr std::size_t most_ungreeted = 256;
constexpr Duration patience_for_greeting = std::chrono::seconds(5);
constexpr std::size_t most_idle_connectors = 32;

}  // namespace

PeerLink::PeerLink(http::Server& server, PeerLinkOptions options)
    : server_(server),
      replica_id_(std::move(options.replica_id)),
      key_(std::move(options.key)),
      acceptor_({options.certificate_file, options.certificate_file},
                [this](Descriptor plain) { await_greeting(std::move(plain)); }) {
  server.add_listener(std::move(options.listener),
                      [this](Descriptor connection) { acceptor_.accept(std::move(connection)); });
}

std::string PeerLink::greeting(const std::string& to, bool is_owner, unsigned relays) const {
  const std::string claims{is_owner ? 'o' : 's', static_cast<char>(relays)};
  return claims + key_.mark("greeting 1 " + to + " " + claims);
}

PeerLink::Dialled PeerLink::dial(const Replica& replica, const http::Request& request) {
  Dialled dialled;
  {
    const std::scoped_lock lock(mutex_);
    if (connectors_.size() > most_idle_connectors) {
      connectors_.clear();
    }
    std::shared_ptr<tls::Connector>& known = connectors_[replica.certificate];
    if (!known) {
      known = std::make_shared<tls::Connector>(tls::Connector::Material{replica.certificate});
    }
    dialled.connector = known;
  }
  dialled.socket =
      dialled.connector->connect(http::parse_host_port(replica.address), replica.replica_id);
  http::send_all(dialled.socket.get(),
                 greeting(replica.replica_id, request.peer_uid == geteuid(), request.relays + 1));
  return dialled;
}

void PeerLink::await_greeting(Descriptor connection) {
  if (ungreeted_ >= most_ungreeted) {
    return;
  }
  ++ungreeted_;
  workers_.start([this, shared = std::make_shared<Descriptor>(std::move(connection))] {
    const std::shared_ptr<void> counted(nullptr, [this](void*) { --ungreeted_; });
    take_greeting(std::move(*shared));
  });
}

void PeerLink::take_greeting(Descriptor connection) {
  std::string heard(greeting(replica_id_, false, 0).size(), '\0');
  const auto deadline = std::chrono::steady_clock::now() + patience_for_greeting;
  for (std::size_t size = 0; size < heard.size();) {
    const auto left = std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now());
    if (left <= Duration() || !wait_readable(connection.get(), left)) {
      return;
    }
    const auto bytes = http::receive_some(connection.get(), std::span(heard).subspan(size));
    if (bytes && bytes->empty()) {
      return;
    }
    size += bytes ? bytes->size() : 0;
  }
  const bool is_owner = heard[0] == 'o';
  const auto relays = static_cast<unsigned char>(heard[1]);
  const std::string expected = greeting(replica_id_, is_owner, relays);
  if (sodium_memcmp(heard.data(), expected.data(), expected.size()) == 0) {
    server_.adopt(std::move(connection), is_owner ? std::optional(geteuid()) : std::nullopt,
                  relays);
  }
}

}  // namespace provost
