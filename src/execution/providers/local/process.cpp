#include "execution/providers/local/process.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr Duration longest_death = std::chrono::seconds(30);

std::string identity_of(pid_t pid) {
  std::string status;
  try {
    status = read_file("/proc/" + std::to_string(pid) + "/stat");
  } catch (const SystemError&) {
    return "";
  }
  // The start time is field 22; the name before the ")" is field 2.
  const std::vector<std::string> fields = split(status.substr(status.rfind(')') + 1), ' ');
  return std::to_string(pid) + " " + fields.at(19) + " " + boot_id();
}

}  // namespace

Process::~Process() {
  if (pidfd_) {
    kill();
  }
}

std::optional<Process> Process::find(const std::string& identity) {
  const auto pid = static_cast<pid_t>(std::strtol(identity.c_str(), nullptr, 10));
  Descriptor pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!pidfd || identity_of(pid) != identity) {
    return std::nullopt;
  }
  return Process(pid, std::move(pidfd));
}

std::string Process::identity() const {
  return identity_of(pid_);
}

void Process::kill_and_wait() const {
  kill();
  if (!wait_readable(pidfd_.get(), longest_death)) {
    throw Error("process " + std::to_string(pid_) + " is still there " +
                format_duration(longest_death) + " after SIGKILL");
  }
}

void Process::kill() const {
  syscall(SYS_pidfd_send_signal, pidfd_.get(), SIGKILL, nullptr, 0);
}

const std::string& boot_id() {
  static const std::string id(trim(read_file("/proc/sys/kernel/random/boot_id")));
  return id;
}

}  // namespace provost
