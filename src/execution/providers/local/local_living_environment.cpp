#include "execution/providers/local/local_living_environment.h"

#include <unistd.h>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "execution/providers/boundary_check.h"
#include "execution/providers/command_exchange.h"

namespace provost {
namespace {

CgroupParents cgroups_of(const GuestRecord& record) {
  CgroupParents cgroups;
  for (const Controller controller : {Controller::memory, Controller::pids, Controller::cpu}) {
    const auto found = record.cgroups.find(std::string(name_of(controller)));
    if (found != record.cgroups.end()) {
      cgroups[controller] = found->second;
    }
  }
  return cgroups;
}

}  // namespace

// Lifts the environment's limits for a program such as the collector, but never for a command.
class LocalLivingEnvironment::RoomForOwnProgram {
 public:
  RoomForOwnProgram(LocalLivingEnvironment& environment, Program program)
      : environment_(environment),
        is_made_(program != Program::argv && program != Program::files &&
                 program != Program::probe && program != Program::screen &&
                 (environment.guest().is_frozen() || !environment.is_busy())) {
    if (is_made_) {
      const std::scoped_lock lock(environment_.mutex_);
      environment_.cgroup_.set_limits(environment_.record_.own_program_limits);
      ++environment_.programs_with_room_;
    }
  }
  RoomForOwnProgram(const RoomForOwnProgram&) = delete;
  RoomForOwnProgram& operator=(const RoomForOwnProgram&) = delete;

  ~RoomForOwnProgram() {
    try {
      const std::scoped_lock lock(environment_.mutex_);
      if (is_made_ && --environment_.programs_with_room_ == 0 && environment_.is_alive()) {
        environment_.cgroup_.set_limits(environment_.record_.command_limits);
      }
    } catch (const std::exception& error) {
      log_line(error.what());  // the next command tries again, and fails if this still does
    }
  }

 private:
  LocalLivingEnvironment& environment_;
  bool is_made_;
};

std::unique_ptr<LivingEnvironment> LocalLivingEnvironment::take_over(
    LocalHost& host, StreamWatcher& watcher, const EnvironmentFolder& folder,
    const EnvironmentSpec& spec, LocalEnvironment& started, std::optional<Time> expires_at) {
  Sandbox& sandbox = started.sandbox();
  GuestRecord record{.process = sandbox.process().identity(),
                     .is_in_image = spec.origin.image.has_value(),
                     .boundary = started.boundary(),
                     .layers = started.layers(),
                     .command_limits = started.limits().commands,
                     .own_program_limits = started.limits().own_programs};
  for (const auto& [controller, group] : sandbox.cgroup().own()) {
    record.cgroups.emplace(name_of(controller), group);
  }
  // Neither needs a sync, since no guest outlives the machine's memory.
  write_file(folder.guest_record(), to_json_text(record));
  unlink(folder.guest_socket().c_str());
  const Descriptor listener = listen_on_path(folder.guest_socket());

  GuestStream stream = sandbox.guest().take_stream();
  stream.send(encode_frame(GuestFrame::live_on, to_json_text(Expiry{expires_at})), {&listener, 1});
  auto living = std::make_unique<LocalLivingEnvironment>(
      host, folder, std::move(record), LivingConnection::open(std::move(stream), watcher));
  sandbox.process().release();
  sandbox.cgroup().release();
  return living;
}

std::unique_ptr<LivingEnvironment> LocalLivingEnvironment::attach(LocalHost& host,
                                                                  StreamWatcher& watcher,
                                                                  const EnvironmentFolder& folder) {
  Descriptor stream =
      status_of(folder.guest_socket()) ? connect_to_path(folder.guest_socket()) : Descriptor();
  if (!stream) {
    return nullptr;
  }
  std::shared_ptr<LivingConnection> guest;
  try {
    guest = LivingConnection::open(GuestStream(std::move(stream)), watcher);
  } catch (const GuestLost& lost) {
    log_line("cannot take up " + folder.path() + ": " + lost.what());
    folder.release_host();
    return nullptr;
  }
  auto living = std::make_unique<LocalLivingEnvironment>(
      host, folder,
      from_json_text<GuestRecord>(read_file(folder.guest_record()), folder.guest_record()),
      std::move(guest));
  // The last daemon may have died while it had lifted the limits.
  const GuestRecord& record = living->record_;
  Cgroup(cgroups_of(record), record.own_program_limits).set_limits(record.command_limits);
  return living;
}

LocalLivingEnvironment::LocalLivingEnvironment(LocalHost& host, const EnvironmentFolder& folder,
                                               GuestRecord record,
                                               std::shared_ptr<LivingConnection> guest)
    : GuestEnvironment(std::move(guest)),
      host_(host),
      record_(std::move(record)),
      command_cgroups_(host.cgroups, folder),
      cgroup_(cgroups_of(record_), record_.command_limits) {}

Ending LocalLivingEnvironment::run(const Command& command, const CommandLinks& links) {
  const RoomForOwnProgram room(*this, command.program);
  if (const std::scoped_lock lock(mutex_); programs_with_room_ == 0 && is_alive()) {
    cgroup_.set_limits(record_.command_limits);
  }
  const CommandCgroup own = is_alive()
                                ? command_cgroups_.make(command, cgroup_, record_.command_limits)
                                : CommandCgroup();
  // A command that is taken up again may have met a limit while no daemon was there.
  const LimitEvents before = links.resume_at ? LimitEvents() : cgroup_.events();
  CommandEnd end = run_in_guest(command, links, own);
  command_cgroups_.finish(own, end.ending);
  check_started(end);
  if (has_failed_by_itself(end.ending)) {
    end.had_neighbours |= links.resume_at.has_value();
    const LimitEvents after = cgroup_.events();
    const std::scoped_lock lock(mutex_);
    blame_limit(end, before, after, events_claimed_);
  }
  return end.ending;
}

CommandEnd LocalLivingEnvironment::run_in_guest(const Command& command, const CommandLinks& links,
                                                const CommandCgroup& own) {
  try {
    return guest().run(command, links, own.join_files);
  } catch (const GuestLost&) {
    if (const std::optional<Process> first = Process::find(record_.process)) {
      first->kill_and_wait();
    }
    throw;
  }
}

void LocalLivingEnvironment::check_boundary() {
  std::vector<std::string> forbidden;
  std::vector<std::string> own_paths = host_.options.own_paths;
  own_paths.push_back(host_.options.folder);
  for (const std::string& path : own_paths) {
    if (const auto status = status_of(path); status && is_utf8(path)) {
      forbidden.push_back(fmt::format("{}:{}:{}", status->st_dev, status->st_ino, path));
    }
  }
  require_confinement(*this, record_.is_in_image, forbidden);
}

}  // namespace provost
