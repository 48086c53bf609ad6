// What the gateway does with a request of a route's own browser or desktop that one of the
// capability's HTTP routes describes. It has been decided on as the call, and is not held again;
// but only one is sent, and only if it is for the call's arguments.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "harness/calls/ongoing_call.h"

namespace provost {

struct Catch;
struct CatchOutcome;

class OwnRequests {
 public:
  explicit OwnRequests(OngoingCall& call) : call_(call), variables_(call.variables()) {}

  // For the gateway's threads. Nothing for another capability's request.
  std::optional<CatchOutcome> carry_out(const Catch& caught);

  // Why the first was not sent, if any was not.
  std::string refusal() const;
  bool has_let_one_pass() const;

 private:
  std::optional<std::string> claim(const CallAction& action);

  OngoingCall& call_;
  const Variables variables_;
  mutable std::mutex mutex_;  // guards the rest
  bool has_let_one_pass_ = false;
  std::string refusal_;
};

}  // namespace provost
