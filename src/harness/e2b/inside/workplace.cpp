#include "harness/e2b/inside/workplace.h"

#include "base/text.h"
#include "contract/host_user.h"
#include "contract/validation.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/sandboxes.h"
#include "harness/harness.h"
#include "harness/observe.h"

namespace provost::e2b {

Workplace::Workplace(Parts& parts, Sandboxes& sandboxes, Identity caller,
                     const std::string& sandbox_id, std::string user)
    : parts_(&parts),
      sandboxes_(&sandboxes),
      caller_(std::move(caller)),
      sandbox_(sandboxes.enter(caller_, sandbox_id)),
      user_(std::move(user)) {
  const EnvironmentSpec& spec = sandbox_.environment->spec;
  if (spec.origin.image || user_.empty()) {
    return;
  }
  if (user_ != host_user_of(spec.user)) {
    refuse_input("this sandbox shows the host's programs, and has no user " + in_backticks(user_) +
                 " but only `" + host_user_of(spec.user) +
                 "`; for others, such as root, make a template of an image");
  }
  user_.clear();
}

Workplace::Workplace(Parts& parts, Identity caller, std::function<EnvironmentSpec()> fresh)
    : parts_(&parts), caller_(std::move(caller)), fresh_(std::move(fresh)) {}

std::shared_ptr<LiveOperation> Workplace::submit(Proposal proposal, Input input) const {
  proposal.environment =
      sandbox_.record ? EnvironmentSpec{.reference = sandbox_.record->environment_id} : fresh_();
  proposal.labels["api"] = "e2b";
  try {
    const Submission submission =
        parts_->harness.submit(caller_, std::move(proposal), {.input = input, .asks_again = true});
    if (input == Input::streamed) {
      submission.operation->expect_input();
    }
    return submission.operation;
  } catch (const Error&) {
    require_presence();
    throw;
  }
}

void Workplace::require_result(const Operation& operation) const {
  if (operation.result && operation.result->ending.reason != EndReason::cancelled) {
    return;
  }
  require_presence();
  ErrorKind kind = ErrorKind::conflict;
  if (operation.state == OperationState::denied) {
    kind = ErrorKind::forbidden;
  } else if (operation.state == OperationState::not_executed) {
    const bool was_refused_inside = operation.trace.back().step == "execute";
    kind = operation.retryable && !was_refused_inside ? ErrorKind::unavailable : ErrorKind::invalid;
  }
  const std::string cause = operation.state == OperationState::cancelled
                                ? "it was cancelled, or the sandbox's processes were ended"
                                : summarize(operation);
  throw Error(kind, cause + " (operation " + operation.operation_id + ")");
}

void Workplace::require_presence() const {
  if (!sandbox_.record) {
    return;
  }
  const std::optional<Sandbox> present = sandboxes_->book().find(sandbox_.id());
  if (!present || present->is_paused()) {
    throw present ? Away::paused(sandbox_.id())
                  : Away("the sandbox " + sandbox_.id() + " was not found");
  }
}

bool feed(LiveOperation& operation, std::string_view bytes, const Wait& wait) {
  do {
    const LiveOperation::Progress progress =
        await_progress(operation, wait, [](const LiveOperation::Progress& so_far) {
          return !so_far.input_is_open || so_far.input_waiting < LiveOperation::input_window;
        });
    const std::string_view part =
        bytes.substr(0, LiveOperation::input_window - progress.input_waiting);
    if (!progress.input_is_open || !operation.offer_input(part)) {
      return false;
    }
    bytes.remove_prefix(part.size());
  } while (!bytes.empty());
  return true;
}

LiveOperation::Progress await_progress(
    LiveOperation& operation, const Wait& wait,
    const std::function<bool(const LiveOperation::Progress&)>& is_reached) {
  std::shared_ptr<const Wakeup> change;
  while (true) {
    LiveOperation::Progress progress = operation.progress();
    if (progress.finished || is_reached(progress)) {
      return progress;
    }
    if (change) {
      wait(change->descriptor());
      change->clear();
    } else {
      change = operation.watch();
    }
  }
}

std::shared_ptr<const Operation> await_outcome(LiveOperation& operation, const Wait& wait) {
  await_progress(operation, wait, [](const LiveOperation::Progress&) { return false; });
  return operation.wait();
}

std::string from_home(const std::string& path) {
  const bool is_anchored = path.starts_with('/') || path == "~" || path.starts_with("~/");
  return is_anchored ? path : "~/" + path;
}

}  // namespace provost::e2b
