#include "control/environments/upload_registry.h"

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
      "SELECT record, used_at FROM uploads WHERE tenant = $1 AND digest = $2 AND subject = $3",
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
      "SELECT record, used_at FROM uploads WHERE tenant = $1 AND subject = $2 "
      "ORDER BY used_at DESC",
      {caller.tenant, caller.subject()},
      [&](const Row& row) { uploads.push_back(read_upload(row)); });
  return uploads;
}

void save_upload(Transaction& transaction, const Identity& caller, const Upload& upload) {
  transaction.execute(
      "INSERT INTO uploads (tenant, digest, subject, used_at, record) VALUES ($1, $2, $3, $4, $5) "
      "ON CONFLICT (tenant, digest, subject) DO UPDATE SET used_at = $4, record = $5",
      {caller.tenant, upload.digest, caller.subject(), format_time(upload.used_at),
       to_json_text(upload)});
}

void delete_upload(Transaction& transaction, const Identity& caller, const std::string& digest) {
  transaction.execute("DELETE FROM uploads WHERE tenant = $1 AND digest = $2 AND subject = $3",
                      {caller.tenant, digest, caller.subject()});
}

void delete_uploads_unused_since(Transaction& transaction, const std::string& cutoff) {
  transaction.execute("DELETE FROM uploads WHERE used_at < $1", {cutoff});
}

std::set<std::string> bases_of_uploads_used_since(Reader& reader, const std::string& cutoff) {
  std::set<std::string> digests;
  reader.for_each("SELECT record ->> 'base_digest' FROM uploads WHERE used_at >= $1", {cutoff},
                  [&](const Row& row) { digests.emplace(row.text(0)); });
  return digests;
}

}  // namespace provost
