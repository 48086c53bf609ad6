#include "cli/mcp_bridge.h"

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <set>
#include <span>
#include <thread>

#include "base/json.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/terminal.h"
#include "contract/mcp_bridge.h"

namespace provost::cli {
namespace {

// Of the `initialize` that a new daemon is sent in the client's place.
constexpr const char* greeting_id = "provost-mcp-greeting";

// Hands over whole lines with their line feeds. A line beyond the limit is cut, and is still too
// long, so the daemon refuses it.
class LineJoiner {
 public:
  explicit LineJoiner(std::function<void(const std::string&)> take) : take_(std::move(take)) {}

  void add(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t end = bytes.find('\n');
      if (line_.size() <= longest_mcp_message) {
        line_.append(bytes.substr(0, end));
      }
      if (end == std::string_view::npos) {
        return;
      }
      bytes.remove_prefix(end + 1);
      take_(std::exchange(line_, {}) + "\n");
    }
  }

 private:
  std::function<void(const std::string&)> take_;
  std::string line_;
};

// None for a line that is no JSON, which is for the daemon to refuse.
std::vector<json::object> messages_in(const std::string& line) {
  json::value parsed;
  try {
    parsed = parse_json(line, "the message");
  } catch (const Error&) {
    return {};
  }
  const json::array* batch = parsed.if_array();
  std::vector<json::object> messages;
  for (const json::value& item :
       batch != nullptr ? std::span(batch->data(), batch->size()) : std::span(&parsed, 1)) {
    if (item.is_object()) {
      messages.push_back(item.get_object());
    }
  }
  return messages;
}

class McpBridge {
 public:
  explicit McpBridge(const std::string& ceiling) : ceiling_(ceiling) { connect(); }
  McpBridge(const McpBridge&) = delete;
  McpBridge& operator=(const McpBridge&) = delete;
  ~McpBridge() { shutdown(socket_.get(), SHUT_WR); }

  void send(const std::string& line) {
    std::vector<json::object> messages = messages_in(line);
    std::unique_lock lock(mutex_);
    const bool was_lost = is_lost_;
    if (was_lost) {
      lock.unlock();
      reader_ = {};
      lock.lock();
    }
    for (json::object& message : messages) {
      note(message, line);
    }
    lock.unlock();
    try {
      if (was_lost) {
        connect();
        write_all(socket_.get(), initialize_ + initialized_);
      }
      write_all(socket_.get(), line);
    } catch (const Error& error) {
      fail_open_requests(error.what());
    }
  }

 private:
  void connect() {
    http::Tunnel tunnel = open_mcp_bridge(ceiling_);
    socket_ = std::move(tunnel.socket);
    is_lost_ = false;
    reader_ = std::jthread([this, received = std::move(tunnel.received)] { read(received); });
  }

  void note(json::object& message, const std::string& line) {
    const json::value method = message["method"];
    if (method.is_string() && message.contains("id")) {
      open_.insert(json::serialize(message["id"]));
      if (method == "initialize") {
        message["id"] = greeting_id;
        initialize_ = json::serialize(message) + "\n";
      }
    } else if (method == "notifications/initialized") {
      initialized_ = line;
    } else if (json::object* params = message["params"].if_object();
               params != nullptr && method == "notifications/cancelled") {
      open_.erase(json::serialize((*params)["requestId"]));
    }
  }

  void read(const std::string& received) noexcept {
    try {
      LineJoiner lines([this](const std::string& line) {
        std::vector<json::object> messages = messages_in(line);
        {
          const std::scoped_lock lock(mutex_);
          for (json::object& message : messages) {
            open_.erase(json::serialize(message["id"]));
          }
        }
        const bool answers_greeting = messages.size() == 1 && messages[0]["id"] == greeting_id;
        if (line != "\n" && !answers_greeting) {
          show(line);
        }
      });
      lines.add(received);
      read_blocks(socket_.get(), [&](std::string_view bytes) { lines.add(bytes); });
    } catch (const std::exception& error) {
      remark(error.what());
    }
    shutdown(socket_.get(), SHUT_RDWR);
    fail_open_requests("the connection to the daemon has ended");
  }

  void fail_open_requests(const std::string& cause) noexcept {
    try {
      std::unique_lock lock(mutex_);
      is_lost_ = true;
      const std::set<std::string> ids = std::exchange(open_, {});
      lock.unlock();
      const json::object error{
          {"code", -32603},
          {"message", to_utf8(cause) + ". Your changes are kept. The request may have had its "
                                       "effect, so look with list_operations before repeating it"}};
      for (const std::string& id : ids) {
        show(R"({"jsonrpc":"2.0","id":)" + id + R"(,"error":)" + json::serialize(error) + "}\n");
      }
    } catch (const std::exception& failure) {
      remark(failure.what());
    }
  }

  void show(const std::string& line) {
    const std::scoped_lock lock(showing_);
    write_all(STDOUT_FILENO, line);
  }

  const std::string& ceiling_;
  // They tell a new daemon the revision, and make it announce changed tools as well.
  std::string initialize_;
  std::string initialized_;
  std::mutex showing_;
  std::mutex mutex_;
  std::set<std::string> open_;  // the ids of the requests that have no reply yet, as JSON
  std::atomic<bool> is_lost_ = false;
  Descriptor socket_;
  std::jthread reader_;
};

}  // namespace

http::Tunnel open_mcp_bridge(const std::string& ceiling) {
  return Client().upgrade(std::string(mcp_bridge_path), ceiling, mcp_bridge_protocol);
}

void pass_mcp_lines(const std::string& ceiling) {
  McpBridge bridge(ceiling);
  LineJoiner lines([&](const std::string& line) {
    if (!trim(line).empty()) {
      bridge.send(line);
    }
  });
  read_blocks(STDIN_FILENO, [&](std::string_view bytes) { lines.add(bytes); });
  lines.add("\n");
}

}  // namespace provost::cli
