#include "guest/processes.h"

#include <algorithm>
#include <cctype>
#include <csignal>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {

bool any_process_left() {
  return kill(-1, 0) == 0 || errno != ESRCH;
}

std::vector<std::string> process_folders() {
  std::vector<std::string> folders;
  for (const FolderEntry& entry : list_folder(open_folder("/proc").get())) {
    if (std::isdigit(static_cast<unsigned char>(entry.name.front())) != 0 && entry.name != "1") {
      folders.push_back("/proc/" + entry.name);
    }
  }
  return folders;
}

std::uint64_t count_threads() {
  std::uint64_t count = 0;
  for (const std::string& folder : process_folders()) {
    // The folder has a link for each thread, beside the usual two.
    if (const auto threads = status_of(folder + "/task")) {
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
