#include "guest/sampling.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "guest/disk_meter.h"
#include "guest/processes.h"

namespace provost {
namespace {

constexpr std::chrono::milliseconds sampling_time(200);

std::vector<pid_t> other_processes() {
  std::vector<pid_t> pids = list_processes();
  std::erase(pids, getpid());
  return pids;
}

// Its own, and those of the children that it has reaped.
std::int64_t ticks_of(pid_t pid) {
  constexpr std::size_t first_time = 11;  // of the fields after the name; see proc_pid_stat(5)
  const std::string stat = read_process_file(folder_of_process(pid) + "/stat");
  const std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  std::int64_t ticks = 0;
  for (std::size_t index = first_time; index < std::min(first_time + 4, fields.size()); ++index) {
    ticks += parse_number<std::int64_t>(fields[index]).value_or(0);
  }
  return ticks;
}

std::int64_t ticks_of_all() {
  std::int64_t ticks = ticks_of(1);
  for (const pid_t pid : other_processes()) {
    ticks += ticks_of(pid);
  }
  return ticks;
}

void add_memory_of(pid_t pid, ResourceSample& sample) {
  for (const std::string& line :
       split(read_process_file(folder_of_process(pid) + "/status"), '\n')) {
    if (line.starts_with("Rss") && line.ends_with("kB")) {
      const std::string_view size = std::string_view(line).substr(line.find(':') + 1);
      (line.starts_with("RssFile") ? sample.cached_bytes : sample.memory_bytes) +=
          parse_number<std::uint64_t>(trim(size.substr(0, size.size() - 2))).value_or(0) * kibibyte;
    }
  }
}

}  // namespace

ResourceSample sample_resources(const GuestSettings& settings) {
  ResourceSample sample;
  const std::int64_t before = ticks_of_all();
  const auto start = std::chrono::steady_clock::now();
  std::this_thread::sleep_for(sampling_time);
  const std::int64_t ticks = std::max<std::int64_t>(ticks_of_all() - before, 0);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  sample.busy_processors =
      static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK)) / elapsed.count();
  for (const pid_t pid : other_processes()) {
    add_memory_of(pid, sample);
  }
  DiskMeter meter(settings);
  meter.check(DiskMeter::Look::thorough);
  sample.disk_bytes = meter.measured();
  return sample;
}

}  // namespace provost
