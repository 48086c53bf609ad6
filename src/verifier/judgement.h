// Judging one check. For verify.cpp, which adds ids and the verdict.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verifier/verify.h"

namespace provost {

// The action under judgement. It has a result.
struct Case {
  const Operation& operation;
  const ExecutionResult& result;
  const WorkspaceFindings& workspace;
  World& world;
};

// Filled in as a check goes, so that what it has found outlasts a fault.
struct Judgement {
  CheckResult result;
  std::optional<Evidence> evidence;  // absent if nothing could be read
  std::vector<Artifact> artifacts;
  std::vector<std::string> warnings;
  bool has_seen_only_what_was_left = false;  // of a page check: by the step, in the step's own tab

  void conclude(CheckStatus status, std::string detail) {
    result.status = status;
    result.detail = std::move(detail);
  }
};

// Each throws if the truth cannot be read.
void judge(const ExitCodeCheck& check, const Case& action, Judgement& judgement);
void judge(const OutputCheck& check, const Case& action, Judgement& judgement);
void judge(const FileCheck& check, const Case& action, Judgement& judgement);
void judge(const ChangesCheck& check, const Case& action, Judgement& judgement);
void judge(const CommandCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement);
void judge(const HttpCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement);
void judge(const SqlCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement);
void judge(const MetricCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement);
void judge(const PageCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement);

// For a page check: its fresh environment, after the set-up. Null if that has concluded the check.
std::unique_ptr<CheckSite> prepared_site(const CommandCheck& check, std::size_t check_number,
                                         const Case& action, Judgement& judgement);

// A further result, for a click that changed nothing and whose checks could not see more than that.
std::optional<CheckResult> doubt_effect(const Operation& operation,
                                        const std::vector<DeclaredCheck>& checks,
                                        const std::vector<Judgement>& judgements);

// The hash of patch.diff, which is that of no bytes if nothing changed. Throws unless the patch is
// known to be all that the action changed and nothing else.
std::string sound_patch_hash(const Case& action);

// The exit code and the hashes of both streams. `logs` has the streams' artifacts.
Evidence evidence_of_command(const ExecutionResult& result, const std::vector<Artifact>& logs);

}  // namespace provost
