// `exec` and `verify`: operations in a living environment.

#include "cli/catalog.h"
#include "cli/flag_uses.h"
#include "cli/living_flags.h"
#include "cli/operation_call.h"

namespace provost::cli {
namespace {

int exec(const Arguments& arguments) {
  return call::carry_out(arguments, exec_from_flags(arguments, Defaults::of_caller()),
                         may_have_input());
}

int verify(const Arguments& arguments) {
  return call::carry_out(arguments, verify_from_flags(arguments, Defaults::of_caller()), false);
}

std::vector<Flag> verify_flags() {
  std::vector<Flag> flags = flags_for(Use::verify);
  flags.insert(flags.end(), {call::detach_flag, call::no_wait_flag});
  return flags;
}

}  // namespace

std::vector<Subcommand> exec_subcommands() {
  return {
      {"exec", environment_and_command,
       "Run a command in a living environment. Input, output, signals and exit codes are as for "
       "`run`, but a hang-up leaves it running, and `op attach` takes it up again. It has the "
       "environment's network and secrets. Checks judge all that the environment has changed.",
       "provost exec dev --timeout 5m -- npm test", call::command_flags(flags_for(Use::exec)),
       exec},
      {"verify", "ENV",
       "Save all that an environment has changed, and judge it. Command checks run in a fresh "
       "sandbox with its base plus that patch. Exits 0 if the verdict is verified, and 121 if it "
       "is failed.",
       "provost verify dev --check 'npm test' --protect 'test/**'", verify_flags(), verify},
  };
}

}  // namespace provost::cli
