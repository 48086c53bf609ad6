// E2B's processes: the commands that its clients have started in a sandbox, and that still run.
// Each is an operation, and the guest tells its pid to every daemon, so nothing else is kept about
// it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/e2b/inside/workplace.h"

namespace provost::e2b {

struct ProcessRequest {
  ExecAction action;  // its `user` is the workplace's
  std::string tag;
  bool takes_input = false;
  std::optional<Duration> timeout;
};

struct Process {
  int pid = 0;
  std::string tag;
  ExecAction action;  // with secrets masked
  std::shared_ptr<LiveOperation> operation;
};

// By pid, or else by tag.
struct ProcessSelector {
  std::optional<int> pid;
  std::string tag;

  static void describe(auto& self, auto& field) {
    field("pid", self.pid);
    field("tag", self.tag);
  }
};

// Returns once it has a pid. Throws, with the cause, if it does not get that far.
Process start_process(const Workplace& place, ProcessRequest request, const Wait& wait);

// Those that the caller may cancel, by pid.
std::vector<Process> list_processes(const Workplace& place, const Wait& wait);
// Throws `not_found`.
Process find_process(const Workplace& place, const ProcessSelector& selector, const Wait& wait);

// For its process group. After SIGKILL it returns when the process has ended.
void signal_process(const Process& process, int number, const Wait& wait);
// Throws `conflict` if it takes none.
void send_input(const Process& process, std::string_view bytes, const Wait& wait);

}  // namespace provost::e2b
