#include "base/http/server.h"

#include <sys/socket.h>

#include <array>
#include <list>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/http/census.h"
#include "base/http/parser.h"
#include "base/http/socket.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker_pool.h"

namespace provost::http {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using boost::system::error_code;

constexpr Duration accept_pause = std::chrono::milliseconds(50);
constexpr Duration longest_linger = std::chrono::seconds(10);
constexpr std::size_t accepts_per_turn = 64;
constexpr int listener_of_adopted = -1;

struct Listener {
  asio::posix::stream_descriptor socket;
  asio::steady_timer pause;
  int number = 0;
  bool is_unix = false;
  std::function<void(Descriptor)> unwrap;
  bool is_starved = false;
};

// Belongs to the loop or to one worker at a time, and closes when neither holds it.
struct Connection {
  Connection(Descriptor accepted, int listener_number, Census& counted_in)
      : socket(std::move(accepted)),
        listener(listener_number),
        census(counted_in),
        rank(census.add(listener, socket.get())) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { census.remove(listener, socket.get()); }

  Descriptor socket;
  int listener;
  Census& census;
  std::size_t rank;  // how many connections its listener had, with this one

  std::unique_ptr<Parser> parser;
  Request request;
  Handler handler;  // set once the router has admitted the request
  Clock::time_point deadline;
};
using ConnectionPointer = std::shared_ptr<Connection>;

// Lends a connection's socket to Asio for one wait. Asio thus never watches a socket that a worker
// is using.
struct Wait {
  Wait(asio::io_context& context, ConnectionPointer waiting)
      : connection(std::move(waiting)),
        socket(context, connection->socket.get()),
        timer(context, connection->deadline) {}
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait() { socket.release(); }

  // Null if the other of socket and timer came first.
  ConnectionPointer end() {
    socket.release();
    timer.cancel();
    return std::move(connection);
  }

  ConnectionPointer connection;
  asio::posix::stream_descriptor socket;
  asio::steady_timer timer;
};

uid_t uid_of_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  check_call(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify a client");
  return peer.uid;
}

Problem report(const std::exception& error, const Head& request) {
  Problem problem = Problem::from(error);
  if (problem.status() == 500) {
    log_line(printable(request.method + " " + request.target + " failed: " + error.what()));
  }
  return problem;
}

}  // namespace

class Server::Loop {
 public:
  Loop(Router router, ServerLimits limits)
      : router_(std::move(router)), limits_(std::move(limits)) {}

  void add_listener(Descriptor socket, std::function<void(Descriptor)> unwrap) {
    int domain = 0;
    socklen_t size = sizeof domain;
    check_call(getsockopt(socket.get(), SOL_SOCKET, SO_DOMAIN, &domain, &size), "use a listener");
    set_nonblocking(socket.get());
    listeners_.push_back({asio::posix::stream_descriptor(context_, socket.release()),
                          asio::steady_timer(context_), static_cast<int>(listeners_.size()),
                          domain == AF_UNIX, std::move(unwrap)});
    await_clients(listeners_.back());
  }

  void adopt(Descriptor socket, std::optional<uid_t> peer_uid, unsigned relays) {
    set_nonblocking(socket.get());
    const auto connection =
        std::make_shared<Connection>(std::move(socket), listener_of_adopted, census_);
    connection->request.peer_uid = peer_uid;
    connection->request.relays = relays;
    asio::post(context_, [this, connection] { welcome(connection); });
  }

  void run() {
    const auto keep_running = asio::make_work_guard(context_);
    while (!context_.stopped()) {
      try {
        context_.run();
      } catch (const std::exception& error) {
        log_line(std::string("a connection was dropped: ") + error.what());
      }
    }
    close_listeners();
    census_.cut_all_after(limits_.stop_patience);
  }

  void stop_accepting() {
    asio::post(context_, [this] { close_listeners(); });
  }

  void stop() { context_.stop(); }
  void wait_for_handlers() { workers_.wait_until_idle(); }

 private:
  using Step = void (Loop::*)(const ConnectionPointer&);

  void close_listeners() {
    for (Listener& listener : listeners_) {
      listener.socket.close();
    }
  }

