// From the flags of `exec`, `verify` and `env` to what is sent. The first operand is ENV.
#pragma once

#include "cli/settings.h"
#include "contract/environment_requests.h"

namespace provost::cli {

Proposal exec_from_flags(const Arguments& arguments, const Defaults& defaults);
Proposal verify_from_flags(const Arguments& arguments, const Defaults& defaults);

EnvironmentRequest creation_from_flags(const Arguments& arguments, Defaults defaults);
EnvironmentUpdate update_from_flags(const Arguments& arguments, const Defaults& defaults);
ForkRequest fork_from_flags(const Arguments& arguments);

}  // namespace provost::cli
