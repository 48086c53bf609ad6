#include "guest/engine_cgroup.h"

#include "base/numbers.h"
#include "base/text.h"
#include "guest/processes.h"

namespace provost {
namespace {

// 0 if the file or the line is missing.
std::uint64_t cgroup_counter(const std::string& file, std::string_view name) {
  for (const std::string& line : split(read_process_file("/sys/fs/cgroup/" + file), '\n')) {
    if (const std::vector<std::string> words = split(line, ' ');
        words.size() == 2 && words[0] == name) {
      return parse_number<std::uint64_t>(words[1]).value_or(0);
    }
  }
  return 0;
}

}  // namespace

// Each has one place with cgroup v2, and another with v1.
LimitEvents count_limit_events() {
  return {cgroup_counter("memory.events", "oom_kill") +
              cgroup_counter("memory/memory.oom_control", "oom_kill"),
          cgroup_counter("pids.events", "max") + cgroup_counter("pids/pids.events", "max")};
}

}  // namespace provost
