// Runs a helper program to its end, with nothing inherited from this process.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

struct ProgramRun {
  std::vector<std::string> arguments;  // the first is the program's path
  std::vector<std::string> environment;
  std::string folder = "/";
  std::string_view input;
  std::vector<std::string_view> files;  // readable on descriptors 3, 4 and so on
  Duration timeout = std::chrono::minutes(2);
};

struct ProgramOutcome {
  std::optional<int> exit_code;  // absent after a signal or the timeout
  std::string complaint;         // from standard error, as one short printable line
};

// Its process group is killed when it times out or `output` throws.
ProgramOutcome run_program(const ProgramRun& run, const ByteSink& output);

}  // namespace provost
