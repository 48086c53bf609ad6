// A task file: YAML whose keys are the flags of `run`, with `_` for `-`.
//
//   memory: 512M
//   steps:
//     - {name: fix, run: ./fix.sh, only: "src/**"}
//     - {run: [make, docs], check: make test}
#pragma once

#include "cli/host_path.h"
#include "cli/settings.h"
#include "contract/task.h"

namespace provost::cli {

// Throws `invalid` with file, line and key.
Task read_task(const InputFile& file, const Defaults& usual);

}  // namespace provost::cli
