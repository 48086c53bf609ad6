#include "harness/saving.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "control/artifacts/artifacts.h"
#include "execution/channels/shell/own_programs.h"
#include "verifier/excerpt.h"

namespace provost {
namespace {

constexpr std::size_t excerpt_budget = 6 * kibibyte;
constexpr std::size_t most_collector_warnings = 100;

Artifact& add_artifact(Operation& operation, const Blob& blob, ArtifactKind kind,
                       std::string path) {
  Artifact& artifact = operation.artifacts.emplace_back(
      make_artifact(blob, operation, operation.environment_id.value_or(""), kind, std::move(path)));
  artifact.partial = !operation.result || operation.result->partial;
  return artifact;
}

std::vector<std::string> files_to_check(const std::vector<DeclaredCheck>& checks) {
  std::vector<std::string> paths;
  for (const DeclaredCheck& declared : checks) {
    if (const auto* check = std::get_if<FileCheck>(&declared.check)) {
      paths.push_back(check->path);
    }
  }
  return paths;
}

}  // namespace

std::string spool_prefix(const std::string& environment_id, const Operation& operation) {
  return environment_id + "." + sha256(operation.operation_id).substr(7, 16);
}

ExecutionResult read_result(const Ending& ending, const CommandLog& log) {
  ExecutionResult result{.ending = ending};
  result.partial = ending.reason != EndReason::exited && ending.reason != EndReason::signaled;
  for (const Stream stream : both_streams) {
    if (const BlobWriter* writer = log.find(stream)) {
      excerpt_of(result, stream) =
          excerpt_output(writer->descriptor(), writer->size(), excerpt_budget);
    }
  }
  return result;
}

OutputExcerpt& excerpt_of(ExecutionResult& result, Stream stream) {
  return stream == Stream::standard_output ? result.standard_output : result.standard_error;
}

void add_output_artifact(Operation& operation, Stream stream, const Blob& blob) {
  const ArtifactKind kind = stream == Stream::standard_output ? ArtifactKind::standard_output
                                                              : ArtifactKind::standard_error;
  const Artifact& artifact =
      add_artifact(operation, blob, kind, std::string(name_of(stream)) + ".log");
  if (operation.result) {
    excerpt_of(*operation.result, stream).artifact_id = artifact.artifact_id;
  }
}

void save_output(Operation& operation, const CommandLog& log) {
  for (const Stream stream : both_streams) {
    if (BlobWriter* writer = log.find(stream)) {
      add_output_artifact(operation, stream, writer->commit());
    }
  }
}

WorkspaceFindings save_workspace(Operation& operation, const std::vector<DeclaredCheck>& checks,
                                 HeldEnvironment& environment, BlobStore& blobs) {
  Environment& sandbox = environment.provision();
  const CollectRequest request{
      .patch = !environment.record().spec.write && sandbox.may_have_changed(),
      .artifacts = operation.proposal.artifacts,
      .files = files_to_check(checks)};
  if (!request.patch && request.artifacts.empty() && request.files.empty()) {
    return {};
  }
  Collection collection = collect_from(sandbox, request, blobs);
  for (auto& [item, blob] : collection.blobs) {
    if (item.kind != ArtifactKind::file || environment.claim_file(item.path, blob.content_hash) ||
        std::ranges::count(request.files, item.path) > 0) {
      add_artifact(operation, blob, item.kind, std::move(item.path));
    }
  }
  operation.changes = std::move(collection.changes);
  CollectSummary& summary = collection.summary;
  summary.warnings.resize(std::min(summary.warnings.size(), most_collector_warnings));
  for (const std::string& warning : summary.warnings) {
    operation.warnings.push_back(abbreviate(printable(warning), kibibyte));
  }
  return {.irregular_files = std::move(summary.irregular_files),
          .test_setup_changes = std::move(summary.test_setup_changes)};
}

void keep_unsaved(Operation& operation, HeldEnvironment& environment, const std::string& cause) {
  const std::optional<std::string> place = environment.quarantine(cause);
  const std::string reason = "what the command left could not be saved: " + cause;
  operation.reason = operation.reason.value_or(reason);
  operation.warnings.push_back(
      reason + (place ? "; its files are quarantined in " + *place + " until that folder is removed"
                      : "; its files were held in memory, and are lost"));
}

}  // namespace provost
