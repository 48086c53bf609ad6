#include "control/environments/upload_registry.h"

#include <array>

#include "base/codec.h"
#include "base/text.h"

namespace provost {
namespace {

Upload read_upload(const Row& row) {
  auto upload = from_json_text<Upload>(row.text(0), "the record of an upload");
  upload.used_at = parse_time(row.text(1)).value_or(upload.created_at);
  return upload;
}

}  // namespace

Upload find_upload(Reader& reader, const Identity& caller, const std::string& digest) {
  std::optional<Upload> found;
  reader.for_each(
      "SELECT record, used_at FROM uploads "
      "WHERE tenant = $1 AND digest = $2 AND subject = $3 AND is_dropped = 0",
      {caller.tenant, digest, caller.subject()}, [&](const Row& row) { found = read_upload(row); });
  if (!found) {
    throw Error(ErrorKind::not_found, "there is no upload " + in_backticks(digest) +
                                          "; `--workspace DIR` or POST /v1/uploads sends one");
  }
  return std::move(*found);
}

Upload use_upload(Database& database, const Identity& caller, const std::string& digest) {
  Upload upload = [&] {
    Snapshot snapshot = database.read();
    return find_upload(snapshot, caller, digest);
  }();
  // One operation asks several times.
  if (now() - upload.used_at > std::chrono::seconds(1)) {
    upload.used_at = now();
    Transaction transaction = database.begin(Durability::deferred);
    transaction.execute(
        "UPDATE uploads SET used_at = $4 WHERE tenant = $1 AND digest = $2 AND subject = $3",
        {caller.tenant, digest, caller.subject(), format_time(upload.used_at)});
    transaction.commit();
  }
  return upload;
}

std::vector<Upload> list_uploads(Reader& reader, const Identity& caller) {
  std::vector<Upload> uploads;
  reader.for_each(
      "SELECT record, used_at FROM uploads WHERE tenant = $1 AND subject = $2 AND is_dropped = 0 "
      "ORDER BY used_at DESC",
      {caller.tenant, caller.subject()},
      [&](const Row& row) { uploads.push_back(read_upload(row)); });
  return uploads;
}

void save_upload(Transaction& transaction, const Identity& caller, const Upload& upload,
                 std::uint64_t disk_bytes) {
  transaction.execute(
      "INSERT INTO uploads (tenant, digest, subject, used_at, record, disk_bytes, is_dropped) "
      "VALUES ($1, $2, $3, $4, $5, $6, 0) ON CONFLICT (tenant, digest, subject) "
      "DO UPDATE SET used_at = $4, record = $5, is_dropped = 0",
      {caller.tenant, upload.digest, caller.subject(), format_time(upload.used_at),
       to_json_text(upload), static_cast<std::int64_t>(disk_bytes)});
}

void drop_upload(Transaction& transaction, const std::string& tenant, const std::string& subject,
                 const std::string& digest) {
  transaction.execute(
      "UPDATE uploads SET is_dropped = 1 WHERE tenant = $1 AND digest = $2 AND subject = $3",
      {tenant, digest, subject});
}

std::vector<StoredUpload> uploads_charged_to(Reader& reader, const std::string& tenant,
                                             const std::string& root_subject) {
  std::vector<StoredUpload> uploads;
  reader.for_each(
      "SELECT subject, digest, record ->> 'base_digest', disk_bytes FROM uploads "
      "WHERE tenant = $1 AND substr(subject || '/', 1, length($2)) = $2 "
      "ORDER BY is_dropped DESC, used_at",
      {tenant, root_subject + "/"}, [&](const Row& row) {
        uploads.push_back({std::string(row.text(0)), std::string(row.text(1)),
                           std::string(row.text(2)), static_cast<std::uint64_t>(row.integer(3))});
      });
  return uploads;
}

std::set<std::string> bases_in_use(Reader& reader, const std::string& tenant) {
  std::set<std::string> digests;
  reader.for_each(
      "SELECT record -> 'origin' ->> 'base_digest' FROM environments "
      "WHERE tenant = $1 AND state <> 'destroyed' AND state <> 'failed' "
      "UNION SELECT record -> 'origin' ->> 'base_digest' FROM snapshots WHERE tenant = $1 "
      "UNION SELECT record -> 'origin' ->> 'base_digest' FROM approvals "
      "WHERE tenant = $1 AND is_open = 1 "
      // Written so that it goes by the index of those in flight, and not through all of a tenant's.
      "UNION SELECT record ->> 'base_digest' FROM uploads WHERE tenant = $1 AND "
      "record ->> 'workspace' IN (SELECT record -> 'proposal' -> 'environment' ->> 'workspace' "
      "FROM operations WHERE state IN ('authorized', 'running', 'cancelling') AND tenant || '' = "
      "$1)",
      {tenant}, [&](const Row& row) { digests.emplace(row.text(0)); });
  return digests;
}

void drop_uploads_unused_since(Transaction& transaction, const std::string& cutoff) {
  transaction.execute("UPDATE uploads SET is_dropped = 1 WHERE used_at < $1", {cutoff});
}

void forget_freed_uploads(Transaction& transaction,
                          const std::function<bool(const std::string&)>& has_base) {
  std::vector<std::array<std::string, 3>> freed;
  transaction.for_each(
      "SELECT tenant, digest, subject, record ->> 'base_digest' FROM uploads WHERE is_dropped = 1",
      {}, [&](const Row& row) {
        if (!has_base(std::string(row.text(3)))) {
          freed.push_back(
              {std::string(row.text(0)), std::string(row.text(1)), std::string(row.text(2))});
        }
      });
  for (const auto& [tenant, digest, subject] : freed) {
    transaction.execute("DELETE FROM uploads WHERE tenant = $1 AND digest = $2 AND subject = $3",
                        {tenant, digest, subject});
  }
}

std::set<std::string> bases_of_uploads_used_since(Reader& reader, const std::string& cutoff) {
  std::set<std::string> digests;
  reader.for_each(
      "SELECT record ->> 'base_digest' FROM uploads WHERE used_at >= $1 AND is_dropped = 0",
      {cutoff}, [&](const Row& row) { digests.emplace(row.text(0)); });
  return digests;
}

}  // namespace provost
