// The Connect protocol with JSON, as far as E2B's clients use it.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "api/e2b/route.h"
#include "harness/e2b/inside/workplace.h"

namespace provost::e2b {

// `{"code": "not_found", "message": ...}`
http::Problem as_connect_error(const std::exception& error);

// Those that stream their request read it with read_messages().
Route connect_route(std::string_view path, void (*handle)(Call&), bool streams_request = false);

// Of Basic authentication. Empty without that.
std::string basic_user_of(const Call& call);
// The call's sandbox, as the user of Basic authentication unless another is given.
Workplace workplace_of(const Call& call, const std::optional<std::string>& user = {});

// For a reply that comes all at once. Throws ConnectionLost when the client has left.
Wait wait_of(const Call& call);

// Hands over each message of a streamed request as it arrives.
void read_messages(const Call& call, const std::function<void(std::string_view)>& take);

template <class Request>
Request only_message(const Call& call) {
  std::string text;
  read_messages(call, [&](std::string_view message) { text += message; });
  return from_json_text<Request>(text, "the request");
}

class ReplyStream {
 public:
  // Ends the stream when `work` does, and tells there what it has thrown.
  static void serve(const Call& call, const std::function<void(ReplyStream&)>& work);

  // `Connect-Timeout-Ms`
  std::optional<Duration> timeout() const { return timeout_; }

  // It is sent before the next wait, at the latest.
  void send(const json::value& message);
  // From now on this is sent whenever a wait is as long as the client asks for.
  void keep_alive_with(json::value message) { keep_alive_ = std::move(message); }
  // Also throws when the timeout has passed.
  Wait wait();

 private:
  using Clock = std::chrono::steady_clock;

  explicit ReplyStream(const Call& call) : call_(call) {}
  void read_wishes();
  void wait_for(int descriptor);
  void add(char flags, const json::value& message);
  void flush();

  const Call& call_;
  std::optional<Duration> timeout_;
  Clock::time_point deadline_ = Clock::time_point::max();
  Duration keep_alive_interval_ = std::chrono::seconds(90);
  json::value keep_alive_;
  std::string unsent_;
};

}  // namespace provost::e2b
