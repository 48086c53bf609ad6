#include "harness/records.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/artifacts/releases.h"
#include "control/secrets/sealed_blobs.h"
#include "harness/services.h"

namespace provost {
namespace {

[[noreturn]] void refuse_missing(std::string_view kind, std::string_view id) {
  throw Error(ErrorKind::not_found,
              "there is no " + std::string(kind) + " " + in_backticks(id, 140));
}

bool may_see_subject(const Identity& caller, const std::string& subject) {
  return only_subject(caller).value_or(subject) == subject;
}

bool has_expired(const Artifact& artifact) {
  return artifact.content_hash.empty();
}

std::string audited_tenant(const Identity& caller, const std::optional<std::string>& tenant) {
  if (caller.role != Role::owner && caller.role != Role::admin) {
    throw Error(ErrorKind::forbidden, "only the owner and admins may read the audit log");
  }
  std::string named = tenant.value_or(caller.tenant);
  if (caller.role != Role::owner && named != caller.tenant) {
    throw Error(ErrorKind::forbidden, "an admin may read only the audit log of their own tenant");
  }
  validate_name(named, "the tenant");
  return named;
}

}  // namespace

std::optional<std::string> only_subject(const Identity& caller) {
  return caller.role == Role::agent ? std::optional(caller.subject()) : std::nullopt;
}

bool may_see(const Identity& caller, const EnvironmentRecord& environment) {
  return caller.tenant == environment.tenant && may_see_subject(caller, environment.subject);
}

bool may_see(const Identity& caller, const Operation& operation) {
  return caller.tenant == operation.caller.tenant &&
         may_see_subject(caller, operation.caller.subject());
}

Operation as_seen_by(const Identity& caller, Operation operation) {
  operation.decision = as_seen_by(caller, std::move(operation.decision));
  for (CheckResult& check : operation.checks) {
    if (check.restricted && caller.role == Role::agent) {
      check.detail = "the details are withheld, because this check uses acceptance files";
    }
  }
  // A check that has no result yet may turn out to be restricted.
  std::erase_if(operation.network_events, [&](const NetworkEvent& event) {
    return caller.role == Role::agent && event.check &&
           (*event.check > operation.checks.size() ||
            operation.checks[*event.check - 1].restricted);
  });
  return operation;
}

Decision as_seen_by(const Identity& caller, Decision decision) {
  for (DeclaredCheck& declared : decision.required_checks) {
    auto* check = std::get_if<CommandCheck>(&declared.check);
    if (check == nullptr || caller.role != Role::agent) {
      continue;
    }
    for (CheckFile& file : check->files) {
      file.content.clear();
    }
  }
  return decision;
}

Operation Records::operation(const Identity& caller, const std::string& operation_id) const {
  std::optional<Operation> found = services_.ledger.find(caller.tenant, operation_id);
  if (!found || !may_see(caller, *found)) {
    refuse_missing("operation", operation_id);
  }
  return as_seen_by(caller, std::move(*found));
}

std::vector<OperationSummary> Records::operations(const Identity& caller,
                                                  const OperationFilter& filter) const {
  if (filter.before && !may_see_operation(caller, *filter.before)) {
    refuse_missing("operation", *filter.before);
  }
  return services_.ledger.list(caller.tenant, only_subject(caller), filter);
}

Artifact Records::artifact(const Identity& caller, const std::string& artifact_id) const {
  std::optional<Artifact> found = services_.ledger.find_artifact(caller.tenant, artifact_id);
  if (!found || !may_see_operation(caller, found->operation_id)) {
    refuse_missing("artifact", artifact_id);
  }
  if (has_expired(*found)) {
    throw Error(ErrorKind::not_found,
                "the artifact " + in_backticks(artifact_id, 140) +
                    " has expired with its operation; `retention.operations` in config.yaml says "
                    "how long they are kept");
  }
  return std::move(*found);
}

std::vector<Artifact> Records::artifacts(const Identity& caller,
                                         const ArtifactFilter& filter) const {
  if (filter.operation_id) {
    if (!may_see_operation(caller, *filter.operation_id)) {
      refuse_missing("operation", *filter.operation_id);
    }
    std::vector<Artifact> found =
        services_.ledger.artifacts_of(caller.tenant, *filter.operation_id);
    std::erase_if(found, [&](const Artifact& candidate) {
      return has_expired(candidate) || (filter.run_id && candidate.run_id != *filter.run_id);
    });
    return found;
  }
  std::vector<Artifact> found;
  OperationFilter page{.run_id = filter.run_id};
  for (bool has_more = true; has_more;) {
    const std::vector<OperationSummary> summaries = operations(caller, page);
    for (const OperationSummary& summary : summaries) {
      std::ranges::move(services_.ledger.artifacts_of(caller.tenant, summary.operation_id),
                        std::back_inserter(found));
      page.before = summary.operation_id;
    }
    has_more = filter.run_id && summaries.size() == page.limit;
  }
  std::erase_if(found, has_expired);
  return found;
}

OpenArtifact Records::open_artifact(const Identity& caller, const std::string& artifact_id) const {
  Artifact found = artifact(caller, artifact_id);
  if (found.restricted && caller.role == Role::agent) {
    throw Error(ErrorKind::forbidden, "the artifact " + artifact_id +
                                          " may reveal acceptance files, so agents cannot read it");
  }
  if (is_withheld(services_.database, caller, found)) {
    throw Error(ErrorKind::forbidden, why_withheld(found));
  }
  Descriptor content = open_content(services_.blobs, services_.secrets, found);
  return {std::move(found), std::move(content)};
}

Evidence Records::evidence(const Identity& caller, const std::string& evidence_id) const {
  std::optional<Evidence> found = services_.ledger.find_evidence(caller.tenant, evidence_id);
  if (!found || !may_see_operation(caller, found->operation_id)) {
    refuse_missing("evidence", evidence_id);
  }
  return std::move(*found);
}

EnvironmentRecord Records::environment(const Identity& caller, const std::string& reference) const {
  std::optional<EnvironmentRecord> found = services_.environments.find(caller.tenant, reference);
  if (!found) {
    found = services_.environments.find_by_name(caller.tenant, only_subject(caller), reference);
  }
  if (!found || !may_see(caller, *found)) {
    refuse_missing("environment", reference);
  }
  return std::move(*found);
}

std::vector<EnvironmentRecord> Records::environments(const Identity& caller,
                                                     const EnvironmentFilter& filter) const {
  return services_.environments.list(caller.tenant, only_subject(caller), filter);
}

WorkspaceRecord Records::workspace(const Identity& caller, const std::string& workspace_id) const {
  const std::optional<EnvironmentRecord> found =
      services_.environments.find_by_workspace(caller.tenant, workspace_id);
  if (!found || !may_see_subject(caller, found->subject)) {
    refuse_missing("workspace", workspace_id);
  }
  std::vector<std::string> artifact_ids;
  for (const OperationSummary& summary :
       operations(caller, {.environment_id = found->environment_id})) {
    for (Artifact& artifact : services_.ledger.artifacts_of(caller.tenant, summary.operation_id)) {
      if (!has_expired(artifact)) {
        artifact_ids.push_back(std::move(artifact.artifact_id));
      }
    }
  }
  return {.workspace = found->workspace,
          .environment_id = found->environment_id,
          .operation_id = found->operation_id,
          .run_id = found->run_id,
          .tenant = found->tenant,
          .subject = found->subject,
          .template_version = found->template_digest,
          .mounts = found->spec.mounts,
          .volumes = found->spec.volumes,
          .idle_ttl = found->terms.idle_ttl,
          .expires_at = found->expires_at,
          .artifact_ids = std::move(artifact_ids)};
}

std::string Records::receipt(const Identity& caller, const std::string& operation_id) const {
  if (!may_see_operation(caller, operation_id)) {
    refuse_missing("operation", operation_id);
  }
  std::optional<std::string> found = services_.ledger.find_receipt(caller.tenant, operation_id);
  if (!found) {
    throw Error(ErrorKind::conflict,
                "the operation " + operation_id + " has no receipt until it has finished");
  }
  return std::move(*found);
}

void Records::export_audit(const Identity& caller, const std::optional<std::string>& tenant,
                           const ExportSink& sink) const {
  services_.audit.export_to(audited_tenant(caller, tenant), sink);
}

void Records::export_audit_page(const Identity& caller, const std::optional<std::string>& tenant,
                                std::optional<std::int64_t> before, std::int64_t most,
                                const ExportSink& sink) const {
  services_.audit.export_page(audited_tenant(caller, tenant), before, most, sink);
}

AuditReport Records::verify_audit(const Identity& caller,
                                  const std::optional<std::string>& tenant) const {
  return services_.anchors.verify(audited_tenant(caller, tenant));
}

std::string Records::public_keys() const {
  return to_jwks(services_.public_keys);
}

bool Records::may_see_operation(const Identity& caller, const std::string& operation_id) const {
  const std::optional<std::string> subject =
      services_.ledger.find_subject(caller.tenant, operation_id);
  return subject && may_see_subject(caller, *subject);
}

}  // namespace provost
