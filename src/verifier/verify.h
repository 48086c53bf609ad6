// Judges an action by its declared checks, from what Provost reads itself.
//
// With no check the verdict is `unverified`. With any, the exit code must be 0 too, unless a check
// says otherwise or the action is `verify`, which has none. One failed check makes the verdict
// `failed`; else one whose truth could not be read makes it `inconclusive`. A fault of the platform
// neither passes nor fails a check.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/operation.h"
#include "verifier/world.h"

namespace provost {

// What saving the workspace showed, beyond the operation's changes and artifacts.
struct WorkspaceFindings {
  // Why the workspace could not be collected. Every check that reads it is then inconclusive.
  std::optional<std::string> failure;
  std::vector<std::string> irregular_files;     // see CollectSummary
  std::vector<std::string> test_setup_changes;  // see CollectSummary
};

// To be added to the operation.
struct Verification {
  Verdict verdict = Verdict::unverified;
  std::vector<CheckResult> checks;  // in declared order, then the default exit code check
  std::vector<Evidence> evidence;   // the first is of type "execution", even with no check
  std::vector<Artifact> artifacts;  // what command checks left
  std::vector<std::string> warnings;
};

// For every action that ran, once its result, changes and artifacts are saved. The file of a file
// check is the artifact of kind `file` with that path; without one, it does not exist. `checks`
// have their acceptance files' real content. Does not throw for a fault of `world`.
Verification verify(const Operation& operation, const WorkspaceFindings& workspace,
                    const std::vector<DeclaredCheck>& checks, World& world);

// What shows that the action ran. verify() includes it. The operation must have its result.
Evidence execution_evidence(const Operation& operation);

// Throws `invalid` if the check's `matches` is no RE2 pattern. Call it before admission.
void validate_check_pattern(const Check& check);

}  // namespace provost
