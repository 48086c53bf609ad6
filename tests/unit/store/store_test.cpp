#include <sys/resource.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "store/blobs.h"
#include "store/lease.h"
#include "store/schema.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view first = "CREATE TABLE notes (id BIGINT PRIMARY KEY, body TEXT)";
constexpr std::string_view second = "ALTER TABLE notes ADD COLUMN author TEXT";
constexpr std::array one_migration{first};

void add_note(Database& database, std::int64_t id, const std::string& body) {
  Transaction transaction = database.begin(Durability::deferred);
  transaction.execute("INSERT INTO notes (body, id) VALUES ($2, $1)", {id, body});
  transaction.commit();
}

std::optional<std::int64_t> count_notes(Database& database) {
  return database.read().find_integer("SELECT COUNT(*) FROM notes");
}

std::filesystem::perms mode_of(const std::string& path) {
  return std::filesystem::status(path).permissions();
}

TEST(Database, KeepsTextAsTextInPrivateFiles) {
  const ScratchFolder folder;
  Database database(folder / "db", one_migration);
  const std::string awkward("'); DROP TABLE notes; -- $1 \0\xff", 30);
  add_note(database, 1, awkward);
  add_note(database, 2, "");

  EXPECT_EQ(database.read().find_text("SELECT body FROM notes WHERE id = $1", {1}), awkward);
  EXPECT_EQ(
      database.read().find_integer("SELECT id FROM notes WHERE body = $1", {std::string_view()}),
      2);
  EXPECT_EQ(database.read().find_text("SELECT body FROM notes WHERE id = 3"), std::nullopt);
  EXPECT_EQ(mode_of(folder / "db"), std::filesystem::perms(0600));
  EXPECT_EQ(mode_of(folder / "db-wal"), std::filesystem::perms(0600));
}

TEST(Database, ShowsOnlyWhatWasCommitted) {
  const ScratchFolder folder;
  Database database(folder / "db", one_migration);
  {
    Transaction transaction = database.begin();
    transaction.execute("INSERT INTO notes VALUES (1, 'dropped')");
    EXPECT_EQ(count_notes(database), 0);
    EXPECT_THAT(error_from([&] { database.begin(); }, ErrorKind::internal),
                HasSubstr("inside another"));
  }
  EXPECT_EQ(count_notes(database), 0);

  add_note(database, 1, "kept");
  EXPECT_THAT(error_from([&] { add_note(database, 1, "again"); }, ErrorKind::internal),
              HasSubstr("UNIQUE"));
  add_note(database, 2, "after a failure");
  EXPECT_EQ(count_notes(database), 2);
}

TEST(Database, WritersTakeTurns) {
  const ScratchFolder folder;
  Database database(folder / "db", one_migration);
  const auto count_up = [&] {
    for (int round = 0; round < 50; ++round) {
      Transaction transaction = database.begin(Durability::deferred);
      transaction.execute("INSERT INTO notes VALUES ($1, '')", {count_notes(database).value_or(0)});
      transaction.commit();
    }
  };
  std::vector<std::jthread> threads(16);
  for (std::jthread& thread : threads) {
    thread = std::jthread(count_up);
  }
  threads.clear();
  EXPECT_EQ(count_notes(database), 16 * 50);
}

TEST(Database, FoldsItsLogInByItself) {
  const ScratchFolder folder;
  Database database(folder / "db", one_migration);
  add_note(database, 1, std::string(8 * mebibyte, 'x'));
  const auto is_folded = [&] { return std::filesystem::file_size(folder / "db") > 8 * mebibyte; };
  for (const Time deadline = now() + std::chrono::minutes(1); !is_folded() && now() < deadline;) {
    std::this_thread::sleep_for(Duration(1));
  }
  EXPECT_TRUE(is_folded());
}

TEST(Database, MigratesForwardOnlyAndWhollyOrNotAtAll) {
  const ScratchFolder folder;
  {
    Database database(folder / "db", one_migration);
    add_note(database, 1, "old");
  }
  const std::string half_done = std::string(second) + "; NONSENSE";
  EXPECT_THROW(Database(folder / "db", std::array<std::string_view, 2>{first, half_done}), Error);
  {
    Database database(folder / "db", std::array{first, second});
    EXPECT_EQ(database.read().find_text("SELECT body FROM notes WHERE author IS NULL"), "old");
  }
  EXPECT_THAT(
      error_from([&] { Database(folder / "db", one_migration).sync(); }, ErrorKind::unsupported),
      HasSubstr("newer Provost"));
}

TEST(Database, NamesAFileThatIsNoDatabaseAndLeavesItAlone) {
  const ScratchFolder folder;
  const std::string path = folder.write("db", std::string(4096, 'x'));
  EXPECT_THAT(error_from([&] { Database(path, one_migration).sync(); }, ErrorKind::internal),
              HasSubstr(path + ": file is not a database"));
  EXPECT_EQ(read_file(path), std::string(4096, 'x'));
}

