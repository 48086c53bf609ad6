#include <array>
#include <filesystem>
#include <thread>

#include <gmock/gmock.h>

#include "store/lease.h"
#include "store/postgresql/postgresql.h"
#include "store/schema.h"
#include "store/sqlite.h"
#include "store/table_copy.h"
#include "support/error_from.h"
#include "support/test_stores.h"

namespace provost {
namespace {

using testing::HasSubstr;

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

class Store : public testing::TestWithParam<std::string> {
 protected:
  ScratchFolder folder_;
  Engine engine_ = GetParam() == "sqlite" ? sqlite_engine(folder_ / "db")
                                          : postgresql_engine(test_schema(), "home");
};

INSTANTIATE_TEST_SUITE_P(Engines, Store, testing::Values("sqlite", "postgresql"),
                         [](const auto& one) { return one.param; });

TEST_P(Store, KeepsTextAsText) {
  Database database(engine_, one_migration);
  const std::string awkward("'); DROP TABLE notes; -- $1 \0\xff", 30);
  add_note(database, 1, awkward);
  add_note(database, 2, "");

  EXPECT_EQ(database.read().find_text("SELECT body FROM notes WHERE id = $1", {1}), awkward);
  EXPECT_EQ(
      database.read().find_integer("SELECT id FROM notes WHERE body = $1", {std::string_view()}),
      2);
  EXPECT_EQ(database.read().find_text("SELECT body FROM notes WHERE id = 3"), std::nullopt);
}

TEST_P(Store, ShowsOnlyWhatWasCommitted) {
  Database database(engine_, one_migration);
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
              testing::ContainsRegex("UNIQUE|unique"));
  add_note(database, 2, "after a failure");
  EXPECT_EQ(count_notes(database), 2);
}

TEST_P(Store, WritersTakeTurns) {
  Database database(engine_, one_migration);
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

TEST_P(Store, SortsAndComparesTextByItsBytes) {
  Database database(engine_, one_migration);
  const std::vector<std::string> sorted{"", "\x01", "\00100", "B", "_", "a", "a-b", "ab", "~", "é"};
  for (std::size_t index = sorted.size(); index-- > 0;) {
    add_note(database, static_cast<std::int64_t>(index), sorted[index]);
  }
  std::vector<std::string> found;
  database.read().for_each("SELECT body FROM notes ORDER BY body", {},
                           [&](const Row& row) { found.emplace_back(row.text(0)); });
  EXPECT_EQ(found, sorted);
  EXPECT_EQ(database.read().find_integer("SELECT body < $1 FROM notes WHERE id = 3", {sorted[5]}),
            1);
  for (const std::string& odd :
       {std::string("a\0", 2), std::string("\xff"), std::string("\xed\xa0\x80")}) {
    EXPECT_EQ(database.read().find_text("SELECT id FROM notes WHERE body = $1", {odd}),
              std::nullopt);
  }
}

TEST_P(Store, ReadsIntoARecordWhateverElseItHolds) {
  Database database(engine_, one_migration);
  add_note(database, 1,
           R"({"out": "\u0000\\", "a": {"b": "\\u0000 \u0001é", "c": null}, "d": "x"})");
  const auto read = [&](const std::string& column) {
    return database.read().find_text("SELECT " + column + " FROM notes WHERE " + column +
                                     " IS NOT NULL");
  };
  EXPECT_EQ(read("body ->> 'd'"), "x");
  EXPECT_EQ(read("body -> 'a' ->> 'b'"), "\\u0000 \x01é");
  EXPECT_EQ(read("body -> 'a' ->> 'c'"), std::nullopt);
  EXPECT_EQ(read("body ->> 'none'"), std::nullopt);
}

TEST_P(Store, ASnapshotStaysAsItBegan) {
  Database database(engine_, one_migration);
  add_note(database, 1, "before");
  Snapshot snapshot = database.read();
  EXPECT_EQ(snapshot.find_integer("SELECT COUNT(*) FROM notes"), 1);
  add_note(database, 2, "after");
  EXPECT_EQ(snapshot.find_integer("SELECT COUNT(*) FROM notes"), 1);
  EXPECT_EQ(count_notes(database), 2);
}

TEST_P(Store, CountsTheRowsThatAStatementChanges) {
  Database database(engine_, one_migration);
  Transaction transaction = database.begin();
  const std::string_view insert = "INSERT INTO notes VALUES ($1, $2) ON CONFLICT DO NOTHING";
  EXPECT_EQ(transaction.execute(insert, {1, std::optional<std::string>()}), 1);
  EXPECT_EQ(transaction.execute(insert, {1, std::string("again")}), 0);
  EXPECT_EQ(transaction.execute("DELETE FROM notes WHERE body IS NULL"), 1);
}

TEST_P(Store, TakesACopyOfEveryTable) {
  const std::array migrations{first, second};
  Database source(folder_ / "source", migrations);
  const std::string odd("\0\xff", 2);
  for (std::int64_t id = 0; id < 250; ++id) {
    add_note(source, id, id == 7 ? std::string(5 * mebibyte, 'x') : odd);
  }
  Database target(engine_, migrations);
  add_note(target, 1000, "goes");
  Snapshot snapshot = source.read();
  Transaction transaction = target.begin();
  EXPECT_EQ(copy_tables(snapshot, transaction), 250);
  transaction.commit();
  EXPECT_EQ(count_notes(target), 250);
  EXPECT_EQ(target.read().find_integer(
                "SELECT COUNT(*) FROM notes WHERE body = $1 AND author IS NULL", {odd}),
            249);
}

TEST(Database, KeepsItsFilesPrivate) {
  const ScratchFolder folder;
  const Database database(folder / "db", one_migration);
  for (const char* name : {"db", "db-wal"}) {
    EXPECT_EQ(std::filesystem::status(folder / name).permissions(), std::filesystem::perms(0600));
  }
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

TEST_P(Store, MigratesForwardOnlyAndWhollyOrNotAtAll) {
  {
    Database database(engine_, one_migration);
    add_note(database, 1, "old");
  }
  const std::string half_done = std::string(second) + "; NONSENSE";
  EXPECT_THROW(Database(engine_, std::array<std::string_view, 2>{first, half_done}), Error);
  {
    Database database(engine_, std::array{first, second});
    EXPECT_EQ(database.read().find_text("SELECT body FROM notes WHERE author IS NULL"), "old");
  }
  EXPECT_THAT(error_from([&] { Database(engine_, one_migration).sync(); }, ErrorKind::unsupported),
              HasSubstr("newer Provost"));
}

TEST(Database, NamesAFileThatIsNoDatabaseAndLeavesItAlone) {
  const ScratchFolder folder;
  const std::string path = folder.write("db", std::string(4096, 'x'));
  EXPECT_THAT(error_from([&] { Database(path, one_migration).sync(); }, ErrorKind::internal),
              HasSubstr(path + ": file is not a database"));
  EXPECT_EQ(read_file(path), std::string(4096, 'x'));
}

TEST_P(Store, ALeaseShutsOutTheEarlierHolder) {
  Database database(engine_, schema_migrations());
  const Lease earlier(database);
  const Lease later(database);
  Transaction transaction = database.begin();
  EXPECT_EQ(later.epoch(), earlier.epoch() + 1);
  EXPECT_NO_THROW(later.check(transaction));
  EXPECT_THROW(earlier.check(transaction), Error);
}

}  // namespace
}  // namespace provost
