// A sandbox that a caller has entered as one of its Unix users, and where it proposes actions.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "harness/e2b/sandbox_record.h"
#include "harness/live_operation.h"
#include "harness/submit_options.h"

namespace provost::e2b {

struct Parts;
class Sandboxes;

// The longest timeout that a proposal can have.
inline constexpr Duration longest_work = std::chrono::days(7);

// Returns when the descriptor may be readable. Throws if the caller has left or has no more time.
using Wait = std::function<void(int descriptor)>;

class Workplace {
 public:
  // No `user` is the sandbox's own. Throws Away, or `invalid` for one that the `host` template
  // lacks.
  Workplace(Parts& parts, Sandboxes& sandboxes, Identity caller, const std::string& sandbox_id,
            std::string user);

  // For work that needs no sandbox: each action gets a fresh environment, whose spec is asked for
  // just before.
  Workplace(Parts& parts, Identity caller, std::function<EnvironmentSpec()> fresh);

  Parts& parts() const { return *parts_; }
  const Identity& caller() const { return caller_; }
  const Sandbox& sandbox() const { return sandbox_; }
  // As an action names it.
  const std::string& user() const { return user_; }

  // Throws `forbidden` if it needs an approval. Once that is given, the same proposal gets through.
  std::shared_ptr<LiveOperation> submit(Proposal proposal, Input input) const;

  // Throws, with the cause, unless the operation has run to an end of its own.
  void require_result(const Operation& operation) const;
  // Throws Away if the sandbox has been paused or killed meanwhile.
  void require_presence() const;

 private:
  Parts* parts_;
  Sandboxes* sandboxes_ = nullptr;
  Identity caller_;
  Sandbox sandbox_;
  std::string user_;
  std::function<EnvironmentSpec()> fresh_;  // where there is no sandbox
};

// Hands the bytes over as the command takes them. False if its input has ended.
bool feed(LiveOperation& operation, std::string_view bytes, const Wait& wait);

// Until `is_reached` holds for its progress, or it has finished.
LiveOperation::Progress await_progress(
    LiveOperation& operation, const Wait& wait,
    const std::function<bool(const LiveOperation::Progress&)>& is_reached);

std::shared_ptr<const Operation> await_outcome(LiveOperation& operation, const Wait& wait);

// E2B's relative paths start at the user's home.
std::string from_home(const std::string& path);

}  // namespace provost::e2b
