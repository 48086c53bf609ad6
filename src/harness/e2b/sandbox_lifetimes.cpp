// The part of Sandboxes that pauses and resumes them, and keeps their times.

#include <algorithm>
#include <bit>

#include "base/log.h"
#include "control/environments/description.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/sandboxes.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/records.h"

namespace provost::e2b {

Sandbox Sandboxes::connect(const Identity& caller, const std::string& sandbox_id, Duration timeout,
                           Processes processes) {
  const SandboxBook::Hold hold = book_.hold(sandbox_id);
  Sandbox sandbox = show(caller, sandbox_id);
  require_right_to_change(caller);
  if (sandbox.is_paused()) {
    if (processes == Processes::end) {
      suspend(caller, sandbox, processes);
    }
    sandbox = resume(caller, sandbox, timeout);
  }
  SandboxRecord record = *sandbox.record;
  record.ends_at = std::max(record.ends_at, now() + timeout);
  record.kept_since.reset();
  lengthen_life(caller, sandbox, record.ends_at + record.lifecycle.life_after_timeout());
  note_holder(record, caller);
  return save(std::move(record));
}

// Policy decides on it again. E2B's clients have no way to say that they accept changes.
Sandbox Sandboxes::resume(const Identity& caller, const Sandbox& sandbox, Duration timeout) {
  SandboxRecord record = *sandbox.record;
  lengthen_life(caller, sandbox, now() + timeout + record.lifecycle.life_after_timeout());
  parts_.harness.environments().resume(caller, record.environment_id, {.accept_changes = true});
  record.started_at = now();
  record.ends_at = record.started_at + timeout;
  record.kept_since.reset();
  return save(std::move(record));
}

void Sandboxes::set_timeout(const Identity& caller, const std::string& sandbox_id,
                            Duration timeout) {
  const SandboxBook::Hold hold = book_.hold(sandbox_id);
  const Sandbox sandbox = show(caller, sandbox_id);
  require_right_to_change(caller);
  if (sandbox.is_paused()) {
    throw Error(ErrorKind::not_found, "the sandbox " + sandbox_id + " is paused");
  }
  SandboxRecord record = *sandbox.record;
  record.ends_at = now() + timeout;
  record.kept_since.reset();
  lengthen_life(caller, sandbox, record.ends_at + record.lifecycle.life_after_timeout());
  save(std::move(record));
}

void Sandboxes::set_retention(const Identity& caller, const std::string& sandbox_id,
                              std::optional<Duration> retention) {
  const SandboxBook::Hold hold = book_.hold(sandbox_id);
  const Sandbox sandbox = show(caller, sandbox_id);
  require_right_to_change(caller);
  SandboxRecord record = *sandbox.record;
  record.lifecycle.retention = retention.value_or(longest_life);
  Time end = record.ends_at + record.lifecycle.life_after_timeout();
  if (sandbox.is_paused()) {
    end = record.kept_since.emplace(now()) + record.lifecycle.retention;
  }
  lengthen_life(caller, sandbox, end);
  save(std::move(record));
}

bool Sandboxes::pause(const Identity& caller, const std::string& sandbox_id, Processes processes) {
  const SandboxBook::Hold hold = book_.hold(sandbox_id);
  const Sandbox sandbox = show(caller, sandbox_id);
  if (sandbox.is_paused()) {
    return false;
  }
  SandboxRecord record = *sandbox.record;
  record.kept_since = record.ends_at = now();
  lengthen_life(caller, sandbox, record.ends_at + record.lifecycle.retention);
  suspend(caller, sandbox, processes);
  save(std::move(record));
  return true;
}

// To 1, 2, 4 or more hours. So few calls cost an operation, and one that is sent again after its
// approval asks for what was approved.
void Sandboxes::lengthen_life(const Identity& caller, const Sandbox& sandbox, Time end) {
  constexpr Duration leeway = std::chrono::seconds(30);
  const EnvironmentRecord& environment = *sandbox.environment;
  const Duration needed =
      std::min(std::chrono::ceil<Duration>(end - environment.created_at), longest_life);
  if (environment.created_at + needed <= environment.expires_at.value() + leeway) {
    return;
  }
  const auto hours =
      static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::hours>(needed).count());
  const Duration life = std::chrono::hours(std::bit_ceil(hours));
  parts_.harness.environments().update(caller, environment.environment_id,
                                       {.hard_ttl = std::min(life, longest_life)});
}

void Sandboxes::suspend(const Identity& caller, const Sandbox& sandbox, Processes processes) {
  Environments& environments = parts_.harness.environments();
  if (processes == Processes::keep) {
    environments.pause(caller, sandbox.record->environment_id);
  } else {
    environments.stop(caller, sandbox.record->environment_id);
  }
}

// One that was paused and runs without a new timeout, as after `provost env resume`, is still kept.
void Sandboxes::time_out(const Sandbox& sandbox) {
  const Identity owner = owner_of(*sandbox.environment);
  SandboxRecord record = *sandbox.record;
  if (sandbox.is_paused() || (!record.lifecycle.pauses && !record.kept_since)) {
    parts_.harness.environments().destroy(owner, record.environment_id);
    return;
  }
  suspend(owner, sandbox, record.lifecycle.keeps_processes ? Processes::keep : Processes::end);
  record.kept_since = now();
  save(std::move(record));
}

void Sandboxes::ring(const std::string& sandbox_id) {
  const auto end_of = [](const Sandbox& sandbox) {
    return sandbox.is_paused() ? sandbox.expires_at() : sandbox.record->ends_at;
  };
  try {
    const SandboxBook::Hold hold = book_.hold(sandbox_id);
    std::optional<Sandbox> sandbox = book_.find(sandbox_id);
    if (sandbox && end_of(*sandbox) <= now()) {
      time_out(*sandbox);
      sandbox = book_.find(sandbox_id);
    }
    if (!sandbox) {
      forget(sandbox_id);
      return;
    }
    // Until its timeout, one that was stopped from outside may come to run again.
    const Time timeout = sandbox->record->ends_at;
    alarms_.set(sandbox_id, timeout > now() ? timeout : end_of(*sandbox));
  } catch (const std::exception& error) {
    log_line("cannot end the time of the sandbox " + sandbox_id + ": " + error.what());
    alarms_.set(sandbox_id, now() + std::chrono::seconds(5));
  }
}

}  // namespace provost::e2b
