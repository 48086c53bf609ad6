#include "cli/apply_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/codec.h"
#include "base/files.h"
#include "base/home.h"
#include "base/http/url.h"
#include "base/text.h"
#include "cli/account.h"
#include "cli/applied_note.h"
#include "cli/client.h"
#include "cli/patch_remainder.h"
#include "cli/reply.h"
#include "cli/saved_changes.h"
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
  std::string title;  // what the user called it

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("status", self.status);
    field("changes", self.changes);
    field("merged", self.merged);
    field("warnings", self.warnings);
  }
};

[[noreturn]] void refuse(const std::string& title, const std::string& reason) {
  throw Error(ErrorKind::conflict, printable(title) + " was not applied: " + reason);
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
Descriptor scratch_file() {
  const std::string folder = Home::locate().apply_journal_folder();
  make_folders(folder);
  std::string path = folder + "/download-XXXXXX";
  Descriptor file(check_call(mkostemp(path.data(), O_CLOEXEC), "make a file in", folder));
  check_call(unlink(path.c_str()), "remove", path);
  return file;
}

PatchFiles download(Client& client, const Operation& operation, bool with_originals) {
  PatchFiles files{.patch = scratch_file()};
  if (const Artifact* patch = operation.find_artifact(ArtifactKind::patch)) {
    client.fetch(*patch, files.patch.get());
  }
  const Artifact* originals = operation.find_artifact(ArtifactKind::originals);
  if (with_originals && originals != nullptr) {
    files.originals = scratch_file();
    client.fetch(*originals, files.originals.get());
  }
  return files;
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
  if (is_in_living_environment(operation)) {
    return text + (three_way
                       ? "Undo your changes to these files, or copy them in with `provost cp`."
                       : "Merge with --3way, or undo your changes to these files.");
  }
  return text + (three_way ? "Undo your changes to these files, or run the command again."
                           : "Merge with --3way, or run the command again.");
}

void apply_patch(const Operation& operation, const PatchFiles& files, bool three_way,
                 ApplyReport& report) {
  ApplyRequest request{.patch_file = files.patch.get(),
                       .folder = ".",
                       .journal_folder = Home::locate().apply_journal_folder(),
                       .faults = Faults(environment_variable("PROVOST_FAULTS").value_or(""))};
  if (three_way) {
    request.three_way = ThreeWay{.merge = merge_by_program(sibling_program("provostd"))};
    if (files.originals) {
      request.three_way->originals = Originals(files.originals.get());
    }
  }
  const ApplyOutcome outcome = apply_carefully(request);
  for (const std::string& note : outcome.notes) {
    remark(note);
  }
  if (outcome.status == ApplyStatus::refused) {
    refuse(report.title, explain_obstacles(operation, outcome, three_way));
  }
  report.status = outcome.status == ApplyStatus::applied ? "applied" : "already_applied";
  report.merged = outcome.merged;
  report.warnings.insert(report.warnings.end(), outcome.notes.begin(), outcome.notes.end());
}

// Brings the folder from what `earlier` left there to what `operation` holds.
void apply_remainder(Client& client, const Operation& earlier, const Operation& operation,
                     bool three_way, ApplyReport& report) {
  // An empty patch only rolls back an apply that was interrupted, which must come before reading.
  apply_patch(operation, {.patch = scratch_file()}, false, report);
  const PatchFiles rest{scratch_file(), scratch_file()};
  Remainder remainder =
      write_remainder(download(client, earlier, true), download(client, operation, true),
                      open_folder(".").get(), rest);
  if (!remainder.obstacles.empty()) {
    refuse(report.title,
           explain_obstacles(operation, {.obstacles = std::move(remainder.obstacles)}, true));
  }
  apply_patch(operation, rest, three_way, report);
  report.changes = std::move(remainder.changes);
}

void apply_changes(Client& client, const Operation& operation, bool three_way,
                   ApplyReport& report) {
  std::optional<AppliedNote> note;
  std::optional<Operation> earlier;
  if (is_in_living_environment(operation)) {
    const std::optional<std::string> id = note.emplace(*operation.environment_id).operation_id();
    earlier = id ? find_operation(client, *id) : std::nullopt;
  }
  const bool has_earlier = earlier && earlier->find_artifact(ArtifactKind::patch) != nullptr;
  if (has_earlier && earlier->finished_at > operation.finished_at) {
    refuse(report.title, "this folder has later work of the same environment, from " +
                             printable(earlier->operation_id));
  }
  if (has_earlier) {
    apply_remainder(client, *earlier, operation, three_way, report);
  } else if (operation.find_artifact(ArtifactKind::patch) != nullptr) {
    apply_patch(operation, download(client, operation, three_way), three_way, report);
  }
  if (note && report.status != "no_changes") {
    note->write(operation.operation_id);
  }
}

// `apply ENV` takes a patch that has no verdict, although an earlier operation may have judged it.
std::optional<std::string> earlier_failure_of(Client& client, const Operation& operation) {
  const Artifact* patch = operation.find_artifact(ArtifactKind::patch);
  if (patch == nullptr || operation.verdict != Verdict::unverified ||
      !is_in_living_environment(operation)) {
    return std::nullopt;
  }
  const auto recent = read_reply<std::vector<OperationSummary>>(client.get(http::with_query(
      "/v1/operations", {{"environment", *operation.environment_id}, {"limit", "1000"}})));
  const auto judged = std::ranges::find_if(
      recent, [](const OperationSummary& one) { return one.verdict != Verdict::unverified; });
  if (judged == recent.end() || judged->verdict != Verdict::failed) {
    return std::nullopt;
  }
  const Operation failed = client.operation(judged->operation_id);
  const Artifact* judged_patch = failed.find_artifact(ArtifactKind::patch);
  if (judged_patch == nullptr || judged_patch->content_hash != patch->content_hash) {
    return std::nullopt;
  }
  return "the last verdict on these very changes is failed; `provost op explain " +
         printable(failed.operation_id) + "` says why";
}

std::string format_report(const ApplyReport& report) {
  const std::string id = printable(report.title);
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
  const std::string& name = arguments.operands.front();
  const Operation operation = operation_with_changes_of(client, name);
  require_applicable(operation, arguments.has("force"));
  ApplyReport report{
      .operation_id = operation.operation_id, .changes = operation.changes, .title = name};
  if (const std::optional<std::string> failure = earlier_failure_of(client, operation)) {
    remark(*failure);
    report.warnings.push_back(*failure);
  }
  apply_changes(client, operation, arguments.has("3way"), report);
  const Artifact* patch = operation.find_artifact(ArtifactKind::patch);
  if (const auto warning = patch != nullptr ? describe_token_shapes(*patch) : std::nullopt) {
    remark(*warning);
    report.warnings.push_back(*warning);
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
  if (operation.expired_at) {
    return "it has expired; `retention.operations` in config.yaml says how long its files are kept";
  }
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
  // Only a verdict needs the files to be read.
  if (!operation.proposal.environment.reference.empty() && operation.checks.empty() &&
      !std::holds_alternative<VerifyAction>(operation.proposal.action)) {
    const std::string environment =
        printable(operation.environment_id.value_or(operation.proposal.environment.reference));
    return "it ran in a living environment, whose changes are read as a whole; use `provost diff " +
           environment + "` and `provost apply " + environment + "`";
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
    refuse(id, *reason);
  }
  std::string conflicts;
  for (const Change& change : operation.changes) {
    if (change.conflict) {
      conflicts += "  " + printable(change.path) + '\n';
    }
  }
  if (!conflicts.empty()) {
    refuse(id, "these files changed in its folder while it ran, and its patch could undo that\n" +
                   conflicts + "Run the command again.");
  }
  if (const std::optional<std::string> doubt = doubt_about(operation); doubt && !force) {
    refuse(id, *doubt + "; `provost diff " + id + "` shows its patch, and --force applies it");
  }
}

std::vector<Subcommand> apply_subcommands() {
  return {{"apply",
           "OP|ENV",
           "Bring all that an operation or an environment changed into the current folder. Every "
           "file is checked first, and none is changed unless all can be. Applying an environment "
           "again brings what it has done since.",
           "provost apply fix-7",
           {{"3way", "", "Merge text files that you have changed since. Default: refuse them."},
            {"force", "",
             "Apply after a failed or inconclusive verdict, or a command that was stopped. It "
             "never overwrites your changes. Default: refuse."}},
           apply}};
}

}  // namespace provost::cli
