#include "verifier/receipt.h"

#include <set>

#include "base/codec.h"
#include "base/hash.h"
#include "verifier/receipt_format/envelope.h"

namespace provost {
namespace {

std::map<std::string, std::string> digest_set(const std::string& hash) {
  return {{"sha256", hash.substr(hash.find(':') + 1)}};
}

std::vector<ReceiptSubject> subjects_of(const Operation& operation) {
  std::vector<ReceiptSubject> subjects;
  subjects.push_back({"request", digest_set(operation.request_hash), {{"kind", "request"}}});
  for (const Artifact& artifact : operation.artifacts) {
    subjects.push_back({
        .name = artifact.kind == ArtifactKind::file ? "workspace/" + artifact.path : artifact.path,
        .digest = digest_set(artifact.content_hash),
        .annotations = {{"kind", std::string(name_of(artifact.kind))},
                        {"artifact_id", artifact.artifact_id}},
    });
  }
  return subjects;
}

std::optional<ReceiptEnvironment> environment_of(const Operation& operation) {
  if (!operation.environment_id) {
    return std::nullopt;
  }
  return ReceiptEnvironment{
      .environment_id = *operation.environment_id,
      .provider = operation.provenance.provider,
      .template_digest = operation.provenance.template_digest,
      .base = operation.workspace ? std::optional(operation.workspace->base) : std::nullopt,
      .boundary = operation.boundary,
  };
}

std::optional<ReceiptResult> result_of(const Operation& operation) {
  if (!operation.result) {
    return std::nullopt;
  }
  const ExecutionResult& result = *operation.result;
  return ReceiptResult{result.ending, result.standard_output.bytes, result.standard_error.bytes,
                       result.partial, result.streamed_input_hash};
}

std::vector<Grants> grants_of(const Operation& operation) {
  std::vector<Grants> all;
  for (const Grants* grants : operation.proposal.all_grants()) {
    all.push_back(*grants);
    all.back().network.stated_level = grants->network.level();
  }
  return all;
}

std::optional<ReceiptNetwork> network_of(const Operation& operation) {
  if (operation.network_events.empty()) {
    return std::nullopt;
  }
  ReceiptNetwork network{.events_hash = sha256(canonical_json(to_json(operation.network_events)))};
  for (const NetworkEvent& event : operation.network_events) {
    (event.allowed ? network.allowed : network.denied) += event.count;
  }
  std::set<std::string> advisories;
  for (const FetchedPackage& package : packages_in(operation.network_events)) {
    network.packages = network.packages.value_or(0) + 1;
    if (package.vulnerabilities) {
      advisories.insert(package.vulnerabilities->begin(), package.vulnerabilities->end());
      network.vulnerabilities = advisories.size();
    }
  }
  return network;
}

std::optional<ReceiptScreen> screen_of(const Operation& operation) {
  const ScreenRecord& screen = operation.screen;
  if (!screen.page && !screen.desktop) {
    return std::nullopt;
  }
  return ReceiptScreen{screen.page ? screen.page->profile : "",
                       sha256(canonical_json(to_json(screen)))};
}

// A receipt is made to be passed on, to agents too.
std::vector<CheckResult> public_checks(std::vector<CheckResult> checks) {
  for (CheckResult& check : checks) {
    if (check.restricted) {
      check.detail.clear();
    }
  }
  return checks;
}

ReceiptPredicate predicate_of(const Operation& operation, const ReceiptAuditHead& audit_head) {
  const Decision& decision = operation.decision;
  return {
      .operation_id = operation.operation_id,
      .run_id = operation.run_id,
      .caller = operation.caller,
      .command = words_of(operation.proposal.action),
      .target = operation.target,
      .request_hash = operation.request_hash,
      .fingerprint = operation.fingerprint,
      .decision = {decision.effect, decision.rule_id, decision.reason, decision.risk,
                   decision.policy_version},
      .ticket_nonce = operation.ticket_nonce,
      .approval_id = operation.approval_id,
      .channel = operation.channel,
      .call = operation.proposal.call() == nullptr ? std::nullopt : std::optional(operation.call),
      .environment = environment_of(operation),
      .manifest = operation.manifest,
      .grants = grants_of(operation),
      .network = network_of(operation),
      .screen = screen_of(operation),
      .state = operation.state,
      .reason = operation.reason,
      .result = result_of(operation),
      .verdict = operation.verdict,
      .checks = public_checks(operation.checks),
      .evidence = operation.evidence,
      .warnings = operation.warnings,
      .created_at = operation.created_at,
      .started_at = operation.started_at,
      .ended_at = operation.ended_at,
      .finished_at = operation.finished_at,
      .audit_head = audit_head,
  };
}

}  // namespace

std::string sign_receipt(const Operation& operation, const ReceiptAuditHead& audit_head,
                         const SigningKey& key) {
  return seal_receipt(
      {.subjects = subjects_of(operation), .predicate = predicate_of(operation, audit_head)}, key);
}

}  // namespace provost
