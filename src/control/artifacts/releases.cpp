#include "control/artifacts/releases.h"

#include "base/text.h"

namespace provost {
namespace {

std::vector<std::string> reasons_to_withhold(const Artifact& artifact) {
  const auto listed = [](const std::string& noun, const std::vector<std::string>& found) {
    return " the " + noun + (found.size() == 1 ? " " : "s ") + abbreviate(join(found, ", "), 300);
  };
  const ScanFindings& findings = artifact.findings;
  // A bundle is also withheld for what its patch holds.
  const std::string holds = artifact.kind == ArtifactKind::bundle ? "it may hold" : "it holds";
  std::vector<std::string> reasons;
  if (!artifact.secrets_found.empty()) {
    reasons.push_back(holds + listed("secret", artifact.secrets_found));
  }
  if (!findings.signatures.empty()) {
    reasons.push_back(holds + listed("signature", findings.signatures));
  }
  if (findings.problem) {
    reasons.push_back("it was not scanned wholly: " + *findings.problem);
  }
  if (!findings.token_shapes.empty()) {
    reasons.push_back(holds + listed("token shape", findings.token_shapes));
  }
  return reasons;
}

}  // namespace

bool is_withheld(Database& database, const Identity& reader, const Artifact& artifact) {
  if (artifact.scan_status == ScanStatus::contains_token && reader.role == Role::owner) {
    return false;
  }
  return needs_release(artifact.scan_status) &&
         !database.read().find_integer(
             "SELECT 1 FROM released_artifacts WHERE tenant = $1 AND artifact_id = $2",
             {reader.tenant, artifact.artifact_id});
}

bool record_release(Transaction& transaction, const std::string& tenant, const Artifact& artifact) {
  return transaction.execute(
             "INSERT INTO released_artifacts (tenant, artifact_id, released_at) "
             "VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
             {tenant, artifact.artifact_id, format_time(now())}) > 0;
}

std::string why_withheld(const Artifact& artifact) {
  const bool is_token = artifact.scan_status == ScanStatus::contains_token;
  return abbreviate(printable(artifact.path), 200) +
         (artifact.sealed_hash ? " is sealed and withheld" : " is withheld") +
         (is_token ? " from all but the owner" : "") + ", because " +
         join(reasons_to_withhold(artifact), ", and ") +
         "; the owner or an admin can release it with " + "`provost artifact release " +
         artifact.artifact_id + "`";
}

}  // namespace provost
