// A guest's commands: those that run, and those whose outcome a daemon may still ask for.
#pragma once

#include <poll.h>

#include <list>
#include <vector>

#include "base/frame.h"
#include "contract/limit_events.h"
#include "guest/outbound.h"
#include "guest/running_command.h"

namespace provost {

class CommandTable {
 public:
  using Clock = RunningCommand::Clock;

  CommandTable(Surroundings& around, Outbound& outbound) : around_(around), outbound_(outbound) {}

  // Or follows the command that has this id.
  void start(std::uint32_t channel, CommandStart start, std::vector<Descriptor> cgroup_files);
  // One that is about the command on its channel.
  void handle(const Frame& frame);
  void forget(std::string_view id);
  void lose_daemon();

  // Meanwhile only Provost's own programs begin. The others wait.
  void set_frozen(bool is_frozen);
  // Meanwhile no others run at all.
  void set_expired(bool has_expired);
  // Also if its command has ended.
  void kill_tree(const ProcessTree& tree, EndReason reason);

  // For a process that has ended and is not yet reaped. Null if it is of no running command.
  RunningCommand* find_owner(pid_t pid);

  // Appends to `watched`. serve() takes those entries back, before the table changes.
  void watch(std::vector<pollfd>& watched) const;
  void serve(std::span<const pollfd> watched);

  Clock::time_point next_step() const;
  // Does what is due, and concludes the commands that are over.
  void advance();
  // Sends the endings, each after all of its command's output.
  void report();

 private:
  struct Entry {
    Entry(std::uint32_t channel, CommandStart start, std::vector<Descriptor> cgroup_files,
          Surroundings& around)
        : command(channel, std::move(start), std::move(cgroup_files), around) {}

    RunningCommand command;
    std::uint64_t refusals_before = 0;
    LimitEvents limit_events_before;
    bool is_draining = false;  // it waits only for its last connections to leave
    bool is_reported = false;
  };

  bool is_living() const { return around_.tags.has_value(); }
  std::string find_obstacle(const CommandStart& start) const;
  void follow(Entry& entry, std::uint32_t channel, const CommandStart& start);
  void begin(Entry& entry);
  void conclude(Entry& entry);
  void send_end(std::uint32_t channel, const CommandEnd& end);

  Surroundings& around_;
  Outbound& outbound_;
  std::list<Entry> running_;
  std::list<Entry> ended_;  // oldest first
  LimitEvents limit_events_claimed_;
  bool is_frozen_ = false;
  bool has_expired_ = false;
  std::vector<ProcessTree> doomed_;  // of commands that have ended; killed until nothing is left
  Clock::time_point next_kill_;
};

}  // namespace provost
