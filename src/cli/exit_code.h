// The exit codes that scripts rely on.
#pragma once

#include "contract/observation.h"

namespace provost::cli {

// The answer to a question is no: the record is not intact, the daemon is not running.
inline constexpr int exit_no = 1;
inline constexpr int exit_denied = 120;
inline constexpr int exit_check_failed = 121;
inline constexpr int exit_awaiting_approval = 122;
inline constexpr int exit_cannot_tell = 123;
inline constexpr int exit_timeout = 124;
inline constexpr int exit_could_not = 125;

// `exit_cannot_tell` for an operation that has not ended.
int exit_code_for(const Observation& observation);

}  // namespace provost::cli
