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

namespace provost {
namespace {

// How long processes that outlive the main one may go on writing, as `cmd > >(tee log)` needs.
constexpr Duration drain_time(100);
constexpr Duration limit_check_interval(50);
constexpr Duration kill_interval(5);

std::chrono::microseconds as_duration(const timeval& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

}  // namespace

RunningCommand::RunningCommand(std::uint32_t number, const CommandStart& start,
                               const GuestSettings& settings, DiskMeter& disk, std::string& outbox)
    : number_(number),
      settings_(settings),
      disk_(disk),
      outbox_(outbox),
      is_limited_(start.command.program == Program::argv),
      output_limit_(start.command.output_limit),
      deadline_(started_ + start.command.timeout),
      next_limit_check_(started_ + limit_check_interval) {
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  Pipe failures = make_pipe();
  if (start.has_input) {
    input_pipe_ = std::move(input.write_end);
    set_nonblocking(input_pipe_.get());
  }
  output_pipes_ = {std::move(output.read_end), std::move(errors.read_end)};
  for (const Descriptor& pipe : output_pipes_) {
    set_nonblocking(pipe.get());
  }
  main_pid_ = spawn(start.command, settings,
                    {input.read_end.get(), output.write_end.get(), errors.write_end.get()},
                    failures.write_end.get());
  start_failures_ = std::move(failures.read_end);
}

void RunningCommand::add_input(std::string_view bytes) {
  if (input_pipe_) {
    input_ += bytes;
    pass_input();
  }
}

void RunningCommand::end_input() {
  input_ended_ = true;
  pass_input();
}

void RunningCommand::signal(int number) const {
  // The process leads its group only once it has got that far.
  if (!main_status_ && kill(-main_pid_, number) < 0) {
    kill(main_pid_, number);
  }
}

void RunningCommand::stop(EndReason reason) {
  if (stop_reason_ || main_status_) {
    return;
  }
  stop_reason_ = reason;
  // Every moment of grace would add to what is over the limit.
  const bool is_urgent = reason == EndReason::disk_limit;
  kill_at_ = Clock::now() + (is_urgent ? Duration::zero() : stop_grace);
  kill(-1, SIGTERM);
  kill(-1, SIGCONT);
}

void RunningCommand::note_exit(pid_t pid, int status, const rusage& usage) {
  if (WIFSTOPPED(status)) {
    return;
  }
  cpu_time_ += as_duration(usage.ru_utime) + as_duration(usage.ru_stime);
  largest_resident_kb_ = std::max(largest_resident_kb_, usage.ru_maxrss);
  if (pid != main_pid_ || main_status_) {
    return;
  }
  main_status_ = status;
  kill_at_ = kill_at_.value_or(Clock::now() + drain_time);
  if (status != 0 && settings_.process_limit > 0) {
    processes_were_full_ |= count_threads() + 1 >= std::max(settings_.process_limit, 2UL);
  }
}

void RunningCommand::watch_pipes(std::span<pollfd, pipe_count> pipes, bool wants_output) const {
  pipes[0] = {input_.empty() ? -1 : input_pipe_.get(), POLLOUT};
  pipes[1] = {wants_output ? output_pipes_[0].get() : -1, POLLIN};
  pipes[2] = {wants_output ? output_pipes_[1].get() : -1, POLLIN};
}

void RunningCommand::serve_pipes(std::span<const pollfd, pipe_count> pipes) {
  if (pipes[0].revents != 0) {
    pass_input();
  }
  if (pipes[1].revents != 0) {
    pass_output(Stream::standard_output);
  }
  if (pipes[2].revents != 0) {
    // A program often complains of a full disk just before it frees the space.
    disk_was_full_ |= !settings_.measure_disk && disk_.check() != DiskLevel::has_room;
    pass_output(Stream::standard_error);
  }
}

Duration RunningCommand::time_to_next_step() const {
  const auto next = std::min(kill_at_.value_or(deadline_), next_limit_check_);
  return std::max(std::chrono::ceil<Duration>(next - Clock::now()), Duration::zero());
}

bool RunningCommand::advance() {
  const auto time = Clock::now();
  if (time >= deadline_) {
    stop(EndReason::timeout);
  }
  if (time >= next_limit_check_) {
    check_limits();
    next_limit_check_ = Clock::now() + limit_check_interval;
  }
  const bool is_drained = main_status_ && !stop_reason_ && !output_pipes_[0] && !output_pipes_[1];
  if (kill_at_ && (time >= *kill_at_ || is_drained)) {
    kill(-1, SIGKILL);
    kill_at_ = time + kill_interval;
  }
  return main_status_ && !any_process_left();
}

Ending RunningCommand::conclude() {
  while (pass_output(Stream::standard_output) || pass_output(Stream::standard_error)) {
  }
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
  return ending;
}

std::string RunningCommand::start_failure() const {
  return read_to_end(start_failures_.get(), 2 * kibibyte, "the reason for a failed start");
}

void RunningCommand::pass_input() {
  if (!input_.empty()) {
    const ssize_t count = write(input_pipe_.get(), input_.data(), input_.size());
    if (count > 0) {
      input_.erase(0, count);
      outbox_ += encode_frame(GuestFrame::input_taken, std::to_string(count), number_);
    } else if (errno != EAGAIN && errno != EINTR) {
      input_.clear();
      input_ended_ = true;
    }
  }
  if (input_.empty() && input_ended_) {
    input_pipe_.close();
  }
}

// False if there was nothing to read.
bool RunningCommand::pass_output(Stream stream) {
  Descriptor& pipe = output_pipes_.at(static_cast<std::size_t>(stream));
  std::array<char, 64 * kibibyte> block;
  const ssize_t count = pipe ? read(pipe.get(), block.data(), block.size()) : 0;
  if (count <= 0) {
    if (count == 0) {
      pipe.close();
    }
    return false;
  }
  std::string_view bytes(block.data(), count);
  if (output_limit_ > 0 && bytes.size() > output_limit_ - output_bytes_) {
    bytes = bytes.substr(0, output_limit_ - output_bytes_);
    stop(EndReason::output_limit);
    // Output is lost even if the main process has already ended.
    stop_reason_ = stop_reason_.value_or(EndReason::output_limit);
  }
  output_bytes_ += bytes.size();
  if (!bytes.empty()) {
    const auto type = stream == Stream::standard_output ? GuestFrame::standard_output
                                                        : GuestFrame::standard_error;
    append_frame(outbox_, {static_cast<std::uint8_t>(type), number_, bytes});
  }
  return true;
}

void RunningCommand::check_limits() {
  if (!is_limited_) {
    return;
  }
  const DiskLevel level = disk_.check();
  disk_was_full_ |= level != DiskLevel::has_room;
  if (level == DiskLevel::overrun) {
    stop(EndReason::disk_limit);
  }
  if (settings_.process_limit > 0) {
    processes_were_full_ |= count_threads() >= settings_.process_limit;
  }
}

// A limit that a command met and got over is not why it ended.
EndReason RunningCommand::find_reason(const Ending& ending) {
  if (stop_reason_) {
    return *stop_reason_;
  }
  const bool failed = ending.exit_code != 0;
  const auto look =
      failed || settings_.file_size_limit > 0 ? DiskMeter::Look::thorough : DiskMeter::Look::quick;
  if (is_limited_ && ((failed && disk_was_full_) || disk_.check(look) != DiskLevel::has_room)) {
    return EndReason::disk_limit;
  }
  if (is_limited_ && failed && processes_were_full_) {
    return EndReason::pids_limit;
  }
  return ending.signal ? EndReason::signaled : EndReason::exited;
}

}  // namespace provost
