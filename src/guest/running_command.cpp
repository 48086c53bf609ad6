#include "guest/running_command.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/files.h"
#include "base/frame.h"
#include "guest/processes.h"
#include "guest/spawn.h"
#include "guest/terminal.h"

namespace provost {
namespace {

// How long processes that outlive the main one may go on writing, as `cmd > >(tee log)` needs.
constexpr Duration drain_time(100);
constexpr Duration limit_check_interval(50);
constexpr auto never = RunningCommand::Clock::time_point::max();
constexpr auto longest_timeout = std::chrono::years(100);
// Even reading files dirties a few blocks, for their access times.
constexpr std::int64_t smallest_write_of_note = 64 * kibibyte;

std::chrono::microseconds as_duration(const timeval& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

// The guest must keep some for looking at processes. The kernel hands out the lowest free number.
void check_descriptors_left(const Descriptor& newest) {
  constexpr rlim_t reserve = 64;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (static_cast<rlim_t>(newest.get()) + reserve > limit.rlim_cur) {
    throw SystemError(EMFILE, "connect another command to the environment");
  }
}

}  // namespace

RunningCommand::RunningCommand(std::uint32_t channel, CommandStart start,
                               std::vector<Descriptor> cgroup_files, Surroundings& around)
    : start_(std::move(start)),
      cgroup_files_(std::move(cgroup_files)),
      around_(around),
      tree_(is_living() ? around.tags->make_tree(start_.command.program) : ProcessTree()),
      output_(around.outbox, channel, is_living() ? output_window_of(start_.command.program) : 0,
              is_living() && !id().empty() ? around.settings.storage_folder : "") {
  if (!start_.has_input && !start_.command.terminal) {
    input_.end();
  }
}

void RunningCommand::begin() {
  // What was measured may have gone since, like the file of a write that was stopped.
  if (is_living() && around_.disk.is_far_over()) {
    around_.disk.check(DiskMeter::Look::thorough);
  }
  started_ = Clock::now();
  disk_use_at_start_ = around_.disk.measured();
  try {
    const std::array<Descriptor, 3> streams = connect_streams();
    Pipe failures = make_pipe();
    check_descriptors_left(failures.write_end);
    GuestSettings settings = around_.settings;
    if (start_.command.terminal) {
      settings.variables = variables_for_terminal(std::move(settings.variables));
    }
    // A file that can never fit could be whole, and in its place, before the next measurement.
    if (start_.command.program == Program::files && settings.measure_disk &&
        !settings.writes_to_host) {
      settings.file_size_limit = settings.disk_limit;
    }
    // Or each further command could add what it manages to write before it is stopped.
    if (is_living() && around_.disk.is_far_over()) {
      settings.file_size_limit = 1;
    }
    main_pid_ =
        spawn(start_.command, settings, {streams[0].get(), streams[1].get(), streams[2].get()},
              failures.write_end.get(), [this] { prepare_process(); });
    start_failures_ = std::move(failures.read_end);
    set_nonblocking(start_failures_.get());
    awaits_start_ = start_.wants_pid && !is_own_program();
  } catch (const SystemError& error) {
    start_failure_ = error.what();
    if (error.code() == EAGAIN) {
      start_failure_ += "; the environment has as many processes as its limit allows";
    }
    stop(EndReason::signaled);
    return;
  }
  cgroup_files_.clear();
  if (start_.command.timeout > Duration::zero() && start_.command.timeout < longest_timeout) {
    deadline_ = started_ + start_.command.timeout;
  }
  if (is_limited() && (!is_living() || around_.settings.process_limit > 0)) {
    next_limit_check_ = started_ + limit_check_interval;
  }
}

// Provost's programs that bring changes in and out must work on a full disk.
bool RunningCommand::is_limited() const {
  return !is_own_program() || start_.command.program == Program::files;
}

void RunningCommand::prepare_process() {
  if (is_living()) {
    around_.tags->join(tree_);
  }
  for (const Descriptor& file : cgroup_files_) {
    check_call(write(file.get(), "0", 1), "join the command's cgroup");
  }
  if (start_.command.terminal) {
    take_controlling_terminal();
  }
}

void RunningCommand::note_start(bool has_failed) {
  has_started_ = !has_failed;
  awaits_start_ = false;
  report_pid();
}

void RunningCommand::report_pid() {
  if (has_started_ && output_.channel()) {
    around_.outbox +=
        encode_frame(GuestFrame::started, std::to_string(main_pid_), *output_.channel());
  }
}

void RunningCommand::signal(int number) {
  constexpr std::array ending_signals{SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM};
  if (is_waiting() && std::ranges::count(ending_signals, number) > 0) {
    stop(EndReason::signaled);
    main_status_ = number;
  }
  // The process leads its group only once it has got that far.
  if (main_pid() != 0 && !(frozen_since_ && number == SIGCONT) && kill(-main_pid_, number) < 0) {
    kill(main_pid_, number);
  }
}

void RunningCommand::stop(EndReason reason, Duration grace) {
  if (main_status_) {
    return;
  }
  if (main_pid_ == 0) {
    stop_reason_ = reason;
    main_status_ = SIGKILL;
    is_over_ = true;
    return;
  }
  const bool is_first = !stop_reason_;
  const bool has_grace = grace > Duration::zero() && !frozen_since_;
  stop_reason_ = stop_reason_.value_or(reason);
  kill_at_ = std::min(kill_at_, Clock::now() + (has_grace ? grace : Duration::zero()));
  if (is_first && !frozen_since_) {
    if (ProcessTree::of(main_pid_) != tree_ && is_living()) {
      kill(main_pid_, SIGTERM);  // it has not got as far as its tag
    }
    tree_.signal(SIGTERM);
    if (start_.command.terminal) {
      kill(main_pid_, SIGHUP);  // an interactive shell ignores TERM
    }
    tree_.signal(SIGCONT);
  }
}

void RunningCommand::lose_daemon() {
  output_.unfollow();
  // An end of input would pass for the end of an upload.
  if (id().empty() || (is_own_program() && input_.is_open())) {
    stop(EndReason::cancelled);
  }
}

void RunningCommand::cut_input() {
  if (input_.is_open() && !start_.command.terminal && !is_own_program()) {
    input_was_cut_ = input_.has_had_bytes();
    input_.end();
  }
}

void RunningCommand::set_frozen(bool is_frozen) {
  if (is_own_program() || is_frozen == frozen_since_.has_value()) {
    return;
  }
  const auto time = Clock::now();
  if (!is_frozen && deadline_ != never) {
    deadline_ += time - *frozen_since_;
  }
  frozen_since_ = is_frozen ? std::optional(time) : std::nullopt;
  if (is_frozen && stop_reason_) {
    kill_at_ = time;
  }
}

void RunningCommand::note_exit(pid_t pid, int status, const rusage& usage) {
  const auto time = Clock::now();
  cpu_time_ += as_duration(usage.ru_utime) + as_duration(usage.ru_stime);
  largest_resident_kb_ = std::max(largest_resident_kb_, usage.ru_maxrss);
  bytes_written_ += usage.ru_oublock * 512;
  if (pid == main_pid()) {
    main_status_ = status;
    inner_terminal_.close();
    if (!stop_reason_) {
      kill_at_ = time + drain_time;
    }
    const std::uint64_t process_limit = around_.settings.process_limit;
    if (status != 0 && process_limit > 0) {
      processes_were_full_ |= count_threads() + 1 >= std::max(process_limit, 2UL);
    }
  }
  if (main_status_) {
    next_look_ = time;
  }
}

RunningCommand::Clock::time_point RunningCommand::next_step() const {
  if (is_over_) {
    return never;
  }
  const bool can_time_out = !frozen_since_ && !stop_reason_ && !main_status_;
  return std::min({can_time_out ? deadline_ : never, kill_at_, next_look_, next_limit_check_});
}

bool RunningCommand::advance() {
  if (is_over_) {
    return !end_;
  }
  const auto time = Clock::now();
  if (time >= deadline_ && !frozen_since_) {
    stop(EndReason::timeout);
  }
  if (time >= next_limit_check_) {
    check_limits();
    next_limit_check_ = Clock::now() + limit_check_interval;
  }
  const bool is_drained = main_status_ && !stop_reason_ && !output_pipes_[0] && !output_pipes_[1];
  if (is_drained || time >= kill_at_) {
    if (spares_leftovers()) {
      is_over_ = true;
      return true;
    }
    if (main_pid() != 0) {
      kill(main_pid_, SIGKILL);
    }
    is_over_ = !tree_.signal(SIGKILL) && main_status_;
    kill_at_ = Clock::now() + kill_interval;
    next_look_ = never;
  } else if (time >= next_look_) {
    is_over_ = spares_leftovers() ? !any_process_left() : tree_.is_empty();
    next_look_ = never;
  }
  return is_over_;
}

CommandEnd& RunningCommand::conclude() {
  input_.close();
  inner_terminal_.close();
  pass_last_output();
  Ending ending;
  const int status = main_status_.value_or(0);
  if (WIFSIGNALED(status)) {
    ending.signal = WTERMSIG(status);
  } else {
    ending.exit_code = WEXITSTATUS(status);
  }
  ending.reason = find_reason(ending);
  ending.usage = {
      .wall_ms = static_cast<std::uint64_t>((Clock::now() - started_) / Duration(1)),
      .cpu_ms = static_cast<std::uint64_t>(cpu_time_ / Duration(1)),
      .peak_memory_mb = (static_cast<std::uint64_t>(largest_resident_kb_) + 1023) / 1024};
  if (start_failures_) {
    std::array<char, 2 * kibibyte> reason;
    const ssize_t size = read(start_failures_.get(), reason.data(), reason.size());
    start_failure_.assign(reason.data(), std::max<ssize_t>(size, 0));
  }
  if (awaits_start_) {
    note_start(!start_failure_.empty());
  }
  start_failures_.close();
  cgroup_files_.clear();
  return end_.emplace(CommandEnd{
      .ending = ending, .had_neighbours = had_neighbours_, .start_failure = start_failure_});
}

void RunningCommand::check_limits() {
  const DiskLevel level = is_living() ? DiskLevel::has_room : around_.disk.check();
  disk_was_full_ |= level != DiskLevel::has_room;
  if (level == DiskLevel::overrun) {
    // Every moment of grace would add to what is over the limit.
    stop(EndReason::disk_limit, Duration::zero());
  }
  if (around_.settings.process_limit > 0) {
    processes_were_full_ |= count_threads() >= around_.settings.process_limit;
  }
}

bool RunningCommand::has_met_disk_limit(bool failed) {
  DiskMeter& disk = around_.disk;
  if (!is_living()) {
    const bool is_thorough = failed || around_.settings.file_size_limit > 0;
    const auto look = is_thorough ? DiskMeter::Look::thorough : DiskMeter::Look::quick;
    return (failed && disk_was_full_) || disk.check(look) != DiskLevel::has_room;
  }
  // The disk may have been filled by an earlier command, or by a neighbour.
  disk.note_written(bytes_written_);
  const bool has_written = bytes_written_ >= smallest_write_of_note;
  const bool is_suspect = has_written || (failed && !had_neighbours_);
  return is_suspect && disk.check(DiskMeter::Look::if_nearly_full) != DiskLevel::has_room &&
         (disk.measured() > disk_use_at_start_ || (failed && (has_written || disk.is_far_over())));
}

// A limit that a command met and got over is not why it ended.
EndReason RunningCommand::find_reason(const Ending& ending) {
  if (stop_reason_) {
    return *stop_reason_;
  }
  const bool failed = ending.exit_code != 0;
  if (is_limited() && has_met_disk_limit(failed)) {
    return EndReason::disk_limit;
  }
  if (is_limited() && failed && processes_were_full_) {
    return EndReason::pids_limit;
  }
  return ending.signal ? EndReason::signaled : EndReason::exited;
}

}  // namespace provost
