#include "api/mcp/line_transport.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "api/mcp/methods.h"
#include "base/text.h"
#include "base/worker_pool.h"

namespace provost::mcp {
namespace {

// For a script that writes its requests and closes its output at once.
constexpr std::chrono::seconds patience_after_input(2);
constexpr int interval_after_input_ms = 10;
// Only a write shows that the machine at the other end has gone.
constexpr std::chrono::seconds interval_of_empty_lines(30);

class Lines : public Outlet {
 public:
  Lines(int socket, Client& client, const Identify& identify)
      : socket_(socket), client_(client), identify_(identify) {}
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;

  // Workers that are stuck in writing are freed before they are waited for.
  ~Lines() override {
    client_.close();
    if (calls_ > 0) {
      shutdown(socket_, SHUT_RDWR);
    }
  }

  void notify(const json::object& message) override { send(json::serialize(message) + "\n"); }

  void send(std::string_view bytes) {
    const std::scoped_lock lock(writing_);
    try {
      write_all(socket_, bytes);
    } catch (const SystemError& error) {
      throw http::ConnectionLost(error.what());
    }
  }

  void take(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t end = bytes.find('\n');
      if (line_.size() <= longest_mcp_message) {
        line_.append(bytes.substr(0, end));
      }
      if (end == std::string_view::npos) {
        return;
      }
      bytes.remove_prefix(end + 1);
      end_line();
    }
  }

  void read_to_end() {
    std::string buffer(64 * kibibyte, '\0');
    while (true) {
      if (!wait_readable(socket_, interval_of_empty_lines)) {
        send("\n");
        continue;
      }
      const ssize_t count = read(socket_, buffer.data(), buffer.size());
      if (count > 0) {
        take(std::string_view(buffer).substr(0, static_cast<std::size_t>(count)));
      } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
        break;
      }
    }
    end_line();
    const Clock::time_point deadline = Clock::now() + patience_after_input;
    pollfd hang_up{.fd = socket_};
    while (calls_ > 0 && Clock::now() < deadline &&
           poll(&hang_up, 1, interval_after_input_ms) <= 0) {
    }
  }

 private:
  void end_line() {
    const std::string line = std::exchange(line_, {});
    try {
      if (line.size() > longest_mcp_message) {
        throw RpcError(RpcCode::invalid_request, "the message is longer than the limit of " +
                                                     format_size(longest_mcp_message));
      }
      if (!trim(line).empty()) {
        deliver(parse_messages(line));
      }
    } catch (const RpcError& error) {
      notify(error.as_reply_to(nullptr));
    }
  }

  void deliver(const json::value& messages) {
    const auto delivery = std::make_shared<Delivery>(client_, messages);
    if (text_at(messages, "method") == "notifications/initialized") {
      start_announcing();
    }
    const int calls = delivery->asks("tools/call") ? 1 : 0;
    if (calls == 0 && !delivery->asks("subscriptions/listen")) {
      answer(*delivery);
      return;
    }
    calls_ += calls;
    workers_.start([this, delivery, calls] {
      try {
        answer(*delivery);
      } catch (const http::ConnectionLost&) {
        shutdown(socket_, SHUT_RDWR);
      }
      calls_ -= calls;
    });
  }

  void answer(Delivery& delivery) {
    if (const std::optional<json::value> reply = delivery.answer(*this, identify_)) {
      send(json::serialize(*reply) + "\n");
    }
  }

  void start_announcing() {
    if (!std::exchange(is_announcing_, true)) {
      workers_.start([this, pending = std::make_shared<Pending>(client_, nullptr)]() mutable {
        announce_tool_changes(client_, *pending, *this, identify_);
        pending.reset();
      });
    }
  }

  int socket_;
  Client& client_;
  const Identify& identify_;
  std::string line_;
  bool is_announcing_ = false;
  std::mutex writing_;
  std::atomic<int> calls_ = 0;
  WorkerPool workers_;
};

}  // namespace

void serve_lines(const http::Exchange::Upgraded& connection, Client& client,
                 const Identify& identify) {
  Lines lines(connection.socket, client, identify);
  try {
    lines.send(connection.unsent);
    lines.take(connection.received);
    lines.read_to_end();
  } catch (const http::ConnectionLost&) {
    return;
  }
}

}  // namespace provost::mcp
