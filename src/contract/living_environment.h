// An environment that runs many commands at once and outlives the daemon.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "contract/provider.h"

namespace provost {

// The daemon has let go of the environment. The command goes on, for a later daemon to follow.
class Detached : public Error {
 public:
  Detached() : Error(ErrorKind::unavailable, "the daemon is stopping; the command goes on") {}
};

// Safe to use from many threads. Dropping it leaves its processes running; Provider::stop ends
// them. While none of its methods runs, it holds at most two descriptors and no thread.
//
// Each command has a process tree of its own. A timeout, a limit or a cancel ends that tree and no
// other, and run() then returns only when a fresh look has found none of it. What a command of
// Program::argv leaves running when it ends by itself lives on, and its further output is dropped.
// `CommandLinks::egress` is not used.
class LivingEnvironment : public Environment {
 public:
  // Takes every connection from now on. Null: they are refused.
  virtual void set_egress(std::shared_ptr<Egress> egress) = 0;

  // Whether any process but the guest is there. Needs no exchange with the guest.
  virtual bool is_busy() const = 0;
  // False once the guest has gone. Its files are still there.
  virtual bool is_alive() const = 0;
  // Called when one of those two changes, on a thread that must not be kept waiting.
  virtual void on_change(std::function<void()> listener) = 0;

  // The command's outcome is recorded, so the guest need not keep it for a later daemon.
  virtual void forget(const std::string& command_id) = 0;

  // Returns when no process of a command can run. Their timeouts stand still, and a cancel still
  // ends them. Provost's own programs can be run meanwhile. Both are safe to repeat.
  virtual void freeze() = 0;
  virtual void thaw() = 0;

  // A connected socket to this port of its loopback. Throws `unavailable` if nothing listens.
  virtual Descriptor connect(std::uint16_t port) = 0;

  // Has the guest test what the boundary claims. Throws, naming the claim, if one does not hold.
  virtual void check_boundary() = 0;

  virtual void set_expiry(std::optional<Time> expires_at) = 0;

  // Every run() that is under way, and each later one, throws Detached.
  virtual void detach() = 0;
};

}  // namespace provost
