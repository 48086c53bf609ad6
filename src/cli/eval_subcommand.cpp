#include "cli/eval_subcommand.h"

#include <unistd.h>

#include "base/error.h"
#include "base/home.h"
#include "base/program_output.h"

namespace provost::cli {
namespace {

int hand_over_to_evaluation(const Arguments& arguments) {
  std::vector<std::string> command{sibling_program("provost-eval")};
  for (const auto& [flag, values] : arguments.flags) {
    command.push_back("--" + flag + (values.empty() ? "" : "=" + values.front()));
  }
  command.emplace_back("--");
  command.insert(command.end(), arguments.operands.begin(), arguments.operands.end());
  execv(command.front().c_str(), as_pointers(command).data());
  if (errno == ENOENT) {
    throw Error(ErrorKind::unsupported,
                command.front() +
                    " is not installed. It can weaken protections, so it is a program apart, which "
                    "the container image leaves out; scripts/build makes it");
  }
  throw SystemError(errno, "run", command.front());
}

}  // namespace

std::vector<Subcommand> eval_subcommands() {
  return {
      {"eval",
       "[EXPERIMENT...]",
       "Measure what each protection and setting is worth, in throwaway homes. `compare FILE...` "
       "runs your task files and proposals under two configs. The other experiments are bundled, "
       "and all of them run by default. `ablations` are no-network-policy, no-verification, "
       "no-workspace-isolation, no-secret-broker, no-tenant-isolation and no-audit. "
       "`counterfactuals` are moved-button, page-prompt, secret-in-log, new-version and "
       "missing-domain. `sweeps` are cpu, memory, idle-ttl, warm-pool and browser-timeout. It "
       "exits "
       "121 if one fails, and 123 if an ablation, a counterfactual or all were skipped.",
       "provost eval ablations -o report.html\n"
       "  provost eval compare tasks/*.yaml --a today.yaml --b stricter.yaml --repeat 20",
       {{"a", "CONFIG", "For `compare`: the baseline's config.yaml. Required there."},
        {"b", "CONFIG", "For `compare`: the other one. Required there."},
        {"repeat", "N", "Samples of each task in each arm, up to 1000. Default: 5."},
        {"values", "A,B,...", "Up to 12 values for one sweep. Default: its own five or six."},
        {"provider", "NAME",
         "The provider of your config for warm-pool. Default: none, and that sweep is skipped."},
        {"output", "FILE", "Write the report as HTML, with plots. Default: none.", Repeat::once,
         'o'}},
       hand_over_to_evaluation},
  };
}

}  // namespace provost::cli
