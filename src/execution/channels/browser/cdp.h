// The DevTools protocol over Chromium's pipe, for any number of users on one thread. Callbacks run
// inside pump(); they may send, but must not wait.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/time.h"
#include "execution/channels/browser/members.h"

namespace provost::browser {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;

// Chromium has ended, the client has left, or the request's time is over.
class Interruption : public Error {
 public:
  using Error::Error;
};

struct CdpReply {
  json::value result;
  json::value error;  // null if it succeeded

  bool failed() const { return !error.is_null(); }
  std::string complaint() const { return text_in(error, "message"); }
};

// Has a value once the reply has come.
using PendingReply = std::shared_ptr<std::optional<CdpReply>>;

struct CdpEvent {
  std::string method;
  std::string session;  // empty: the browser's own
  json::value params;
};

// Null if it is not JSON.
json::value parse_cdp_message(std::string_view text);

class Cdp {
 public:
  using Listener = std::function<void(const CdpEvent&)>;
  // The listener is called for as long as this is kept.
  using Subscription = std::shared_ptr<Listener>;

  explicit Cdp(Descriptor socket);

  int descriptor() const { return socket_.get(); }
  bool is_closed() const { return is_closed_; }

  // A session that ends fails the commands that it has not answered.
  void send(std::string_view method, json::object params, const std::string& session = {},
            std::function<void(CdpReply)> on_reply = {});
  PendingReply ask(std::string_view method, json::object params, const std::string& session = {});
  // Waits for the result, and throws a failure. Only for what no page can hold up.
  json::value call(std::string_view method, json::object params, const std::string& session = {});

  [[nodiscard]] Subscription listen(Listener listener);

  // Handles what has arrived, without waiting.
  void pump();
  // Pumps until `is_met`; false if `until` came first. Throws Interruption.
  bool wait(Instant until, const std::function<bool()>& is_met);
  // No wait goes beyond `deadline`, or on once `departure` is readable; -1 never is.
  void limit(Instant deadline, int departure);
  // Every wait also wakes for this descriptor, and calls `attend`, which must not wait.
  void attend_meanwhile(int descriptor, std::function<void()> attend);
  // For a session that has ended without an event.
  void fail_commands_of(const std::string& session);

 private:
  struct Awaited {
    std::string session;
    std::function<void(CdpReply)> on_reply;
  };

  void handle(std::string_view text);

  Descriptor socket_;
  bool is_closed_ = false;
  std::string input_;
  std::int64_t last_id_ = 0;
  std::map<std::int64_t, Awaited> awaited_;
  std::vector<std::weak_ptr<Listener>> listeners_;
  Instant deadline_ = Instant::max();
  int departure_ = -1;
  int other_ = -1;
  std::function<void()> attend_other_;
};

}  // namespace provost::browser
