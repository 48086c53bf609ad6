#include "guest/process_tree.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "guest/processes.h"

namespace provost {
namespace {

constexpr std::uint64_t first_tag = std::uint64_t{1} << 40;

constexpr std::uint32_t low_half(std::size_t argument) {
  static_assert(std::endian::native == std::endian::little);
  return static_cast<std::uint32_t>(offsetof(seccomp_data, args) + (8 * argument));
}

// 0 if the process has gone.
std::uint64_t read_tag(pid_t pid) {
  rlimit limit{};
  if (prlimit(pid, RLIMIT_LOCKS, nullptr, &limit) == 0 || errno == ESRCH) {
    return limit.rlim_cur;
  }
  // That call is refused for another user's process, and this file is not.
  const std::string limits = read_process_file(folder_of_process(pid) + "/limits");
  constexpr std::string_view label = "Max file locks";
  const std::size_t at = limits.find(label);
  return at == std::string::npos ? 0 : std::strtoull(&limits[at + label.size()], nullptr, 10);
}

}  // namespace

std::optional<ProcessTree> ProcessTree::of(pid_t pid) {
  const std::uint64_t tag = read_tag(pid);
  return tag >= first_tag && tag != RLIM_INFINITY ? std::optional(ProcessTree(tag)) : std::nullopt;
}

bool ProcessTree::signal(int number) const {
  if (!any_process_left()) {
    return false;
  }
  if (tag_ == 0) {
    if (number != 0) {
      signal_all(number);
    }
    return true;
  }
  bool found = false;
  const auto reach = [&](pid_t pid) {
    const std::uint64_t tag = read_tag(pid);
    if (tag == tag_) {
      found = true;
      kill(pid, number);
    }
    return tag != 0;
  };
  pid_t last = 1;
  for (const pid_t pid : list_processes()) {
    reach(pid);
    last = pid;
  }
  // Overtakes a process that keeps forking and exiting, and so is never where the list has it.
  while (found && number == SIGKILL && reach(++last)) {
  }
  return found;
}

TreeTags::TreeTags() {
  check_call(getrandom(&password_, sizeof password_, 0), "choose a password for process tags");
  constexpr std::uint16_t load = BPF_LD | BPF_W | BPF_ABS;
  constexpr std::uint16_t if_equal = BPF_JMP | BPF_JEQ | BPF_K;
  // The allowlist has already refused the calls of other architectures.
  std::array<sock_filter, 17> steps{{
      {load, 0, 0, offsetof(seccomp_data, nr)},
      {if_equal, 0, 2, SYS_setrlimit},
      {load, 0, 0, low_half(0)},
      {if_equal, 11, 12, RLIMIT_LOCKS},
      {if_equal, 0, 11, SYS_prlimit64},
      {load, 0, 0, low_half(1)},
      {if_equal, 0, 9, RLIMIT_LOCKS},
      {load, 0, 0, low_half(2)},  // with no new limit, it only reads
      {if_equal, 0, 2, 0},
      {load, 0, 0, low_half(2) + 4},
      {if_equal, 5, 0, 0},
      {load, 0, 0, low_half(4)},
      {if_equal, 0, 2, static_cast<std::uint32_t>(password_)},
      {load, 0, 0, low_half(4) + 4},
      {if_equal, 1, 0, static_cast<std::uint32_t>(password_ >> 32)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO},  // with the error 0
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog program{steps.size(), steps.data()};
  check_call(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "protect process tags");
  explicit_bzero(steps.data(), sizeof steps);
}

ProcessTree TreeTags::make_tree(Program program) {
  return ProcessTree(first_tag + (2 * ++trees_) + (counts_as_command(program) ? 0 : 1));
}

void TreeTags::join(const ProcessTree& tree) {
  const rlimit tag{tree.tag_, tree.tag_};
  check_call(syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, &tag, nullptr, password_),
             "tag the command's processes, which needs the daemon's `ulimit -Hx` to be unlimited");
  explicit_bzero(&password_, sizeof password_);
}

}  // namespace provost
