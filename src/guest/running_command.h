// One command, from its start until a daemon has no more use for it.
//
// A command ends when its main process does. Timeout, cancel and limits take one path: TERM to its
// process tree, a grace period, KILL, and a look that finds none. Only in a living environment do
// the other processes of a command that ends by itself live on.
#pragma once

#include <poll.h>
#include <sys/resource.h>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"
#include "contract/guest_protocol.h"
#include "guest/command_input.h"
#include "guest/command_output.h"
#include "guest/disk_meter.h"
#include "guest/process_tree.h"

namespace provost {

using OutputBlock = std::array<char, 256 * kibibyte>;

// What the commands of a guest share.
struct Surroundings {
  const GuestSettings& settings;
  DiskMeter& disk;
  std::string& outbox;
  std::optional<TreeTags> tags;  // in a living environment
  // The output of commands that have ended. Closing it would kill what they left running.
  std::vector<Descriptor> abandoned_pipes;
  // For reading output. It is not on the stack, whose pages an idle guest cannot give back.
  std::unique_ptr<OutputBlock> block;
};

class RunningCommand {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t pipe_count = 3;

  // It waits for begin(), which is due when is_waiting().
  RunningCommand(std::uint32_t channel, CommandStart start, std::vector<Descriptor> cgroup_files,
                 Surroundings& around);

  const std::string& id() const { return start_.command.id; }
  bool is_own_program() const { return !counts_as_command(start_.command.program); }
  bool is_waiting() const { return main_pid_ == 0 && !end_ && !stop_reason_; }
  const ProcessTree& tree() const { return tree_; }
  pid_t main_pid() const { return main_status_ ? 0 : main_pid_; }
  CommandOutput& output() { return output_; }
  const CommandOutput& output() const { return output_; }

  void begin();
  void note_neighbour() { had_neighbours_ = true; }

  // To the daemon that follows it, if it has got as far as trying its program.
  void report_pid();

  void add_input(std::string_view bytes);
  void end_input();
  void resize(TerminalSize size);
  void signal(int number);
  void stop(EndReason reason, Duration grace = stop_grace);
  void lose_daemon();
  // The daemon that follows it now has no more input for it.
  void cut_input();
  // Its timeout stands still meanwhile, and it is stopped without grace.
  void set_frozen(bool is_frozen);
  void note_exit(pid_t pid, int status, const rusage& usage);

  void watch_pipes(std::span<pollfd, pipe_count> pipes, bool wants_output) const;
  void serve_pipes(std::span<const pollfd, pipe_count> pipes);

  Clock::time_point next_step() const;
  // Does what is due. True once it waits only for conclude().
  bool advance();
  CommandEnd& conclude();
  // Set by conclude().
  const std::optional<CommandEnd>& end() const { return end_; }

 private:
  bool is_living() const { return around_.tags.has_value(); }
  bool is_limited() const;
  bool spares_leftovers() const { return is_living() && !is_own_program() && !stop_reason_; }
  std::array<Descriptor, 3> connect_streams();
  void prepare_process();
  void note_start(bool has_failed);
  void pass_input();
  std::size_t pass_output(Stream stream);
  void pass_last_output();
  void check_limits();
  bool has_met_disk_limit(bool failed);
  EndReason find_reason(const Ending& ending);

  CommandStart start_;
  std::vector<Descriptor> cgroup_files_;
  Surroundings& around_;
  ProcessTree tree_;
  pid_t main_pid_ = 0;
  Descriptor start_failures_;
  std::string start_failure_;
  bool awaits_start_ = false;
  bool has_started_ = false;

  CommandInput input_;
  CommandOutput output_;
  std::array<Descriptor, 2> output_pipes_;
  Descriptor inner_terminal_;  // held, so that closing its own streams does not hang a command up
  std::uint64_t output_bytes_ = 0;
  bool input_was_cut_ = false;

  Clock::time_point started_ = Clock::now();
  Clock::time_point deadline_ = Clock::time_point::max();
  Clock::time_point next_limit_check_ = Clock::time_point::max();
  Clock::time_point kill_at_ = Clock::time_point::max();
  Clock::time_point next_look_ = Clock::time_point::max();  // for what is left of its tree
  std::optional<Clock::time_point> frozen_since_;
  std::optional<EndReason> stop_reason_;
  std::optional<int> main_status_;
  bool is_over_ = false;
  std::optional<CommandEnd> end_;

  bool had_neighbours_ = false;
  std::int64_t bytes_written_ = 0;
  std::int64_t disk_use_at_start_ = 0;
  bool disk_was_full_ = false;
  bool processes_were_full_ = false;
  std::chrono::microseconds cpu_time_{};
  long largest_resident_kb_ = 0;
};

}  // namespace provost
