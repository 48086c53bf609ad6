#include "guest/disk_warden.h"

#include <algorithm>
#include <cstdlib>

#include "guest/processes.h"

namespace provost {
namespace {

using namespace std::chrono_literals;

constexpr auto look_interval = 50ms;
constexpr auto step_length = 200us;

// With those of the children that it has reaped. 0 where the kernel does not tell.
std::uint64_t bytes_written_by(pid_t pid) {
  const std::string counters = read_process_file(folder_of_process(pid) + "/io");
  constexpr std::string_view label = "\nwrite_bytes:";
  const std::size_t at = counters.find(label);
  return at == std::string::npos ? 0 : std::strtoull(&counters[at + label.size()], nullptr, 10);
}

}  // namespace

void DiskWarden::note_activity() {
  is_stale_ = true;
  next_look_ = std::min(next_look_, Clock::now() + look_interval);
}

DiskWarden::Clock::time_point DiskWarden::next_step() const {
  return meter_.is_measuring() ? Clock::now() : next_look_;
}

std::optional<ProcessTree> DiskWarden::advance() {
  const auto time = Clock::now();
  if (!meter_.is_measuring()) {
    if (time < next_look_) {
      return std::nullopt;
    }
    const bool is_urgent = meter_.may_be_nearly_full();
    const auto due =
        is_urgent || is_first_measurement_ ? rest_until_ : meter_.next_regular_measurement();
    if (!is_stale_ || time < due) {
      next_look_ = is_stale_ ? due : Clock::time_point::max();
      return std::nullopt;
    }
    is_stale_ = false;
    measuring_since_ = time;
    measured_before_ = meter_.measured();
  }
  return meter_.measure_until(time + step_length) ? judge() : std::nullopt;
}

std::optional<ProcessTree> DiskWarden::judge() {
  const auto time = Clock::now();
  const bool has_grown = meter_.measured() > measured_before_;
  const bool is_first = std::exchange(is_first_measurement_, false);
  rest_until_ = time + (has_grown ? 0 : 10) * (time - measuring_since_);
  next_look_ = time + look_interval;

  Writes writes;
  for (const pid_t pid : list_processes()) {
    if (const std::optional<ProcessTree> tree = ProcessTree::of(pid)) {
      writes[*tree] += bytes_written_by(pid);
    }
  }
  const Writes before = std::exchange(writes_, writes);
  // The first measurement also finds what was there at the start.
  if (meter_.level() != DiskLevel::overrun || !has_grown || is_first) {
    return std::nullopt;
  }
  // Where no tree is seen to have written, as with fallocate, the newest is taken.
  std::optional<ProcessTree> writer;
  std::uint64_t most = 0;
  for (const auto& [tree, total] : writes) {
    const auto earlier = before.find(tree);
    const std::uint64_t added =
        total - std::min(total, earlier == before.end() ? 0 : earlier->second);
    if (added >= most && (added > 0 || !tree.is_of_own_program())) {
      most = added;
      writer = tree;
    }
  }
  // A writer that has ended meanwhile must not cost a neighbour its life, so that takes two looks.
  const bool is_plain =
      most >= static_cast<std::uint64_t>(meter_.measured() - measured_before_) / 2;
  const bool grew_before =
      time - last_unexplained_growth_ < 10 * (look_interval + time - measuring_since_);
  if (!is_plain) {
    last_unexplained_growth_ = time;
  }
  return is_plain || grew_before ? writer : std::nullopt;
}

}  // namespace provost
