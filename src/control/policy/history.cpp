#include "control/policy/history.h"

#include <algorithm>

#include "base/text.h"
#include "control/stored_record.h"

namespace provost {
namespace {

std::vector<std::string> without(std::vector<std::string> lines, std::vector<std::string> others) {
  std::ranges::sort(others);
  std::erase_if(lines, [&](const auto& line) { return std::ranges::binary_search(others, line); });
  return lines;
}

}  // namespace

void note_policy(Database& database, AuditLog& audit, const PolicyEdition& edition) {
  Transaction transaction = database.begin();
  std::int64_t sequence = 0;
  std::vector<std::string> before;
  std::string previous_version;
  transaction.for_each(
      "SELECT sequence, statements, record FROM policy_versions ORDER BY sequence DESC LIMIT 1",
      Parameters{}, [&](const Row& row) {
        sequence = row.integer(0);
        before = split(row.text(1), '\n');
        previous_version = from_record<PolicyChange>(row.text(2)).policy_version;
      });
  if (previous_version == edition.version) {
    return;
  }
  const PolicyChange change{edition.version, now(), without(edition.statements, before),
                            without(before, edition.statements), edition.exceptions};
  transaction.execute(
      "INSERT INTO policy_versions (sequence, statements, record) VALUES ($1, $2, $3)",
      {sequence + 1, join(edition.statements, "\n"), to_record(change)});
  // The log is one tenant's, and a rule may hold acceptance files, so it gets only the counts.
  if (sequence > 0) {
    audit.append(transaction, Identity::owner().tenant, "policy.changed",
                 {{"policy_version", edition.version},
                  {"previous_version", previous_version},
                  {"added", std::to_string(change.added.size())},
                  {"removed", std::to_string(change.removed.size())},
                  {"exceptions", std::to_string(change.exceptions)}});
  }
  transaction.commit();
}

std::vector<PolicyChange> policy_history(Database& database) {
  return list_records<PolicyChange>(
      database.read(), "SELECT record FROM policy_versions ORDER BY sequence DESC LIMIT 1000",
      Parameters{});
}

}  // namespace provost