TEST(Lease, ShutsOutTheEarlierHolder) {
  const ScratchFolder folder;
  Database database(folder / "db", schema_migrations());
  const Lease earlier(database);
  const Lease later(database);
  Transaction transaction = database.begin();
  EXPECT_EQ(later.epoch(), earlier.epoch() + 1);
  EXPECT_NO_THROW(later.check(transaction));
  EXPECT_THROW(earlier.check(transaction), Error);
}

class Blobs : public testing::Test {
 protected:
  ScratchFolder folder_;
  std::unique_ptr<BlobStore> store_ = open_disk_blobs(folder_ / "blobs", folder_ / "spool");

  std::string path_of(const Blob& blob) const {
    return folder_ / ("blobs/sha256-" + blob.content_hash.substr(7));
  }

  std::string content_of(const Blob& blob) const {
    return read_to_end(store_->open_checked(blob.content_hash).get(), mebibyte, "the blob");
  }
};

TEST_F(Blobs, CanBeFollowedAndThenReadByHash) {
  const auto writer = store_->create();
  writer->write("one ");
  EXPECT_EQ(read_at(writer->descriptor(), 0, 100), "one ");
  writer->write(std::string(1000, 'x'));
  const Blob blob = writer->commit();

  EXPECT_EQ(blob.content_hash, sha256("one " + std::string(1000, 'x')));
  EXPECT_EQ(blob.size, 1004);
  EXPECT_EQ(blob.first_bytes, "one " + std::string(508, 'x'));
  EXPECT_EQ(content_of(blob), read_at(writer->descriptor(), 0, 2000));
  EXPECT_THAT(store_->spool_names(), IsEmpty());
  EXPECT_EQ(mode_of(path_of(blob)), std::filesystem::perms(0600));
  EXPECT_EQ(mode_of(folder_ / "blobs"), std::filesystem::perms(0700));
  EXPECT_THROW(writer->write("late"), Error);
}

TEST_F(Blobs, AnAlteredByteIsDetected) {
  const auto writer = store_->create();
  writer->write("true");
  const Blob blob = writer->commit();
  write_file(path_of(blob), "trux");
  EXPECT_THAT(error_from([&] { content_of(blob); }, ErrorKind::internal), HasSubstr("was altered"));
  EXPECT_THAT(error_from([&] { store_->open("../spool"); }), HasSubstr("not a content hash"));
}

TEST_F(Blobs, OnlyANamedSpoolFileOutlivesItsWriter) {
  store_->create()->write("lost");
  store_->create("env_1.stdout")->write("kept");
  EXPECT_THAT(store_->spool_names(), ElementsAre("env_1.stdout"));
  EXPECT_THROW(store_->create("env_1.stdout"), Error);
  EXPECT_THROW(store_->create("../escape"), Error);

  EXPECT_EQ(content_of(store_->adopt("env_1.stdout").value_or(Blob())), "kept");
  EXPECT_FALSE(store_->adopt("env_1.stdout"));
  store_->create("unwanted");
  store_->discard("unwanted");
  EXPECT_THAT(store_->spool_names(), IsEmpty());
}

TEST_F(Blobs, ASpoolFileCanBeTakenUpAgain) {
  store_->create("env_1.stdout")->write("kept, cut");
  const auto writer = store_->reopen("env_1.stdout", 5);
  writer->write(" more");
  EXPECT_EQ(writer->commit().content_hash, sha256("kept, more"));
  EXPECT_FALSE(store_->reopen("env_1.stdout"));
}

TEST_F(Blobs, OneThatWasCommittedAgainSinceItWasListedStays) {
  const auto commit = [&] {
    const auto writer = store_->create();
    writer->write("shared");
    return writer->commit();
  };
  const Blob blob = commit();
  const BlobFile listed = store_->list().at(0);
  EXPECT_EQ(listed.name, blob.content_hash);
  while (store_->list().at(0).touched_at == listed.touched_at) {
    commit();
  }
  EXPECT_FALSE(store_->remove(listed));
  EXPECT_EQ(content_of(blob), "shared");
  EXPECT_TRUE(store_->remove(store_->list().at(0)));
  EXPECT_THAT(store_->list(), IsEmpty());
}

TEST_F(Blobs, AFailedCommitLosesNothing) {
  auto writer = store_->create();
  writer->write("precious");
  remove_tree(folder_ / "blobs");
  EXPECT_THROW(writer->commit(), SystemError);
  writer.reset();

  make_folders(folder_ / "blobs");
  EXPECT_EQ(content_of(store_->adopt(store_->spool_names().at(0)).value_or(Blob())), "precious");
}

TEST_F(Blobs, AFailedWriteLeavesTheBytesBeforeIt) {
  const auto writer = store_->create();
  writer->write("fits");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{10, usual.rlim_max};
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string error =
      error_from([&] { writer->write("only partly fits"); }, ErrorKind::internal);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(std::signal(SIGXFSZ, usual_handler), SIG_IGN);

  EXPECT_THAT(error, HasSubstr("File too large"));
  EXPECT_EQ(content_of(writer->commit()), "fits");
}

}  // namespace
}  // namespace provost
