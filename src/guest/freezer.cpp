#include "guest/freezer.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "guest/process_tree.h"
#include "guest/processes.h"

namespace provost {
namespace {

using namespace std::chrono_literals;

// A process that waits in the kernel, as in vfork, stops only when it comes out, and runs no code
// of its own before. It is given this long to finish a write.
constexpr auto patience_with_kernel = 500ms;
constexpr auto longest_freezing = 10s;
// A timer can send its process SIGCONT.
constexpr auto recheck_interval = 1s;

enum class Motion : std::uint8_t { still, in_kernel, running };

struct Seen {
  pid_t parent = 0;
  Motion motion = Motion::still;
};

// A thread's state and parent follow the last ")" of its `stat` file.
Seen look_at_thread(const std::string& folder) {
  const std::string status = read_process_file(folder + "/stat");
  const std::vector<std::string> fields = split(status.substr(status.rfind(')') + 1, 32), ' ');
  if (fields.size() < 2) {
    return {};
  }
  const char state = fields[0].front();
  Seen seen{parse_number<pid_t>(fields[1]).value_or(0), Motion::running};
  if (std::string_view("TtZX").find(state) != std::string_view::npos) {
    seen.motion = Motion::still;
  } else if (state == 'D') {
    seen.motion = Motion::in_kernel;
  }
  return seen;
}

Seen look_at(pid_t pid) {
  const std::string folder = folder_of_process(pid);
  Seen seen = look_at_thread(folder);
  try {
    if (seen.motion != Motion::running) {
      for (const FolderEntry& thread : list_folder(open_folder(folder + "/task").get())) {
        seen.motion = std::max(seen.motion, look_at_thread(folder + "/task/" + thread.name).motion);
      }
    }
  } catch (const SystemError&) {
    return {};  // it has gone
  }
  return seen;
}

}  // namespace

void Freezer::freeze() {
  is_on_ = true;
  next_step_ = Clock::now();
  unsettled_since_ = next_step_;
}

void Freezer::thaw() {
  for (const pid_t pid : stopped_ | std::views::reverse) {
    kill(pid, SIGCONT);
  }
  *this = {};
}

bool Freezer::has_stalled() const {
  return unsettled_since_ && Clock::now() - *unsettled_since_ > longest_freezing;
}

void Freezer::advance() {
  if (Clock::now() < next_step_) {
    return;
  }
  unsettled_since_ = unsettled_since_.value_or(Clock::now());
  if (stop_next_generation()) {
    unsettled_since_.reset();
    was_settled_ = true;
  }
  if (!any_process_left()) {
    next_step_ = Clock::time_point::max();
  } else if (is_settled() || has_stalled()) {
    next_step_ = Clock::now() + recheck_interval;
  } else {
    next_step_ = Clock::now() + 1ms;
  }
}

// True if a whole look found nothing left to stop.
bool Freezer::stop_next_generation() {
  const bool is_late = was_settled_ || Clock::now() - *unsettled_since_ > patience_with_kernel;
  const std::set<pid_t> signalled(stopped_.begin(), stopped_.end());
  const std::vector<pid_t> pids = list_processes();
  std::map<pid_t, pid_t> parents_of_moving;
  bool has_untagged = false;
  for (const pid_t pid : pids) {
    const std::optional<ProcessTree> tree = ProcessTree::of(pid);
    has_untagged |= !tree && kill(pid, 0) == 0;
    if (!tree || tree->is_of_own_program()) {
      continue;
    }
    const Seen seen = look_at(pid);
    const bool is_caught = seen.motion == Motion::in_kernel && is_late && signalled.contains(pid);
    if (seen.motion != Motion::still && !is_caught) {
      parents_of_moving[pid] = seen.parent;
    }
  }
  for (const auto& [pid, parent] : parents_of_moving) {
    if (!parents_of_moving.contains(parent)) {
      kill(pid, SIGSTOP);
      if (!signalled.contains(pid)) {
        stopped_.push_back(pid);
      }
    }
  }
  // One may have forked between the list and its own stop.
  return parents_of_moving.empty() && !has_untagged && (is_late || pids == list_processes());
}

}  // namespace provost
