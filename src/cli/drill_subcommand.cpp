// `provost drill`. The drills need the daemon's libraries, so this process becomes `provostd
// drill`.

#include <unistd.h>

#include "base/error.h"
#include "base/home.h"
#include "base/program_output.h"
#include "cli/catalog.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

int hand_over_to_drills(const Arguments& arguments) {
  if (environment_variable("PROVOST_URL") && !arguments.has("list")) {
    remark("drills run on this machine, and say nothing about the server at PROVOST_URL");
  }
  std::vector<std::string> words{sibling_program("provostd"), "drill"};
  for (const auto& [flag, values] : arguments.flags) {
    words.push_back("--" + flag + (values.empty() ? "" : "=" + values.front()));
  }
  words.insert(words.end(), arguments.operands.begin(), arguments.operands.end());
  const std::vector<char*> argv = as_pointers(words);
  execv(argv[0], argv.data());
  throw SystemError(errno, "run the daemon, which belongs beside provost,", words[0]);
}

}  // namespace

std::vector<Subcommand> drill_subcommands() {
  return {{"drill",
           "[NAME...]",
           "Inject faults and attacks in throwaway homes, and see that the guards hold. Exits 121 "
           "if a drill fails, and else 123 if one is skipped.",
           "provost drill fork-bomb disk-fill --provider docker",
           {{"provider", "NAME", "A provider of config.yaml to drill. Default: local."},
            {"list", "", "Name the drills, and run none. Default: run them."},
            {"judge", "FILE",
             "Run a proof of concept, and accept or reject the provider by these criteria. "
             "Default: only drill."},
            {"jobs", "N", "How many run side by side, up to 16. Default: 4."},
            {"daemon", "PROGRAM",
             "The provostd to drill, such as a new version. Default: the one beside provost."}},
           hand_over_to_drills}};
}

}  // namespace provost::cli
