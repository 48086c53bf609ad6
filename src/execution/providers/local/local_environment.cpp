#include "execution/providers/local/local_environment.h"

#include <csignal>

#include "base/codec.h"
#include "base/unix_socket.h"
#include "execution/providers/local/planner.h"
#include "execution/providers/local/start_failure.h"

namespace provost {
namespace {

// Each is a step of contain() or of the launch, and the sandbox does not start if one fails.
std::vector<std::string> hardening() {
  return {"user_namespace",  "mount_namespace",   "pid_namespace",     "network_namespace",
          "ipc_namespace",   "uts_namespace",     "cgroup_namespace",  "not_root_on_host",
          "no_capabilities", "no_new_privileges", "seccomp_allowlist", "read_only_system"};
}

void send_plan(int socket, const PlannedSandbox& planned) {
  std::vector<int> numbers;
  numbers.reserve(planned.descriptors.size());
  for (const Descriptor& descriptor : planned.descriptors) {
    numbers.push_back(descriptor.get());
  }
  const std::string plan = to_json_text(planned.plan, Emit::set_only);
  try {
    send_with_descriptors(socket, encode_frame(GuestFrame::set_up, plan), numbers);
  } catch (const SystemError& error) {
    // A guest that has already given up has left its reason to be read.
    if (error.code() != EPIPE) {
      throw;
    }
  }
}

}  // namespace

LocalEnvironment::LocalEnvironment(LocalHost& host, const std::string& environment_id,
                                   EnvironmentSpec spec)
    : host_(host),
      spec_(std::move(spec)),
      limits_(choose_limits(spec_, host.options.default_limits, host.cgroups, host.capacity)),
      boundary_{.hardening = hardening(), .limits = limits_.report},
      folder_(host.environments_folder, environment_id),
      cgroup_(host.cgroups, environment_id, limits_.commands.cpu.has_value()) {
  start();
}

Ending LocalEnvironment::run(const Command& command, const CommandLinks& links) {
  if (!guest_ && limits_.disk_in_memory) {
    throw Error("the environment's files were held in memory, and ended with it");
  }
  cgroup_.set_limits(command.program == Program::argv ? limits_.commands : limits_.own_programs);
  if (!guest_) {
    start();
  }
  RunningGuest& guest = guest_.value();
  may_have_changed_ = true;
  Ending ending;
  try {
    const CommandEnd end = guest.connection.run(command, links);
    ending = end.ending;
    may_have_changed_ = end.workspace_touched || spec_.write;
  } catch (const std::exception&) {
    guest.process.kill_and_wait();
    guest_.reset();
    // Memory that belongs to no process, such as a full /dev/shm, can cost the guest its life.
    ending = {.signal = SIGKILL, .reason = EndReason::signaled};
    name_limit_met(ending);
    if (ending.reason != EndReason::memory_limit) {
      throw;
    }
  }
  name_limit_met(ending);
  if (const std::optional<std::uint64_t> peak = cgroup_.peak_memory()) {
    ending.usage.peak_memory_mb = (*peak + mebibyte - 1) / mebibyte;
  }
  return ending;
}

void LocalEnvironment::start() {
  std::optional<GuestFailure> failure;
  try {
    failure = launch_guest().connection.await_ready();
  } catch (const SystemError& error) {
    failure = {error.what(), error.code()};
  }
  if (failure) {
    guest_.reset();
    throw StartFailure(failure->message, failure->error_number,
                       HostRestrictions::read(host_.options.guest_program));
  }
}

LocalEnvironment::RunningGuest& LocalEnvironment::launch_guest() {
  const Time made = folder_.create(cgroup_.folders());
  cgroup_.create(limits_.commands);
  Launched launched = host_.launcher.launch(LaunchKind::sandbox, cgroup_.open_v2_folder().get());
  folder_.note_guest(launched.process);
  host_.ids.apply_to(launched.process.pid());
  folder_.make_files_folder(host_.ids.host_uid(), host_.ids.host_gid());

  const PlannedSandbox planned = plan_sandbox(host_, spec_, limits_, cgroup_, folder_.files());
  send_plan(launched.socket.get(), planned);
  layers_ = planned.layers;
  layers_.mounted_at = made;
  return guest_.emplace(std::move(launched.process), GuestConnection(std::move(launched.socket)));
}

// A limit that a command met and got over is not why it ended.
void LocalEnvironment::name_limit_met(Ending& ending) {
  const LimitEvents before = std::exchange(events_seen_, cgroup_.events());
  const bool ended_by_itself =
      ending.reason == EndReason::exited || ending.reason == EndReason::signaled;
  if (!ended_by_itself || ending.succeeded()) {
    return;
  }
  if (events_seen_.out_of_memory > before.out_of_memory) {
    ending.reason = EndReason::memory_limit;
  } else if (events_seen_.refused_forks > before.refused_forks) {
    ending.reason = EndReason::pids_limit;
  }
}

}  // namespace provost
