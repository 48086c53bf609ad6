#include "control/stores/store_move.h"

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "control/identity/key_ring.h"
#include "control/stores/stores.h"
#include "store/postgresql/postgresql.h"
#include "store/schema.h"
#include "store/table_copy.h"

namespace provost {
namespace {

// A copy that no daemon has used is replaced.
void require_unused(const Home& home, Database& target) {
  if (target.read().find_text("SELECT stage FROM store_claim") == used_stage) {
    throw Error(ErrorKind::conflict,
                "a daemon has used the database of `store.postgresql`, and its records would be "
                "lost; choose another `schema`, or to keep them, remove " +
                    home.database());
  }
}

std::uint64_t copy_records(Database& source, Database& target) {
  Snapshot snapshot = source.read();
  Transaction transaction = target.begin();
  const std::uint64_t rows = copy_tables(snapshot, transaction);
  transaction.execute("UPDATE store_claim SET stage = $1", {moved_stage});
  transaction.commit();
  return rows;
}

void set_database_aside(const Home& home, StoreMove& move) {
  note_use_of_postgresql(home);
  const std::string& old = move.old_database.emplace(home.database() + ".moved");
  // The log is left only if another program has the file open.
  for (const char* ending : {"", "-wal", "-shm"}) {
    const std::string path = home.database() + ending;
    if (status_of(path)) {
      check_call(std::rename(path.c_str(), (old + ending).c_str()), "rename", path);
    }
  }
  sync_folder(home.state_folder);
}

void move_blobs(const Home& home, BlobStore& target, Database& records, StoreMove& move) {
  const std::unique_ptr<BlobStore> source =
      open_disk_blobs(home.blobs_folder(), home.spool_folder());
  for (const BlobFile& blob : source->list()) {
    const std::unique_ptr<BlobWriter> copy = target.create();
    read_blocks(source->open(blob.name).get(), [&](std::string_view bytes) { copy->write(bytes); });
    if (copy->so_far().content_hash != blob.name) {
      throw Error("the stored content " + blob.name + " was altered; restore its file in " +
                  home.blobs_folder() + " or remove it, and run this again");
    }
    copy->commit();
    if (move.blobs++ == 0) {
      note_use_of_bucket(records);
    }
    source->remove(blob);
    move.blob_bytes += blob.size;
  }
}

}  // namespace

StoreMove move_store(const Home& home, const StoreSettings& settings) {
  const std::string identity = KeyRing::open(home).audience;
  // Both are reached before anything is moved.
  std::optional<Database> target;
  std::optional<Database> records;
  if (settings.postgresql && status_of(home.database())) {
    target.emplace(postgresql_engine(*settings.postgresql, identity), schema_migrations());
    require_unused(home, *target);
    records.emplace(home.database(), schema_migrations());
  } else {
    take_into_use(records.emplace(choose_engine(home, settings, identity), schema_migrations()),
                  home, settings);
  }
  const std::unique_ptr<BlobStore> blobs =
      settings.s3 ? open_bucket_of(home, *settings.s3, *records) : nullptr;
  StoreMove move;
  if (target) {
    move.rows = copy_records(*records, *target);
    records.reset();
    set_database_aside(home, move);
  }
  if (blobs) {
    move_blobs(home, *blobs, target ? *target : *records, move);
  }
  return move;
}

}  // namespace provost
