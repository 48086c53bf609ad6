// Runs the lines of a batch side by side, and prints each result as it comes.
#pragma once

#include "cli/batch_file.h"

namespace provost::cli {

inline constexpr std::uint64_t most_parallel = 1000;

struct BatchOptions {
  std::uint64_t parallel = 1;
  bool retry_faults = false;
  bool as_json = false;
  bool waits_for_approval = true;
};

// Returns the exit code. On SIGINT or SIGTERM it prints its summary and ends the program; what was
// sent goes on in the daemon.
int run_batch(BatchFile& file, const BatchOptions& options);

}  // namespace provost::cli
