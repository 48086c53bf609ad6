// Waiting that has an end, and that Ctrl-C breaks off so that destructors can clean up.
#pragma once

#include <csignal>
#include <functional>
#include <string_view>

#include "base/error.h"
#include "base/time.h"

namespace provost::trial {

inline constexpr Duration usual_patience = std::chrono::minutes(2);

class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

// While it lives, SIGINT, SIGTERM and SIGHUP only make each wait and request throw Interrupted.
// Its destructor lets such a signal end the process. Make one before any thread or home.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

 private:
  sigset_t before_{};
};

bool is_interrupted();

// False if `patience` ran out first.
bool becomes_true(const std::function<bool()>& condition, Duration patience = usual_patience);

// Throws "gave up waiting for WHAT".
void wait_until(std::string_view what, const std::function<bool()>& condition,
                Duration patience = usual_patience);

}  // namespace provost::trial
