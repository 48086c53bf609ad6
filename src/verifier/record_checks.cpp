// The checks that read only what was saved: exit code, output, files and the list of changes.

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/text.h"
#include "verifier/content_scan.h"
#include "verifier/judgement.h"
#include "verifier/wording.h"

namespace provost {
namespace {

constexpr std::size_t read_block = 256 * kibibyte;

void require_workspace(const Case& action) {
  if (action.workspace.failure) {
    throw Error("the workspace could not be collected: " + *action.workspace.failure);
  }
}

[[noreturn]] void refuse_conflicts(const std::vector<std::string>& paths) {
  throw Error("the folder changed while the action ran, at " + list_some(paths) + "; run it again");
}

const Artifact* find_log(const OutputExcerpt& output, const std::vector<Artifact>& logs) {
  const auto found = std::ranges::find_if(
      logs, [&](const Artifact& log) { return log.artifact_id == output.artifact_id; });
  return found == logs.end() ? nullptr : &*found;
}

void feed_artifact(const Artifact& artifact, World& world, ContentScan& scan) {
  const Descriptor file = world.open(artifact);
  for (std::uint64_t offset = 0;;) {
    const std::string block = read_at(file.get(), offset, read_block);
    scan.feed(block);
    offset += block.size();
    if (block.size() < read_block) {
      return;
    }
  }
}

// A null `artifact` stands for no bytes. `what` names it in the detail.
void judge_content(const ContentConditions& conditions, const Artifact* artifact,
                   const std::string& what, World& world, Judgement& judgement) {
  ContentScan scan(conditions);
  Evidence evidence;
  if (artifact != nullptr) {
    feed_artifact(*artifact, world, scan);
    evidence.path = artifact->path;
    evidence.artifact_ids = {artifact->artifact_id};
  }
  const ContentScan::Outcome outcome = scan.finish();
  if (artifact != nullptr && outcome.content_hash != artifact->content_hash) {
    throw Error("the stored copy of " + what + " no longer has the hash that it was saved with");
  }
  evidence.content_hash = outcome.content_hash;
  judgement.evidence = std::move(evidence);
  const std::string passed = conditions.empty() ? "exists" : "is as expected";
  judgement.conclude(outcome.status,
                     what + " " + (outcome.complaint.empty() ? passed : outcome.complaint));
}

std::vector<std::string> changed_paths(const Operation& operation, const auto& is_wanted) {
  std::vector<std::string> paths;
  for (const Change& change : operation.changes) {
    if (is_wanted(change)) {
      paths.push_back(change.path);
    }
  }
  return paths;
}

std::vector<std::string> complaints_about(const ChangesCheck& check, const Operation& operation) {
  const std::vector<Glob> only = compile_globs(check.only, Glob::PlainName::at_top);
  const std::vector<Glob> protect = compile_globs(check.protect);
  std::vector<std::string> complaints;
  const auto complain = [&](const std::string& complaint, const auto& offends) {
    if (const auto paths = changed_paths(operation, offends); !paths.empty()) {
      complaints.push_back(complaint + ": " + list_some(paths));
    }
  };
  complain("the patch touches paths outside " + list_some(check.only),
           [&](const Change& change) { return !only.empty() && !matches_any(only, change.path); });
  complain("the patch touches protected paths",
           [&](const Change& change) { return matches_any(protect, change.path); });
  complain("the patch must be empty, but touches",
           [&](const Change&) { return check.empty == true; });
  if (check.empty == false && operation.changes.empty()) {
    complaints.emplace_back("nothing was changed");
  }
  return complaints;
}

}  // namespace

std::string sound_patch_hash(const Case& action) {
  require_workspace(action);
  const auto conflicts = changed_paths(action.operation, std::mem_fn(&Change::conflict));
  if (!conflicts.empty()) {
    refuse_conflicts(conflicts);
  }
  const Artifact* patch = action.operation.find_artifact(ArtifactKind::patch);
  if (patch == nullptr && !action.operation.changes.empty()) {
    throw Error("the patch was not saved");
  }
  return patch == nullptr ? sha256("") : patch->content_hash;
}

Evidence evidence_of_command(const ExecutionResult& result, const std::vector<Artifact>& logs) {
  Evidence evidence{.exit_code = result.ending.exit_code};
  const auto hash_of = [&](const OutputExcerpt& output) -> std::optional<std::string> {
    if (const Artifact* log = find_log(output, logs)) {
      evidence.artifact_ids.push_back(log->artifact_id);
      return log->content_hash;
    }
    // A short reply to a call is whole in the result.
    return output.bytes == output.text.size() && output.omitted_bytes == 0
               ? std::optional(sha256(output.text))
               : std::nullopt;
  };
  evidence.stdout_hash = hash_of(result.standard_output);
  evidence.stderr_hash = hash_of(result.standard_error);
  return evidence;
}

void judge(const ExitCodeCheck& check, const Case& action, Judgement& judgement) {
  const Ending& ending = action.result.ending;
  judgement.result.exit_code = ending.exit_code;
  judgement.evidence = Evidence{.exit_code = ending.exit_code};
  const std::string ended =
      describe_ending_within(ending, action.operation.boundary, action.operation.proposal.timeout);
  if (ending.reason == EndReason::exited && ending.exit_code == check.equals) {
    judgement.conclude(CheckStatus::passed, ended);
  } else {
    judgement.conclude(CheckStatus::failed,
                       ended + ", where exit " + std::to_string(check.equals) + " was expected");
  }
}

void judge(const OutputCheck& check, const Case& action, Judgement& judgement) {
  const OutputExcerpt& output = check.stream == Stream::standard_output
                                    ? action.result.standard_output
                                    : action.result.standard_error;
  const std::string stream(name_of(check.stream));
  const Artifact* log = find_log(output, action.operation.artifacts);
  if (log == nullptr && output.bytes > 0) {
    throw Error(stream + " was not saved");
  }
  judge_content(check.content, log, stream, action.world, judgement);
  if (judgement.result.status == CheckStatus::passed && check.content.not_contains &&
      log != nullptr && log->scan_status == ScanStatus::redacted) {
    judgement.conclude(CheckStatus::inconclusive,
                       "a secret was masked in " + stream + ", so what it lacks cannot be told");
  }
}

void judge(const FileCheck& check, const Case& action, Judgement& judgement) {
  require_workspace(action);
  if (std::ranges::any_of(action.operation.changes, [&](const Change& change) {
        return change.conflict && change.path == check.path;
      })) {
    refuse_conflicts({check.path});
  }
  const std::vector<Artifact>& artifacts = action.operation.artifacts;
  const auto file = std::ranges::find_if(artifacts, [&](const Artifact& artifact) {
    return artifact.kind == ArtifactKind::file && artifact.path == check.path;
  });
  const std::string what = brief(check.path);
  const bool must_exist = check.exists.value_or(true);
  if (std::ranges::count(action.workspace.irregular_files, check.path) > 0) {
    judgement.evidence = Evidence{.path = check.path};
    judgement.conclude(CheckStatus::failed, what + " is no regular file, or is behind a symlink");
  } else if (file == artifacts.end()) {
    judgement.evidence = Evidence{.path = check.path};
    judgement.conclude(must_exist ? CheckStatus::failed : CheckStatus::passed,
                       what + " does not exist");
  } else {
    judge_content(check.content, &*file, what, action.world, judgement);
    if (!must_exist) {
      judgement.conclude(CheckStatus::failed, what + " exists");
    }
  }
}

void judge(const ChangesCheck& check, const Case& action, Judgement& judgement) {
  Evidence evidence{.content_hash = sound_patch_hash(action)};
  if (const Artifact* patch = action.operation.find_artifact(ArtifactKind::patch)) {
    evidence.path = patch->path;
    evidence.artifact_ids = {patch->artifact_id};
  }
  judgement.evidence = std::move(evidence);
  const std::vector<std::string> complaints = complaints_about(check, action.operation);
  if (complaints.empty()) {
    judgement.conclude(CheckStatus::passed,
                       count_of(action.operation.changes.size(), "path") + " changed");
  } else {
    judgement.conclude(CheckStatus::failed, join(complaints, "; "));
  }
}

}  // namespace provost
