#include "harness/living/port_relay.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t block_size = 64 * kibibyte;
constexpr Duration pause_without_descriptors(50);

void switch_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

// So that a cut connection is not taken for one that has ended.
void reset_at_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

// One direction of a connection.
class Flow {
 public:
  Flow(int source, int sink) : source_(source), sink_(sink) {}

  bool has_ended() const { return has_ended_; }
  bool is_source_broken() const { return is_source_broken_; }

  pollfd watch() const {
    if (has_ended_) {
      return {.fd = -1};
    }
    return unsent_.empty() ? pollfd{source_, POLLIN} : pollfd{sink_, POLLOUT};
  }

  // Whether bytes have passed.
  bool advance() {
    if (unsent_.empty() && !receive()) {
      return false;
    }
    const ssize_t sent = send(sink_, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
      // What the sink said before it stopped listening is still for the other flow to read.
      has_ended_ = errno != EAGAIN && errno != EINTR;
      return false;
    }
    unsent_.remove_prefix(sent);
    return true;
  }

 private:
  bool receive() {
    const ssize_t size = recv(source_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (size > 0) {
      unsent_ = {buffer_.data(), static_cast<std::size_t>(size)};
    } else if (size == 0) {
      shutdown(sink_, SHUT_WR);
      has_ended_ = true;
    } else {
      is_source_broken_ = errno != EAGAIN && errno != EINTR;
    }
    return size > 0;
  }

  int source_;
  int sink_;
  std::vector<char> buffer_ = std::vector<char>(block_size);
  std::string_view unsent_;
  bool has_ended_ = false;
  bool is_source_broken_ = false;
};

Descriptor listen_on_loopback(std::uint16_t& port) {
  Descriptor listener(
      check_call(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "publish a port"));
  switch_on(listener.get(), SOL_SOCKET, SO_REUSEADDR);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* any_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener.get(), any_address, size) < 0 || ::listen(listener.get(), SOMAXCONN) < 0) {
    const int code = errno;
    throw Error(ErrorKind::conflict,
                SystemError(code, "publish on", "127.0.0.1:" + std::to_string(port)).what());
  }
  check_call(getsockname(listener.get(), any_address, &size), "publish a port");
  port = ntohs(address.sin_port);
  return listener;
}

void watch(int events, int descriptor) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = descriptor}};
  check_call(epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &event), "publish a port");
}

}  // namespace

bool relay_bytes(int client, int server, const Wakeup& cut, const std::function<void()>& on_use) {
  std::array flows{Flow(client, server), Flow(server, client)};
  while (!flows[0].has_ended() || !flows[1].has_ended()) {
    std::array watched{flows[0].watch(), flows[1].watch(), pollfd{cut.descriptor(), POLLIN}};
    check_call(retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); }),
               "wait for a published port");
    for (std::size_t index = 0; index < flows.size(); ++index) {
      if (watched[index].revents != 0 && flows[index].advance()) {
        on_use();
      }
    }
    if (watched[2].revents != 0 || flows[0].is_source_broken() || flows[1].is_source_broken()) {
      return false;
    }
  }
  return true;
}

class PortRelay::Port {
 public:
  Descriptor socket;
  std::uint16_t number = 0;
  PortTarget target;
  std::set<const Wakeup*> connections;
};

PortRelay::~PortRelay() {
  if (acceptor_.joinable()) {
    stop_.wake();
    acceptor_.join();
  }
}

PortRelay::Listener PortRelay::listen(std::uint16_t host_port, PortTarget target) {
  Descriptor socket = listen_on_loopback(host_port);
  auto port = std::make_shared<Port>(Port{std::move(socket), host_port, std::move(target)});
  const std::scoped_lock lock(mutex_);
  if (!acceptor_.joinable()) {
    events_ = Descriptor(check_call(epoll_create1(EPOLL_CLOEXEC), "publish a port"));
    watch(events_.get(), stop_.descriptor());
    acceptor_ = std::thread([this] { accept_all(); });
  }
  watch(events_.get(), port->socket.get());
  ports_.emplace(port->socket.get(), port);
  return {port.get(), Closer{this}};
}

std::uint16_t PortRelay::number_of(const Listener& listener) {
  return listener->number;
}

void PortRelay::close(Port& port) {
  const std::scoped_lock lock(mutex_);
  const auto entry = ports_.extract(port.socket.get());
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, port.socket.get(), nullptr);
  port.socket.close();
  for (const Wakeup* cut : port.connections) {
    cut->wake();
  }
}

void PortRelay::accept_all() {
  while (true) {
    epoll_event event{};
    if (epoll_wait(events_.get(), &event, 1, -1) != 1) {
      continue;
    }
    if (event.data.fd == stop_.descriptor()) {
      return;
    }
    if (!accept_one(event.data.fd)) {
      wait_readable(stop_.descriptor(), pause_without_descriptors);
    }
  }
}

// False if the daemon is short of descriptors or threads.
bool PortRelay::accept_one(int socket) {
  const std::scoped_lock lock(mutex_);
  const auto found = ports_.find(socket);
  if (found == ports_.end()) {
    return true;
  }
  const auto client = std::make_shared<Descriptor>(accept4(socket, nullptr, nullptr, SOCK_CLOEXEC));
  if (!*client) {
    return errno == EAGAIN || errno == ECONNABORTED;
  }
  const std::shared_ptr<Port> port = found->second;
  if (connections_ == most_connections || port->connections.size() == most_connections_to_one) {
    reset_at_close(client->get());
    return true;
  }
  try {
    const auto cut = std::make_shared<const Wakeup>();
    workers_.start([this, port, client, cut] {
      serve(*port, client->get(), *cut);
      client->close();
    });
    port->connections.insert(cut.get());
    ++connections_;
  } catch (const std::exception& error) {
    log_line(std::string("cannot serve a published port: ") + error.what());
    return false;
  }
  return true;
}

void PortRelay::serve(Port& port, int client, const Wakeup& cut) {
  try {
    const Descriptor server = port.target.connect();
    switch_on(client, IPPROTO_TCP, TCP_NODELAY);
    switch_on(server.get(), IPPROTO_TCP, TCP_NODELAY);
    if (!relay_bytes(client, server.get(), cut, port.target.on_use)) {
      reset_at_close(client);
      reset_at_close(server.get());
    }
  } catch (const std::exception&) {
    reset_at_close(client);
  }
  const std::scoped_lock lock(mutex_);
  port.connections.erase(&cut);
  --connections_;
}

}  // namespace provost
