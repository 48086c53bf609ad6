// One request, and the ways to answer it. All methods block, and throw ConnectionLost when the
// client is gone.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/http/message.h"
#include "base/http/problem.h"
#include "base/time.h"

namespace provost::http {

class Parser;

struct Request {
  Head head;
  std::optional<uid_t> peer_uid;  // only on a Unix socket
  std::string body;
  unsigned relays = 0;  // how many servers have passed it on
};

// All of a reply that reports a problem and closes the connection.
std::string format_refusal(const Problem& problem, const Head& request = {});

class Exchange {
 public:
  // `socket` is non-blocking. `surplus` is what the client sent after the request.
  Exchange(int socket, Request request, std::string surplus, Duration write_patience);

  const Request& request() const { return request_; }

  // Hands over the body, once. One that the server streams (see server.h) comes as it arrives.
  void read_body(const std::function<void(std::string_view)>& sink);

  void reply(int status, std::string_view type, std::string_view body, Fields fields = {});

  // Starts a 200 reply whose body follows through write(). If the handler then throws, the client
  // sees a reply that was cut short.
  void begin_body(std::string_view type, std::optional<std::uint64_t> size = {},
                  Fields fields = {});
  void write(std::string_view bytes);

  // Answers 101 with the next bytes that the handler sends, so that both go in one write.
  struct Upgraded {
    int socket = -1;       // closed when the handler returns
    std::string unsent;    // the handler sends this first
    std::string received;  // what the client has sent already
  };
  Upgraded upgrade(std::string_view protocol);

  // Waits until `descriptor` is readable, or returns false after `timeout`.
  bool wait_for(int descriptor, Duration timeout) const;

  // From now on wait_for() also takes a client for gone that has only closed its sending side. Over
  // TCP nothing else shows that it has left, until something is written.
  void expect_open_connection() { expects_open_connection_ = true; }

  // For a proxy, which reads and writes at once and frames its reply itself. None of these waits.

  int socket() const { return socket_; }
  bool expects_more_body() const { return unfinished_ != nullptr; }
  bool has_read_body() const { return has_read_body_; }
  // What has arrived of the body since the last call.
  std::string receive_body();
  // The handler writes a reply to socket().
  void note_own_reply(bool keeps_connection);

  // For the server.

  // The rest of the body is yet to come through this parser.
  void expect_body(Parser& parser, Duration read_patience);
  bool has_replied() const { return state_ != State::unanswered; }
  // Ends the body. Returns whether the connection can carry another request.
  bool finish();
  std::string take_surplus() { return std::move(surplus_); }

 private:
  enum class State : std::uint8_t { unanswered, answered, in_chunks, last_on_connection };

  std::string start_reply(int status, std::string_view type, Fields fields, State next);

  int socket_;
  Request request_;
  std::string surplus_;
  Duration write_patience_;
  State state_ = State::unanswered;
  Parser* unfinished_ = nullptr;  // while some of the body has not been read
  Duration read_patience_{};
  bool expects_open_connection_ = false;
  bool has_read_body_ = false;
};

}  // namespace provost::http
