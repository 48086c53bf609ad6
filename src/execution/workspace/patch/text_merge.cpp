#include "execution/workspace/patch/text_merge.h"

#include "base/error.h"
#include "base/home.h"
#include "execution/workspace/patch/program_run.h"

namespace provost {

TextMerge merge_by_program(std::string program) {
  return [program = std::move(program)](const MergeInput& input) -> std::optional<std::string> {
    ProgramRun run{
        .arguments = {program, "merge", "/proc/self/fd/3", "/proc/self/fd/4", "/proc/self/fd/5"},
        .files = {input.original, input.yours, input.theirs}};
    if (const std::optional<std::string> libraries = environment_variable("LD_LIBRARY_PATH")) {
      run.environment.push_back("LD_LIBRARY_PATH=" + *libraries);
    }
    std::string merged;
    const ProgramOutcome outcome =
        run_program(run, [&](std::string_view block) { merged += block; });
    if (outcome.exit_code == merge_conflict_exit_code) {
      return std::nullopt;
    }
    if (outcome.exit_code != 0) {
      throw Error("`" + program + " merge` failed: " + outcome.complaint);
    }
    return merged;
  };
}

}  // namespace provost
