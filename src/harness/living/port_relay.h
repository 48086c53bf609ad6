// Published ports. One thread accepts for all of them, and each connection has one of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/descriptor.h"
#include "base/worker_pool.h"

namespace provost {

// Passes bytes both ways until both have ended, which gives true, or one breaks, or `cut` is woken.
bool relay_bytes(int client, int server, const Wakeup& cut, const std::function<void()>& on_use);

struct PortTarget {
  std::function<Descriptor()> connect;  // may block; if it throws, the client is reset
  std::function<void()> on_use;         // bytes have passed
};

class PortRelay {
 public:
  // At a time, on one port and on all. Any more are reset.
  static constexpr std::size_t most_connections_to_one = 256;
  static constexpr std::size_t most_connections = 1024;

  class Port;
  struct Closer {
    PortRelay* relay = nullptr;
    void operator()(Port* port) const { relay->close(*port); }
  };
  // Dropping it frees the port and cuts its connections. It must not outlive the relay.
  using Listener = std::unique_ptr<Port, Closer>;

  PortRelay() = default;
  PortRelay(const PortRelay&) = delete;
  PortRelay& operator=(const PortRelay&) = delete;
  ~PortRelay();

  // On 127.0.0.1; with 0, on any free port. Throws `conflict` if the port cannot be had.
  Listener listen(std::uint16_t host_port, PortTarget target);
  static std::uint16_t number_of(const Listener& listener);

 private:
  void close(Port& port);
  void accept_all();
  bool accept_one(int socket);
  void serve(Port& port, int client, const Wakeup& cut);

  std::mutex mutex_;
  std::map<int, std::shared_ptr<Port>> ports_;  // by their sockets
  std::size_t connections_ = 0;
  Descriptor events_;
  Wakeup stop_;
  std::thread acceptor_;
  WorkerPool workers_;
};

}  // namespace provost
