#include "execution/providers/local/local_environment.h"

#include <csignal>

#include "base/text.h"
#include "execution/providers/command_exchange.h"
#include "execution/providers/local/hardening.h"
#include "execution/providers/local/in_place.h"
#include "execution/providers/local/start_failure.h"

namespace provost {
namespace {

bool runs_users_code(const Command& command) {
  return command.program == Program::argv || command.program == Program::screen;
}

}  // namespace

LocalEnvironment::LocalEnvironment(LocalHost& host, EnvironmentFolder folder, EnvironmentSpec spec,
                                   std::optional<NetworkSetUp> network, const SandboxLimits& limits,
                                   std::unique_ptr<Sandbox> prepared)
    : host_(host),
      folder_(std::move(folder)),
      spec_(std::move(spec)),
      network_(std::move(network)),
      limits_(limits),
      boundary_{.hardening = hardening_of(spec_, host.ids),
                .limits = report_limits(spec_, limits, host.cgroups)},
      sandbox_(std::move(prepared)) {
  if (spec_.write) {
    git_entries_ = survey_folder(spec_.workspace).git_entries;
  }
  start();
}

Ending LocalEnvironment::run(const Command& command, const CommandLinks& links) {
  if (!sandbox_ && limits_.disk_in_memory) {
    throw Error("the environment's files were held in memory, and ended with it");
  }
  if (!sandbox_) {
    start();
  }
  sandbox_->cgroup().set_limits(runs_users_code(command) ? limits_.commands : limits_.own_programs);
  const CommandCgroup own = command_cgroups_.make(command, sandbox_->cgroup(), limits_.commands);
  may_have_changed_ = true;
  CommandEnd end;
  try {
    end = run_in_guest(command, links, own);
  } catch (const std::exception&) {
    disarm(command, links);
    throw;
  }
  may_have_changed_ = end.workspace_touched || spec_.write;
  check_started(end);
  disarm(command, links);
  return end.ending;
}

void LocalEnvironment::disarm(const Command& command, const CommandLinks& links) const {
  if (spec_.write && runs_users_code(command)) {
    for (const std::string& remark : disarm_new_git_entries(spec_.workspace, git_entries_)) {
      links.output(Stream::standard_error, "provost: " + printable(remark) + "\n");
    }
  }
}

CommandEnd LocalEnvironment::run_in_guest(const Command& command, const CommandLinks& links,
                                          const CommandCgroup& own) {
  try {
    CommandEnd end = sandbox_->guest().run(command, links, own.join_files);
    command_cgroups_.finish(own, end.ending);
    name_limit_met(end.ending);
    // The cgroup's peak may be an earlier command's. The guest's own figure then stands.
    const std::uint64_t peak = sandbox_->cgroup().peak_memory().value_or(0);
    if (peak > std::exchange(peak_seen_, peak)) {
      end.ending.usage.peak_memory_mb = (peak + mebibyte - 1) / mebibyte;
    }
    return end;
  } catch (const GuestLost&) {
    // Memory that belongs to no process, such as a full /dev/shm, can cost the guest its life.
    Ending ending{.signal = SIGKILL, .reason = EndReason::signaled};
    name_limit_met(ending);
    std::exchange(sandbox_, nullptr)->kill_and_wait();
    if (ending.reason != EndReason::memory_limit) {
      throw;
    }
    return {.ending = ending, .workspace_touched = true};
  } catch (const std::exception&) {
    std::exchange(sandbox_, nullptr)->kill_and_wait();
    throw;
  }
}

void LocalEnvironment::start() {
  // Until it is ready, a failure must not leave it in place.
  std::unique_ptr<Sandbox> sandbox = std::move(sandbox_);
  std::optional<GuestFailure> failure;
  try {
    if (!sandbox) {
      sandbox = std::make_unique<Sandbox>(host_, folder_, limits_, host_.ids.scope_for(spec_));
    }
    const Time mounted_at = folder_.note_mount();
    layers_ = sandbox->add_workspace(folder_, spec_, network_);
    layers_.mounted_at = std::max(layers_.mounted_at, mounted_at);
    failure = sandbox->await_set_up();
  } catch (const SystemError& error) {
    failure = {error.what(), error.code()};
  }
  if (failure) {
    throw StartFailure(failure->message, failure->error_number,
                       HostRestrictions::read(host_.options.guest_program));
  }
  sandbox_ = std::move(sandbox);
  events_seen_ = {};
  peak_seen_ = 0;
}

void LocalEnvironment::name_limit_met(Ending& ending) {
  const LimitEvents before = std::exchange(events_seen_, sandbox_->cgroup().events());
  if (!has_failed_by_itself(ending)) {
    return;
  }
  if (events_seen_.out_of_memory > before.out_of_memory) {
    ending.reason = EndReason::memory_limit;
  } else if (events_seen_.refused_forks > before.refused_forks) {
    ending.reason = EndReason::pids_limit;
  }
}

}  // namespace provost
