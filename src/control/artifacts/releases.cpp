#include "control/artifacts/releases.h"

#include "base/text.h"

namespace provost {

bool is_withheld(Database& database, const std::string& tenant, const Artifact& artifact) {
  return artifact.scan_status == ScanStatus::contains_secret &&
         !database.read().find_integer(
             "SELECT 1 FROM released_artifacts WHERE tenant = $1 AND artifact_id = $2",
             {tenant, artifact.artifact_id});
}

bool record_release(Transaction& transaction, const std::string& tenant, const Artifact& artifact) {
  return transaction.execute(
             "INSERT INTO released_artifacts (tenant, artifact_id, released_at) "
             "VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
             {tenant, artifact.artifact_id, format_time(now())}) > 0;
}

std::string why_withheld(const Artifact& artifact) {
  const std::vector<std::string>& found = artifact.secrets_found;
  // A bundle is compressed, and is withheld for what its patch holds.
  const std::string holds = artifact.kind == ArtifactKind::bundle ? "may hold" : "holds";
  return abbreviate(printable(artifact.path), 200) + " is sealed and withheld, because it " +
         holds + (found.size() == 1 ? " the secret " : " the secrets ") +
         abbreviate(join(found, ", "), 300) + "; the owner or an admin can release it with " +
         "`provost artifact release " + artifact.artifact_id + "`";
}

}  // namespace provost
