// The fresh sandbox of one attempt by a capability's route. Its grants are the route's own.
#pragma once

#include "harness/calls/ongoing_call.h"
#include "harness/held_environment.h"
#include "harness/operation_network.h"

namespace provost {

// With its template resolved.
EnvironmentSpec spec_of_route(const std::string& template_name, const Grants& grants,
                              Services& services, const Identity& caller);

class RouteSandbox {
 public:
  // Starts it, and makes it the operation's environment.
  RouteSandbox(EnvironmentSpec spec, OngoingCall& call);

  const EnvironmentRecord& record() const { return environment_.record(); }

  SessionTerms terms() const;
  // Throws NotStarted if the session cannot be had.
  Ending run(Command command, const CommandLinks& links, SessionTerms terms, NetworkRecorder& log);

 private:
  EnvironmentSpec spec_;
  OngoingCall& call_;
  HeldEnvironment environment_;
};

}  // namespace provost
