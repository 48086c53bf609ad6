#include "contract/task.h"

#include <set>

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

// In a fresh environment, a browser or a desktop ends with its step. The refusal comes before that
// step has had an effect.
void refuse_steps_after_screen(const Task& task) {
  std::string kind;
  for (const TaskStep& step : task.steps) {
    if (!kind.empty() && !std::holds_alternative<CallAction>(step.action)) {
      refuse_input(fmt::format(
          "step {0} would not find the {1} of an earlier step, which only a living environment "
          "keeps; make one with `provost env create --name NAME --kind {1}`, and give the task "
          "`environment: NAME`",
          in_backticks(step.name), kind));
    }
    if (std::holds_alternative<BrowserAction>(step.action)) {
      kind = BrowserAction::type;
    } else if (std::holds_alternative<DesktopAction>(step.action)) {
      kind = DesktopAction::type;
    }
  }
}

}  // namespace

Proposal Task::proposal_for(const TaskStep& step) const {
  return {.run_id = run_id,
          .action = step.action,
          .environment =
              std::holds_alternative<CallAction>(step.action) ? EnvironmentSpec() : environment,
          .timeout = step.timeout,
          .checks = step.checks,
          .artifacts = step.artifacts,
          .labels = labels};
}

void Task::validate() const {
  if (steps.empty()) {
    refuse_input("a task needs at least one step");
  }
  if (resume && run_id.empty()) {
    refuse_input("to resume a run, give its id");
  }
  if (!resume && !resume_in.empty()) {
    refuse_input("`resume_in` needs `resume`");
  }
  validate_count(steps.size(), 256, "steps");
  std::set<std::string_view> seen;
  for (const TaskStep& step : steps) {
    validate_text(step.name, 256, "the step name");
    if (step.name.empty() || !seen.insert(step.name).second) {
      refuse_input("each step needs a name of its own, and `" + printable(step.name) + "` is not");
    }
    try {
      proposal_for(step).validate();
    } catch (const Error& error) {
      refuse_input("step `" + printable(step.name) + "`: " + error.what());
    }
  }
  if (environment.reference.empty()) {
    refuse_steps_after_screen(*this);
  }
}

}  // namespace provost
