#include "guest/command_table.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/codec.h"
#include "base/files.h"
#include "guest/engine_cgroup.h"
#include "guest/processes.h"

namespace provost {
namespace {

// Commands that a daemon has heard the end of, and then failed to forget.
constexpr std::size_t most_unforgotten = 256;

// False at its end.
bool discard_from(const Descriptor& pipe) {
  std::array<char, 64 * kibibyte> block;
  const ssize_t count = read(pipe.get(), block.data(), block.size());
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

}  // namespace

void CommandTable::start(std::uint32_t channel, CommandStart start,
                         std::vector<Descriptor> cgroup_files) {
  outbound_.renew_reports();
  if (!is_living()) {
    start.command.id.clear();
    outbound_.set_network(start.has_network);
  }
  for (std::list<Entry>* entries : {&running_, &ended_}) {
    for (Entry& entry : *entries) {
      if (!start.command.id.empty() && entry.command.id() == start.command.id) {
        follow(entry, channel, start);
        return;
      }
    }
  }
  if (std::string obstacle = find_obstacle(start); !obstacle.empty()) {
    send_end(channel, {.start_failure = std::move(obstacle)});
    return;
  }
  Entry& entry = running_.emplace_back(channel, std::move(start), std::move(cgroup_files), around_);
  if (!is_frozen_ || entry.command.is_own_program()) {
    begin(entry);
  }
}

std::string CommandTable::find_obstacle(const CommandStart& start) const {
  const bool is_own_program = !counts_as_command(start.command.program);
  const std::size_t count = std::ranges::count_if(running_, [&](const Entry& entry) {
    return entry.command.is_own_program() == is_own_program;
  });
  if (start.resume_at) {
    return "the environment does not know the command";
  }
  if (has_expired_ && !is_own_program) {
    return "the environment has expired";
  }
  if (count >= most_commands_at_once) {
    return "the environment already runs " + std::to_string(count) +
           " commands, which is its limit; wait for one to end";
  }
  return "";
}

void CommandTable::follow(Entry& entry, std::uint32_t channel, const CommandStart& start) {
  CommandOutput& output = entry.command.output();
  const std::optional<std::uint32_t> earlier = output.channel();
  if (!output.follow(channel, start.resume_at.value_or(OutputOffsets()))) {
    send_end(channel, {.follow_failure = "the environment no longer holds the command's output "
                                         "from where it was asked for"});
    return;
  }
  if (start.wants_pid) {
    entry.command.report_pid();
  }
  if (!start.has_input) {
    entry.command.cut_input();
  }
  if (earlier) {
    send_end(*earlier, {.follow_failure = "the command is now followed by another caller"});
  }
}

void CommandTable::begin(Entry& entry) {
  if (is_living() && any_process_left()) {
    for (Entry& each : running_) {
      each.command.note_neighbour();
    }
  }
  entry.refusals_before = outbound_.count_refusals();
  if (around_.settings.names_cgroup_limits) {
    entry.limit_events_before = count_limit_events();
  }
  entry.command.begin();
}

void CommandTable::handle(const Frame& frame) {
  const auto type = frame.type_as<GuestFrame>();
  const auto is_addressed = [&](Entry& entry) {
    return entry.command.output().channel() == frame.channel;
  };
  auto found = std::ranges::find_if(running_, is_addressed);
  if (found == running_.end()) {
    // Other frames for a command that has just ended cross its `ended` on the way.
    found = std::ranges::find_if(ended_, is_addressed);
    if (found == ended_.end() ||
        (type != GuestFrame::output_taken && type != GuestFrame::unfollow)) {
      return;
    }
  }
  RunningCommand& command = found->command;
  if (type == GuestFrame::input) {
    command.add_input(frame.payload);
  } else if (type == GuestFrame::end_input) {
    command.end_input();
  } else if (type == GuestFrame::output_taken) {
    command.output().note_taken(from_json_text<OutputTaken>(frame.payload, "the receipt"));
  } else if (type == GuestFrame::resize) {
    command.resize(from_json_text<TerminalSize>(frame.payload, "the size"));
  } else if (type == GuestFrame::signal && !frame.payload.empty()) {
    command.signal(frame.payload.front());
  } else if (type == GuestFrame::unfollow) {
    command.lose_daemon();
  } else if (type == GuestFrame::cancel) {
    command.stop(EndReason::cancelled);
  }
}

void CommandTable::forget(std::string_view id) {
  ended_.remove_if(
      [&](Entry& entry) { return entry.command.id() == id && !entry.command.output().channel(); });
}

void CommandTable::lose_daemon() {
  for (Entry& entry : running_) {
    entry.command.lose_daemon();
  }
  for (Entry& entry : ended_) {
    entry.command.output().unfollow();
  }
}

void CommandTable::set_frozen(bool is_frozen) {
  is_frozen_ = is_frozen;
  for (Entry& entry : running_) {
    if (!entry.command.is_waiting()) {
      entry.command.set_frozen(is_frozen);
    } else if (!is_frozen) {
      begin(entry);
    }
  }
}

void CommandTable::set_expired(bool has_expired) {
  if (std::exchange(has_expired_, has_expired) || !has_expired) {
    return;
  }
  for (Entry& entry : running_) {
    if (!entry.command.is_own_program()) {
      entry.command.stop(EndReason::timeout, Duration::zero());
    }
  }
  for (const pid_t pid : list_processes()) {
    if (const auto tree = ProcessTree::of(pid); tree && !tree->is_of_own_program()) {
      kill_tree(*tree, EndReason::timeout);
    }
  }
}

void CommandTable::kill_tree(const ProcessTree& tree, EndReason reason) {
  for (Entry& entry : running_) {
    if (entry.command.tree() == tree) {
      entry.command.stop(reason, Duration::zero());
    }
  }
  if (std::ranges::count(doomed_, tree) == 0) {
    doomed_.push_back(tree);
  }
}

RunningCommand* CommandTable::find_owner(pid_t pid) {
  for (Entry& entry : running_) {
    if (!is_living() || entry.command.main_pid() == pid) {
      return &entry.command;
    }
  }
  const std::optional<ProcessTree> tree = running_.empty() ? std::nullopt : ProcessTree::of(pid);
  const auto found = std::ranges::find_if(
      running_, [&](const Entry& entry) { return entry.command.tree() == tree; });
  return found == running_.end() ? nullptr : &found->command;
}

void CommandTable::watch(std::vector<pollfd>& watched) const {
  // A handover needs an empty outbox, which endless output would never leave it.
  const bool wants_output = around_.outbox.size() < fullest_outbox && !outbound_.has_handover();
  for (const Entry& entry : running_) {
    watched.resize(watched.size() + RunningCommand::pipe_count);
    entry.command.watch_pipes(std::span(watched).last<RunningCommand::pipe_count>(), wants_output);
  }
  for (const Descriptor& pipe : around_.abandoned_pipes) {
    watched.push_back({pipe.get(), POLLIN});
  }
}

void CommandTable::serve(std::span<const pollfd> watched) {
  for (Entry& entry : running_) {
    entry.command.serve_pipes(watched.first<RunningCommand::pipe_count>());
    watched = watched.subspan(RunningCommand::pipe_count);
  }
  for (std::size_t index = 0; index < watched.size(); ++index) {
    Descriptor& pipe = around_.abandoned_pipes[index];
    if (watched[index].revents != 0 && !discard_from(pipe)) {
      pipe.close();
    }
  }
  std::erase_if(around_.abandoned_pipes, [](const Descriptor& pipe) { return !pipe; });
}

CommandTable::Clock::time_point CommandTable::next_step() const {
  auto next = doomed_.empty() ? Clock::time_point::max() : next_kill_;
  for (const std::list<Entry>* entries : {&running_, &ended_}) {
    for (const Entry& entry : *entries) {
      const bool is_due = entry.is_draining || entry.command.output().can_catch_up();
      next = std::min(next, is_due && !outbound_.has_handover() ? Clock::time_point()
                                                                : entry.command.next_step());
    }
  }
  return next;
}

void CommandTable::advance() {
  if (!doomed_.empty() && Clock::now() >= next_kill_) {
    std::erase_if(doomed_, [](const ProcessTree& tree) { return !tree.signal(SIGKILL); });
    next_kill_ = Clock::now() + kill_interval;
  }
  for (auto next = running_.begin(); next != running_.end();) {
    const auto entry = next++;
    if (!entry->command.advance()) {
      continue;
    }
    entry->is_draining = !is_living() && !outbound_.drain();
    if (!entry->is_draining) {
      conclude(*entry);
      ended_.splice(ended_.end(), running_, entry);
    }
  }
}

void CommandTable::conclude(Entry& entry) {
  CommandEnd& end = entry.command.conclude();
  if (around_.settings.names_cgroup_limits && has_failed_by_itself(end.ending)) {
    blame_limit(end, entry.limit_events_before, count_limit_events(), limit_events_claimed_);
  }
  outbound_.note_refusals();
  if (!end.ending.succeeded()) {
    end.ending.network_attempts = outbound_.count_refusals() - entry.refusals_before;
  }
  if (!is_living()) {
    outbound_.set_network(false);
    end.workspace_touched = std::ranges::any_of(
        around_.settings.change_folders,
        [](const std::string& folder) { return !list_folder(open_folder(folder).get()).empty(); });
  } else if (end.ending.reason == EndReason::output_limit) {
    // The limit may have been met only by what was still in its pipes.
    kill_tree(entry.command.tree(), EndReason::output_limit);
  }
}

void CommandTable::report() {
  for (std::list<Entry>* entries : {&running_, &ended_}) {
    for (Entry& entry : *entries) {
      if (!outbound_.has_handover()) {
        entry.command.output().catch_up();
      }
    }
  }
  std::size_t reported = 0;
  for (Entry& entry : ended_) {
    CommandOutput& output = entry.command.output();
    if (output.channel() && output.is_all_sent()) {
      send_end(*output.channel(), *entry.command.end());
      output.unfollow();
      entry.is_reported = true;
    }
    reported += entry.is_reported ? 1 : 0;
  }
  ended_.remove_if([&](Entry& entry) {
    const bool is_surplus = entry.is_reported && reported-- > most_unforgotten;
    return !entry.command.output().channel() && (entry.command.id().empty() || is_surplus);
  });
}

void CommandTable::send_end(std::uint32_t channel, const CommandEnd& end) {
  around_.outbox += encode_frame(GuestFrame::ended, to_json_text(end), channel);
}

}  // namespace provost
