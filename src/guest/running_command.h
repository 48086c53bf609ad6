// One command, from its start until none of its processes is left.
//
// A command ends when its main process does. Timeout, cancel and limits take one path: TERM to
// every process, a grace period, KILL to every process, and a look that finds none.
#pragma once

#include <poll.h>
#include <sys/resource.h>

#include <array>
#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "contract/guest_protocol.h"
#include "guest/disk_meter.h"

namespace provost {

class RunningCommand {
 public:
  static constexpr std::size_t pipe_count = 3;

  // Starts it. Frames for the daemon are appended to `outbox`.
  RunningCommand(std::uint32_t number, const CommandStart& start, const GuestSettings& settings,
                 DiskMeter& disk, std::string& outbox);

  std::uint32_t number() const { return number_; }

  void add_input(std::string_view bytes);
  void end_input();
  void signal(int number) const;
  void stop(EndReason reason);
  void note_exit(pid_t pid, int status, const rusage& usage);

  void watch_pipes(std::span<pollfd, pipe_count> pipes, bool wants_output) const;
  void serve_pipes(std::span<const pollfd, pipe_count> pipes);

  Duration time_to_next_step() const;
  // Does what is due. True once no process is left.
  bool advance();
  // Both for when it has ended.
  Ending conclude();
  std::string start_failure() const;

 private:
  using Clock = std::chrono::steady_clock;

  void pass_input();
  bool pass_output(Stream stream);
  void check_limits();
  EndReason find_reason(const Ending& ending);

  std::uint32_t number_;
  const GuestSettings& settings_;
  DiskMeter& disk_;
  std::string& outbox_;
  bool is_limited_;  // Provost's own programs must work on a full disk
  std::uint64_t output_limit_;

  pid_t main_pid_ = 0;
  Descriptor start_failures_;
  Descriptor input_pipe_;
  std::array<Descriptor, 2> output_pipes_;
  std::string input_;
  bool input_ended_ = false;
  std::uint64_t output_bytes_ = 0;

  Clock::time_point started_ = Clock::now();
  Clock::time_point deadline_;
  Clock::time_point next_limit_check_;
  std::optional<Clock::time_point> kill_at_;
  std::optional<EndReason> stop_reason_;
  std::optional<int> main_status_;
  bool disk_was_full_ = false;
  bool processes_were_full_ = false;
  std::chrono::microseconds cpu_time_{};
  long largest_resident_kb_ = 0;
};

}  // namespace provost
