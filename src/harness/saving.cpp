#include "harness/saving.h"

#include <algorithm>
#include <span>

#include "base/hash.h"
#include "base/text.h"
#include "control/artifacts/artifacts.h"
#include "control/artifacts/releases.h"
#include "execution/channels/shell/own_programs.h"
#include "harness/scopes.h"
#include "harness/services.h"
#include "verifier/excerpt.h"

namespace provost {
namespace {

constexpr std::size_t most_collector_warnings = 100;
constexpr std::size_t most_withheld_warnings = 10;

Artifact& add_artifact(Operation& operation, const Blob& blob, ArtifactKind kind,
                       std::string path) {
  Artifact& artifact = operation.artifacts.emplace_back(
      make_artifact(blob, operation, operation.environment_id.value_or(""), kind, std::move(path)));
  artifact.partial =
      operation.result ? operation.result->partial : operation.state != OperationState::completed;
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

bool judges_paths(const DeclaredCheck& declared) {
  const auto* check = std::get_if<ChangesCheck>(&declared.check);
  return check != nullptr && (!check->only.empty() || !check->protect.empty());
}

void warn_of_damage(Operation& operation, const SecretStore& secrets) {
  if (const auto damaged = secrets.damaged_names(operation.caller.tenant); !damaged.empty()) {
    operation.warnings.push_back("damaged secrets were not masked or searched for: " +
                                 abbreviate(printable(join(damaged, ", ")), 300) +
                                 "; `provost secret list` tells the owner why");
  }
}

void trace_pipeline(Operation& operation, const IntakeTimes& times) {
  for (const auto& [step, at] :
       {std::pair{"discover", times.discovered}, std::pair{"classify", times.classified},
        std::pair{"scan", times.scanned}, std::pair{"hash", times.hashed},
        std::pair{"store", times.stored}, std::pair{"provenance", now()}}) {
    operation.trace.push_back({step, Stage::artifacts, at});
  }
}

}  // namespace

std::string spool_prefix(const std::string& environment_id, const std::string& operation_id) {
  return environment_id + "." + sha256(operation_id).substr(7, 16);
}

ExecutionResult read_result(const Ending& ending, const CommandLog& log, std::size_t excerpt_size) {
  ExecutionResult result{.ending = ending};
  result.partial = ending.reason != EndReason::exited && ending.reason != EndReason::signaled;
  for (const Stream stream : both_streams) {
    if (const BlobWriter* writer = log.find(stream)) {
      excerpt_of(result, stream) =
          excerpt_output(writer->descriptor(), writer->size(), excerpt_size);
    }
  }
  return result;
}

OutputExcerpt& excerpt_of(ExecutionResult& result, Stream stream) {
  return stream == Stream::standard_output ? result.standard_output : result.standard_error;
}

Artifact& add_output_artifact(Operation& operation, Stream stream, const Blob& blob) {
  const ArtifactKind kind = stream == Stream::standard_output ? ArtifactKind::standard_output
                                                              : ArtifactKind::standard_error;
  Artifact& artifact = add_artifact(operation, blob, kind, std::string(name_of(stream)) + ".log");
  if (operation.result) {
    excerpt_of(*operation.result, stream).artifact_id = artifact.artifact_id;
  }
  return artifact;
}

void save_output(Operation& operation, const CommandLog& log) {
  for (const Stream stream : both_streams) {
    if (BlobWriter* writer = log.find(stream)) {
      log.note_scan(stream, add_output_artifact(operation, stream, writer->commit()));
    }
  }
}

WorkspaceFindings save_workspace(Operation& operation, const std::vector<DeclaredCheck>& checks,
                                 HeldEnvironment& environment, Services& services,
                                 std::set<std::string> suspected) {
  const SaveTerms terms{!environment.record().spec.write, std::move(suspected),
                        std::bind_front(&HeldEnvironment::claim_file, &environment)};
  return save_workspace(operation, checks, environment.provision(), terms, services);
}

WorkspaceFindings save_workspace(Operation& operation, const std::vector<DeclaredCheck>& checks,
                                 Environment& sandbox, const SaveTerms& terms, Services& services) {
  warn_of_damage(operation, services.secrets);
  const CollectRequest request{.patch = terms.patch && sandbox.may_have_changed(),
                               .artifacts = operation.proposal.artifacts,
                               .files = files_to_check(checks)};
  if (!request.patch && request.artifacts.empty() && request.files.empty()) {
    return {};
  }
  Collection collection = collect_from(sandbox, request, services.blobs, services.secrets,
                                       services.scanner, operation.caller.tenant, terms.suspected);
  const std::size_t first_new = operation.artifacts.size();
  for (auto& [item, blob] : collection.blobs) {
    const bool is_extra =
        item.kind == ArtifactKind::file && std::ranges::count(request.files, item.path) == 0;
    if (is_extra && operation.workspace &&
        !may_keep(operation.workspace->artifact_scope, item.path)) {
      collection.summary.warnings.push_back(item.path + " is outside the artifact scope");
    } else if (item.kind != ArtifactKind::file || !terms.claim_file ||
               terms.claim_file(item.path, blob.content_hash) || !is_extra) {
      add_artifact(operation, blob, item.kind, std::move(item.path));
    }
  }
  if (!collection.blobs.empty()) {
    trace_pipeline(operation, collection.times);
  }
  warn_of_withheld(operation, first_new);
  operation.changes = std::move(collection.changes);
  CollectSummary& summary = collection.summary;
  summary.warnings.resize(std::min(summary.warnings.size(), most_collector_warnings));
  for (const std::string& warning : summary.warnings) {
    operation.warnings.push_back(abbreviate(printable(warning), kibibyte));
  }
  WorkspaceFindings findings{.irregular_files = std::move(summary.irregular_files),
                             .test_setup_changes = std::move(summary.test_setup_changes)};
  if (collection.has_masked_changes && std::ranges::any_of(checks, judges_paths)) {
    findings.failure = "a changed path holds a secret, and cannot be judged once it is masked";
  }
  return findings;
}

void warn_of_withheld(Operation& operation, std::size_t first) {
  std::size_t count = 0;
  for (const Artifact& artifact : std::span(operation.artifacts).subspan(first)) {
    std::optional<std::string> warning = needs_release(artifact.scan_status)
                                             ? why_withheld(artifact)
                                             : describe_token_shapes(artifact);
    if (warning && ++count <= most_withheld_warnings) {
      operation.warnings.push_back(std::move(*warning));
    }
  }
  if (count > most_withheld_warnings) {
    operation.warnings.push_back(
        "the scan has findings on " + count_of(count - most_withheld_warnings, "more artifact") +
        "; `provost artifact list " + operation.operation_id + "` shows all that are withheld");
  }
}

std::set<std::string> forgotten_secrets(Services& services, const EnvironmentRecord& environment) {
  const std::vector<std::string>& exposed = environment.spec.grants.exposed_secrets;
  std::set<std::string> names(exposed.begin(), exposed.end());
  std::erase_if(names, [&](const std::string& name) {
    const std::optional<SecretRecord> secret = services.secrets.find(environment.tenant, name);
    return secret && !secret->binding.vault && !secret->binding.oauth &&
           secret->created_at < environment.created_at;
  });
  return names;
}

void save_stranded_output(Operation& operation, Services& services) {
  const std::string environment_id = operation.environment_id.value_or("");
  std::set<std::string> spooled;
  for (std::string& name : services.blobs.spool_names()) {
    if (name.starts_with(environment_id + ".")) {
      spooled.insert(std::move(name));
    }
  }
  if (spooled.empty()) {
    return;
  }
  for (const OperationSummary& earlier :
       services.ledger.list(operation.caller.tenant, std::nullopt,
                            {.limit = Ledger::longest_list, .environment_id = environment_id})) {
    for (const Stream stream : both_streams) {
      const std::string name =
          CommandLog::spool_name(spool_prefix(environment_id, earlier.operation_id), stream);
      if (is_in_flight(earlier.state) || !spooled.contains(name)) {
        continue;
      }
      if (const std::optional<Blob> blob = services.blobs.adopt(name)) {
        add_artifact(
            operation, *blob, ArtifactKind::file,
            "unsaved/" + earlier.operation_id + "/" + std::string(name_of(stream)) + ".log");
      }
    }
  }
}

std::string quarantine(HeldEnvironment& environment, const std::string& cause) {
  const std::optional<std::string> place = environment.quarantine(cause);
  if (!place) {
    return "its files were held in memory, and are lost";
  }
  return "its files are quarantined in " + *place + " until `provost env destroy " +
         environment.record().environment_id + "` has saved them";
}

void note_unsaved(Operation& operation, const std::string& cause, const std::string& fate) {
  const std::string reason = "what the command left could not be saved: " + cause;
  operation.reason = operation.reason.value_or(reason);
  operation.warnings.push_back(reason + "; " + fate);
}

}  // namespace provost