  void await_clients(Listener& listener) {
    if (listener.socket.is_open()) {
      listener.socket.async_wait(
          asio::posix::descriptor_base::wait_read,
          [this, &listener](const error_code&) { accept_clients(listener); });
    }
  }

  void accept_clients(Listener& listener) {
    std::vector<Descriptor> accepted;
    int failure = EAGAIN;
    while (listener.socket.is_open() && accepted.size() < accepts_per_turn) {
      Descriptor client(
          accept4(listener.socket.native_handle(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!client) {
        failure = errno;
        break;
      }
      accepted.push_back(std::move(client));
    }
    if (failure == EAGAIN || failure == ECONNABORTED) {
      listener.is_starved = false;
      await_clients(listener);
    } else {
      pause_accepting(listener, failure);
    }
    for (Descriptor& client : accepted) {
      take_client(std::move(client), listener);
    }
  }

  void take_client(Descriptor client, const Listener& listener) {
    if (!listener.is_unix) {
      tune_tcp(client.get());
    }
    if (listener.unwrap) {
      listener.unwrap(std::move(client));
      return;
    }
    const auto connection =
        std::make_shared<Connection>(std::move(client), listener.number, census_);
    if (listener.is_unix) {
      connection->request.peer_uid = uid_of_peer(connection->socket.get());
    }
    welcome(connection);
  }

  // With no descriptor to spare the listener stays readable, and retrying at once would spin.
  void pause_accepting(Listener& listener, int failure) {
    if (!std::exchange(listener.is_starved, true)) {
      log_line(SystemError(failure, "accept connections for now").what());
    }
    listener.pause.expires_after(accept_pause);
    listener.pause.async_wait([this, &listener](const error_code&) { accept_clients(listener); });
  }

  void welcome(const ConnectionPointer& connection) {
    if (connection->rank > limits_.connections) {
      refuse(connection, Problem(503, "the server is at its limit of " +
                                          std::to_string(limits_.connections) + " connections")
                             .with_field("Retry-After", "1"));
      return;
    }
    expect_request(*connection);
    read_request(connection);
  }

  void expect_request(Connection& connection) const {
    connection.parser = Parser::for_request(limits_.body, limits_.streams_body);
    connection.request.head = {};
    connection.handler = nullptr;
    connection.deadline = Clock::now() + limits_.read_patience;
  }

  // Calls `next` on the loop once the socket is readable or the deadline has passed.
  void wait_then(const ConnectionPointer& connection, Step next) {
    asio::dispatch(context_, [this, connection, next] {
      const auto wait = std::make_shared<Wait>(context_, connection);
      const auto resume = [this, wait, next](const error_code&) {
        if (const ConnectionPointer ready = wait->end()) {
          (this->*next)(ready);
        }
      };
      wait->socket.async_wait(asio::posix::descriptor_base::wait_read, resume);
      wait->timer.async_wait(resume);
    });
  }

  void read_request(const ConnectionPointer& connection) {
    const std::optional<std::string_view> bytes = receive_some(connection->socket.get(), buffer_);
    if (bytes && bytes->empty()) {
      return;
    }
    if (bytes && connection->handler) {
      connection->deadline = Clock::now() + limits_.read_patience;
    }
    if (Clock::now() < connection->deadline) {
      advance(connection, bytes.value_or(""));
    } else if (connection->parser->has_begun()) {
      refuse(connection, Problem(408, "the request did not arrive within the limit of " +
                                          format_duration(limits_.read_patience)));
    }
  }

  void advance(const ConnectionPointer& connection, std::string_view bytes) {
    try {
      Parser& parser = *connection->parser;
      parser.feed(bytes);
      if (parser.is_complete() || (parser.head() && !connection->handler)) {
        hand_to_worker(connection);
      } else {
        wait_then(connection, &Loop::read_request);
      }
    } catch (const std::exception& error) {
      refuse(connection, report(error, connection->request.head));
    }
  }

  void hand_to_worker(const ConnectionPointer& connection) {
    const auto done = [](Census* census) { census->count_busy(-1); };
    census_.count_busy(1);
    workers_.start([this, connection, busy = std::shared_ptr<Census>(&census_, done)] {
      try {
        serve(connection);
      } catch (const ConnectionLost&) {
        shutdown(connection->socket.get(), SHUT_RDWR);
      }
    });
  }

  void serve(const ConnectionPointer& connection) {
    if (!connection->handler && !admit(connection)) {
      return;
    }
    if (connection->parser->is_complete() ||
        (limits_.streams_body && limits_.streams_body(connection->request.head))) {
      answer(connection);
      return;
    }
    if (connection->request.head.lists("Expect", "100-continue")) {
      send_all(connection->socket.get(), "HTTP/1.1 100 Continue\r\n\r\n", limits_.write_patience);
    }
    connection->deadline = Clock::now() + limits_.read_patience;
    wait_then(connection, &Loop::read_request);
  }

  bool admit(const ConnectionPointer& connection) {
    connection->request.head = connection->parser->head().value_or(Head{});
    try {
      connection->handler = router_(connection->request);
      return true;
    } catch (const std::exception& error) {
      refuse(connection, report(error, connection->request.head));
      return false;
    }
  }

  void answer(const ConnectionPointer& connection) {
    Request request = connection->request;
    request.body = connection->parser->take_body();
    Parser& parser = *connection->parser;
    Exchange exchange(connection->socket.get(), std::move(request),
                      parser.is_complete() ? parser.take_surplus() : "", limits_.write_patience);
    if (!parser.is_complete()) {
      exchange.expect_body(parser, limits_.read_patience);
    }
    try {
      connection->handler(exchange);
    } catch (const ConnectionLost&) {
      throw;
    } catch (const std::exception& error) {
      const Problem problem = report(error, exchange.request().head);
      if (exchange.has_replied()) {
        return;
      }
      exchange.reply(problem.status(), problem_type, problem.json_text() + "\n", problem.fields());
    }
    if (exchange.finish()) {
      expect_request(*connection);
      advance(connection, exchange.take_surplus());
    } else {
      close_gently(connection);
    }
  }

  // Never waits: a client that leaves no room for these few bytes is not reading.
  void refuse(const ConnectionPointer& connection, const Problem& problem) {
    try {
      send_some(connection->socket.get(), format_refusal(problem, connection->request.head));
    } catch (const ConnectionLost&) {
      return;
    }
    // Under a flood, descriptors are worth more than a sure delivery.
    if (connection->rank <= 2 * limits_.connections) {
      close_gently(connection);
    }
  }

  // Closing with unread input resets the connection, and the client may lose the reply with it.
  void close_gently(const ConnectionPointer& connection) {
    shutdown(connection->socket.get(), SHUT_WR);
    connection->parser = nullptr;
    connection->deadline = Clock::now() + longest_linger;
    wait_then(connection, &Loop::discard_input);
  }

  void discard_input(const ConnectionPointer& connection) {
    const std::optional<std::string_view> bytes = receive_some(connection->socket.get(), buffer_);
    if ((!bytes || !bytes->empty()) && Clock::now() < connection->deadline) {
      wait_then(connection, &Loop::discard_input);
    }
  }

  Router router_;
  ServerLimits limits_;
  Census census_;
  asio::io_context context_;
  std::list<Listener> listeners_;
  std::array<char, 64 * kibibyte> buffer_{};  // for the loop's thread only
  WorkerPool workers_;
};

Server::Server(Router router, ServerLimits limits)
    : loop_(std::make_unique<Loop>(std::move(router), std::move(limits))) {}

Server::~Server() = default;

void Server::add_listener(Descriptor listener) {
  loop_->add_listener(std::move(listener), {});
}

void Server::add_listener(Descriptor listener, std::function<void(Descriptor)> unwrap) {
  loop_->add_listener(std::move(listener), std::move(unwrap));
}

void Server::adopt(Descriptor connection) {
  adopt(std::move(connection), std::nullopt, 0);
}

void Server::adopt(Descriptor connection, std::optional<uid_t> peer_uid, unsigned relays) {
  loop_->adopt(std::move(connection), peer_uid, relays);
}

void Server::run() {
  loop_->run();
}

void Server::stop_accepting() {
  loop_->stop_accepting();
}

void Server::wait_for_handlers() {
  loop_->wait_for_handlers();
}

void Server::stop() {
  loop_->stop();
}

}  // namespace provost::http
