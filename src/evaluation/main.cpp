// provost-eval: runs the experiments of `provost eval`, and is the daemon of each ablated arm.

#include <fcntl.h>

#include <algorithm>

#include "base/http/problem.h"
#include "cli/argument_parser.h"
#include "cli/eval_subcommand.h"
#include "cli/exit_code.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "evaluation/runner.h"
#include "evaluation/weakened_daemon.h"

namespace provost::evaluation {
namespace {

constexpr int ready_descriptor = 3;

int dispatch(const std::vector<std::string>& words) {
  cli::fill_standard_descriptors();
  if (words == std::vector<std::string>{"--ready-fd", std::to_string(ready_descriptor)}) {
    check_call(fcntl(ready_descriptor, F_SETFD, FD_CLOEXEC), "use", "--ready-fd");
    serve_weakened(Descriptor(ready_descriptor));
    return 0;
  }
  const cli::Subcommand subcommand = cli::eval_subcommands().front();
  const cli::Arguments arguments = cli::parse_arguments(subcommand, words);
  if (arguments.has("help")) {
    cli::print(cli::manual(subcommand));
    return 0;
  }
  try {
    return run_evaluation(arguments);
  } catch (const std::exception& error) {
    if (arguments.wants_json()) {
      cli::print(http::Problem::from(error).json_text() + "\n");
    }
    throw;
  }
}

}  // namespace
}  // namespace provost::evaluation

int main(int count, char** arguments) try {
  return provost::evaluation::dispatch({arguments + std::min(count, 1), arguments + count});
} catch (const std::exception& error) {
  provost::cli::remark(error.what());
  return provost::cli::exit_could_not;
}
