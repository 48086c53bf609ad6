#include "cli/apply_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/codec.h"
#include "base/files.h"
#include "base/home.h"
#include "base/text.h"
#include "cli/account.h"
#include "cli/client.h"
#include "cli/terminal.h"
#include "execution/workspace/patch/careful_apply.h"

namespace provost::cli {
namespace {

struct ApplyReport {
  std::string operation_id;
  std::string status = "no_changes";  // or applied, already_applied
  std::vector<Change> changes;
  std::vector<std::string> merged;
  std::vector<std::string> warnings;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("status", self.status);
    field("changes", self.changes);
    field("merged", self.merged);
    field("warnings", self.warnings);
  }
};

[[noreturn]] void refuse(const Operation& operation, const std::string& reason) {
  throw Error(ErrorKind::conflict,
              printable(operation.operation_id) + " was not applied: " + reason);
}

// Why the patch may be wrong or half made.
std::optional<std::string> doubt_about(const Operation& operation) {
  if (operation.state != OperationState::completed) {
    return "its state is " + std::string(name_of(operation.state));
  }
  if (operation.result && operation.result->ending.reason != EndReason::exited) {
    return "it was stopped (" + describe_ending(operation.result->ending) + ")";
  }
  if (operation.verdict == Verdict::failed || operation.verdict == Verdict::inconclusive) {
    return "its verdict is " + std::string(name_of(operation.verdict));
  }
  return std::nullopt;
}

// On disk, since a patch can be larger than memory, and without a name, so that nothing is left.
Descriptor download(Client& client, const Artifact& artifact, const std::string& folder) {
  make_folders(folder);
  std::string path = folder + "/download-XXXXXX";
  Descriptor file(check_call(mkostemp(path.data(), O_CLOEXEC), "make a file in", folder));
  check_call(unlink(path.c_str()), "remove", path);
  client.fetch(artifact, file.get());
  return file;
}

std::string explain_obstacles(const Operation& operation, const ApplyOutcome& outcome,
                              bool three_way) {
  std::string text =
      "this folder differs from what the patch was made from, so no file was changed\n";
  for (const Obstacle& obstacle : outcome.obstacles) {
    text += "  " + printable(obstacle.path) + ' ' + obstacle.reason + '\n';
  }
  if (operation.workspace && !operation.workspace->base_path.empty() &&
      operation.workspace->base_path != real_path(".")) {
    text += "It was made in " + printable(operation.workspace->base_path) + ".\n";
  }
  return text + (three_way ? "Undo your changes to these files, or run the command again."
                           : "Merge with --3way, or run the command again.");
}

void apply_patch(Client& client, const Operation& operation, const Artifact& patch, bool three_way,
                 ApplyReport& report) {
  const std::string journal_folder = Home::locate().apply_journal_folder();
  const Descriptor patch_file = download(client, patch, journal_folder);
  ApplyRequest request{.patch_file = patch_file.get(),
                       .folder = ".",
                       .journal_folder = journal_folder,
                       .faults = Faults(environment_variable("PROVOST_FAULTS").value_or(""))};
  Descriptor originals_file;
  if (three_way) {
    request.three_way = ThreeWay{.merge = merge_by_program(sibling_program("provostd"))};
    if (const Artifact* originals = operation.find_artifact(ArtifactKind::originals)) {
      originals_file = download(client, *originals, journal_folder);
      request.three_way->originals = Originals(originals_file.get());
    }
  }
  const ApplyOutcome outcome = apply_carefully(request);
  for (const std::string& note : outcome.notes) {
    remark(note);
  }
  if (outcome.status == ApplyStatus::refused) {
    refuse(operation, explain_obstacles(operation, outcome, three_way));
  }
  report.status = outcome.status == ApplyStatus::applied ? "applied" : "already_applied";
  report.merged = outcome.merged;
  report.warnings = outcome.notes;
}

std::string format_report(const ApplyReport& report) {
  const std::string id = printable(report.operation_id);
  if (report.status == "no_changes") {
    return id + " made no changes, so there is nothing to apply\n";
  }
  if (report.status == "already_applied") {
    return id + " is already applied\n";
  }
  std::vector<Row> rows;
  rows.reserve(report.changes.size());
  for (const Change& change : report.changes) {
    const bool is_merged = std::ranges::binary_search(report.merged, change.path);
    rows.push_back({std::string(is_merged ? "merged" : name_of(change.change)), change.path});
  }
  return format_table(rows) + "applied " + id +
         (report.merged.empty() ? "\n" : "; no check has seen the merged files\n");
}

int apply(const Arguments& arguments) {
  Client client;
  const Operation operation = client.operation(arguments.operands.front());
  require_applicable(operation, arguments.has("force"));
  ApplyReport report{.operation_id = operation.operation_id, .changes = operation.changes};
  if (const Artifact* patch = operation.find_artifact(ArtifactKind::patch)) {
    apply_patch(client, operation, *patch, arguments.has("3way"), report);
  }
  if (const Artifact* bundle = operation.find_artifact(ArtifactKind::bundle)) {
    remark("its commits are not applied; `provost artifact get " + printable(bundle->artifact_id) +
           " -o commits.bundle` saves them for `git fetch`\n" +
           std::string(unchecked_commits_note));
  }
  if (arguments.wants_json()) {
    print_json(to_json(report));
  } else {
    print(format_report(report));
  }
  return 0;
}

}  // namespace

std::optional<std::string> why_changes_are_unknown(const Operation& operation) {
  if (is_in_flight(operation.state)) {
    return "it has not ended; `provost op wait " + printable(operation.operation_id) +
           "` waits for it";
  }
  if (operation.find_artifact(ArtifactKind::patch) != nullptr) {
    return std::nullopt;
  }
  if (operation.state == OperationState::denied ||
      operation.state == OperationState::not_executed ||
      operation.state == OperationState::awaiting_approval) {
    return "it has not run; its state is " + std::string(name_of(operation.state));
  }
  if (operation.proposal.environment.write) {
    return "it wrote to its folder directly, so it has no patch";
  }
  for (const TraceStep& step : operation.trace) {
    if (step.stage == Stage::artifacts && step.failure) {
      return "its changes could not be saved: " + printable(*step.failure);
    }
  }
  if (operation.state == OperationState::unknown || !operation.changes.empty()) {
    return "no patch of it was saved";
  }
  return std::nullopt;
}

void require_applicable(const Operation& operation, bool force) {
  const std::string id = printable(operation.operation_id);
  if (const std::optional<std::string> reason = why_changes_are_unknown(operation)) {
    refuse(operation, *reason);
  }
  std::string conflicts;
  for (const Change& change : operation.changes) {
    if (change.conflict) {
      conflicts += "  " + printable(change.path) + '\n';
    }
  }
  if (!conflicts.empty()) {
    refuse(operation,
           "these files changed in its folder while it ran, and its patch could undo that\n" +
               conflicts + "Run the command again.");
  }
  if (const std::optional<std::string> doubt = doubt_about(operation); doubt && !force) {
    refuse(operation,
           *doubt + "; `provost diff " + id + "` shows its patch, and --force applies it");
  }
}

std::vector<Subcommand> apply_subcommands() {
  return {{"apply",
           "OP",
           "Bring all that an operation changed into the current folder. Every file is checked "
           "first, and none is changed unless all can be.",
           "provost apply fix-7",
           {{"3way", "", "Merge text files that you have changed since. Default: refuse them."},
            {"force", "",
             "Apply after a failed or inconclusive verdict, or a command that was stopped. It "
             "never overwrites your changes. Default: refuse."}},
           apply}};
}

}  // namespace provost::cli
