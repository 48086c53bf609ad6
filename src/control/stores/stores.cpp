#include "control/stores/stores.h"

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "control/replicas/going_alone.h"
#include "store/postgresql/claim.h"
#include "store/postgresql/postgresql.h"
#include "store/s3/s3_blobs.h"
#include "store/sqlite.h"

namespace provost {
namespace {

[[noreturn]] void refuse_start(const std::string& problem) {
  throw Error(ErrorKind::conflict, problem);
}

std::string postgresql_note(const Home& home) {
  return home.keys_folder() + "/uses-postgresql";
}

bool has_used_bucket(Database& records) {
  return records.read().find_integer("SELECT is_used FROM bucket_claim") == 1;
}

// It is on record before S3 hears of it.
std::string bucket_owner(Database& records) {
  Transaction transaction = records.begin();
  if (std::optional<std::string> owner = transaction.find_text("SELECT owner FROM bucket_claim")) {
    return std::move(*owner);
  }
  std::string owner = new_id("records");
  transaction.execute("INSERT INTO bucket_claim VALUES ($1, 0)", {owner});
  transaction.commit();
  return owner;
}

}  // namespace

void note_use_of_postgresql(const Home& home) {
  if (!status_of(postgresql_note(home))) {
    replace_file_durably(postgresql_note(home), "");
  }
}

void require_records_moved(const Home& home) {
  if (status_of(home.database())) {
    refuse_start("config.yaml has `store.postgresql`, and this home's records are still in " +
                 home.database() + "; run `provost store move`");
  }
}

Engine choose_engine(const Home& home, const StoreSettings& settings, const std::string& identity) {
  if (!settings.postgresql) {
    if (status_of(postgresql_note(home))) {
      refuse_start(
          "this home's records are in PostgreSQL, and config.yaml has no `store.postgresql`; "
          "put that back, or to go on without them, remove " +
          postgresql_note(home));
    }
    return sqlite_engine(home.database());
  }
  require_records_moved(home);
  return postgresql_engine(*settings.postgresql, identity, settings.on_loss, usual_store_patience,
                           settings.membership ? settings.membership->replica_id : "");
}

Database& take_into_use(Database& database, const Home& home, const StoreSettings& settings) {
  if (!settings.postgresql) {
    return database;
  }
  const std::string note = postgresql_note(home);
  Transaction transaction = database.begin();
  if (status_of(note) && transaction.find_text("SELECT stage FROM store_claim") == new_stage) {
    refuse_start(
        "the database of `store.postgresql` is empty, and this home has had records in "
        "PostgreSQL; correct the setting, or to go on without them, remove " +
        note);
  }
  transaction.execute("UPDATE store_claim SET stage = $1", {used_stage});
  transaction.commit();
  note_use_of_postgresql(home);
  if (!settings.membership) {
    prepare_going_alone(database, home);
  }
  return database;
}

std::unique_ptr<BlobStore> open_blobs(const Home& home, const StoreSettings& settings,
                                      Database& records, RemovalWatch* removals) {
  if (!settings.s3) {
    if (has_used_bucket(records)) {
      refuse_start("this home's blobs are in S3, and config.yaml has no `store.s3`; put that back");
    }
    return open_disk_blobs(home.blobs_folder(), home.spool_folder());
  }
  if (status_of(home.blobs_folder()) &&
      !open_disk_blobs(home.blobs_folder(), home.spool_folder())->list().empty()) {
    refuse_start("config.yaml has `store.s3`, and this home's blobs are still in " +
                 home.blobs_folder() + "; run `provost store move`");
  }
  std::unique_ptr<BlobStore> blobs = open_bucket_of(home, *settings.s3, records, removals);
  note_use_of_bucket(records);
  return blobs;
}

void note_use_of_bucket(Database& records) {
  Transaction transaction = records.begin();
  transaction.execute("UPDATE bucket_claim SET is_used = 1");
  transaction.commit();
}

std::unique_ptr<BlobStore> open_bucket_of(const Home& home, const S3Settings& settings,
                                          Database& records, RemovalWatch* removals) {
  return open_s3_blobs(settings, {.owner = bucket_owner(records),
                                  .cache_folder = home.state_folder + "/blob-cache",
                                  .spool_folder = home.spool_folder(),
                                  .patience = usual_store_patience,
                                  .may_be_new = !has_used_bucket(records),
                                  .removals = removals});
}

}  // namespace provost
