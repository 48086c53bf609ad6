#include "guest/processes.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost {

// Every process descends from a child of the guest. kill(-1, 0) would visit all of the host's.
bool any_process_left() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 || errno != ECHILD;
}

void signal_all(int number) {
  if (getpid() == 1) {
    kill(-1, number);
    return;
  }
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : list_processes()) {
    const std::string status = read_process_file(folder_of_process(pid) + "/stat");
    const std::vector<std::string> fields = split(status.substr(status.rfind(')') + 1, 32), ' ');
    children.emplace(fields.size() > 1 ? parse_number<pid_t>(fields[1]).value_or(0) : 0, pid);
  }
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto child = children.extract(parent)) {
      kill(child.mapped(), number);
      parents.push_back(child.mapped());
    }
  }
}

std::vector<pid_t> list_processes() {
  std::vector<pid_t> pids;
  for (const FolderEntry& entry : list_folder(open_folder("/proc").get())) {
    if (const pid_t pid = parse_number<pid_t>(entry.name).value_or(0); pid > 1) {
      pids.push_back(pid);
    }
  }
  std::ranges::sort(pids);
  return pids;
}

std::string folder_of_process(pid_t pid) {
  return "/proc/" + std::to_string(pid);
}

std::string read_process_file(const std::string& path) {
  try {
    return read_file_if_present(path).value_or("");
  } catch (const Error&) {
    return "";
  }
}

std::uint64_t count_threads() {
  std::uint64_t count = 0;
  for (const pid_t pid : list_processes()) {
    // The folder has a link for each thread, beside the usual two.
    if (const auto threads = status_of(folder_of_process(pid) + "/task")) {
      count += std::max<nlink_t>(threads->st_nlink, 3) - 2;
    }
  }
  return count;
}

std::uint64_t count_unroutable_packets() {
  // The first line names the IP counters, and the second has their values.
  const std::vector<std::string> lines =
      split(read_file_if_present("/proc/net/snmp").value_or(""), '\n');
  if (lines.size() < 2) {
    return 0;
  }
  const std::vector<std::string> names = split(lines[0], ' ');
  const std::vector<std::string> values = split(lines[1], ' ');
  const std::size_t column = std::ranges::find(names, "OutNoRoutes") - names.begin();
  return column < values.size() ? std::stoull(values[column]) : 0;
}

}  // namespace provost
