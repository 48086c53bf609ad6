// `provostd drill`, which `provost drill` becomes.
#pragma once

#include <span>
#include <string>

namespace provost::drills {

// `words` are names, `--list`, `--json` and `--FLAG=VALUE`, as the CLI writes them. Returns the
// exit code, and reports errors itself as the CLI would.
int drill_main(std::span<const std::string> words);

}  // namespace provost::drills
