#include "store/postgresql/postgresql.h"

#include <array>
#include <set>

#include <gmock/gmock.h>

#include "store/database.h"
#include "store/postgresql/address.h"
#include "store/postgresql/session.h"
#include "support/error_from.h"
#include "support/test_stores.h"

namespace provost {
namespace {

using testing::HasSubstr;

constexpr std::array<std::string_view, 1> tally_table{
    "CREATE TABLE tally (count BIGINT); INSERT INTO tally VALUES (0)"};

class Postgresql : public testing::Test {
 protected:
  PostgresqlSettings settings_ = test_schema();
  std::optional<Database> database_{std::in_place, postgresql_engine(settings_, "home"),
                                    tally_table};
  PostgresqlSession outsider_{settings_, "test", "outsider"};

  // Those that hold a lock on the table, or have the claim.
  void end_sessions() {
    outsider_.run_script(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE pid <> "
        "pg_backend_pid() "
        "AND (application_name = '" +
        writer_ +
        "' OR pid IN "
        "(SELECT pid FROM pg_locks WHERE relation = 'tally'::regclass))");
  }

  void count_up() {
    Transaction transaction = database_->begin();
    transaction.execute("UPDATE tally SET count = count + 1");
    transaction.commit();
  }

  std::int64_t count() { return database_->read().find_integer("SELECT count FROM tally").value(); }

 private:
  std::string writer_ =
      database_->begin().find_text("SELECT current_setting('application_name')").value();
};

TEST_F(Postgresql, ATransactionOutlastsItsSessionAtEachPoint) {
  for (int point = 0; point < 3; ++point) {
    const auto end_sessions_at = [&](int here) { here == point ? end_sessions() : void(); };
    end_sessions_at(0);
    Transaction transaction = database_->begin();
    transaction.execute("UPDATE tally SET count = count + 1");
    end_sessions_at(1);
    transaction.execute("UPDATE tally SET count = count + $1", {10});
    end_sessions_at(2);
    transaction.commit();
    EXPECT_EQ(count(), 11 * (point + 1));
  }
}

TEST_F(Postgresql, ASnapshotOutlastsItsSessionOnlyIfWhatItHasReadIsTheSame) {
  Snapshot snapshot = database_->read();
  EXPECT_EQ(snapshot.find_integer("SELECT count FROM tally"), 0);
  end_sessions();
  EXPECT_EQ(snapshot.find_integer("SELECT count + 1 FROM tally"), 1);
  end_sessions();
  count_up();
  EXPECT_THAT(
      error_from([&] { snapshot.find_integer("SELECT count FROM tally"); }, ErrorKind::unavailable),
      HasSubstr("broke"));
  EXPECT_EQ(count(), 1);
}

TEST_F(Postgresql, OneDaemonHasItAtATimeAndOnlyOfItsHome) {
  const auto open_as = [&](const std::string& home) {
    return [this, home] { Database(postgresql_engine(settings_, home), tally_table).sync(); };
  };
  EXPECT_THAT(error_from(open_as("home"), ErrorKind::unavailable),
              HasSubstr("another daemon is using"));
  database_.reset();
  EXPECT_THAT(error_from(open_as("other"), ErrorKind::conflict),
              HasSubstr("belongs to another home"));
  EXPECT_NO_THROW(open_as("home")());
}

// A Database would take its claim back too soon.
TEST_F(Postgresql, ADaemonWritesNoMoreOnceAnotherHasWritten) {
  database_.reset();
  std::vector<std::string> losses;
  const auto note = [&](const std::string& reason) { losses.push_back(reason); };
  const auto writer = postgresql_engine(settings_, "home", note).open(ConnectionUse::writing);
  writer->begin_writing();
  writer->run("UPDATE tally SET count = 1", {}, {});
  end_sessions();
  database_.emplace(postgresql_engine(settings_, "home"), tally_table);
  count_up();
  count_up();
  EXPECT_THAT(error_from([&] { writer->commit(); }, ErrorKind::unavailable),
              HasSubstr("another daemon is using"));
  writer->roll_back();
  EXPECT_EQ(count(), 2);
  database_.reset();
  EXPECT_THAT(error_from([&] { writer->begin_writing(); }, ErrorKind::internal),
              HasSubstr("not as this daemon left it"));
  EXPECT_EQ(losses.size(), 2);
}

TEST_F(Postgresql, ADaemonWritesNoMoreOnceACommitIsMissing) {
  const std::string earlier = outsider_.run_script("SELECT last_commit FROM store_claim").text();
  count_up();
  outsider_.run_script("UPDATE tally SET count = 0; UPDATE store_claim SET last_commit = '" +
                       earlier + "'");
  end_sessions();
  EXPECT_THAT(error_from([&] { count_up(); }, ErrorKind::internal), HasSubstr("lost commits"));
}

TEST_F(Postgresql, OnlyAWriterThatCannotConnectHasLostTheDatabase) {
  database_.reset();
  const ScratchFolder folder;
  settings_.password_file = folder.write("password", "made-up");
  int losses = 0;
  const Engine engine =
      postgresql_engine(settings_, "home", [&](const std::string&) { ++losses; }, Duration(200));
  const auto writer = engine.open(ConnectionUse::writing);
  writer->begin_writing();
  writer->run("UPDATE tally SET count = 1", {}, {});
  remove_tree(settings_.password_file);
  EXPECT_THROW(engine.open(ConnectionUse::reading)->begin_reading(), SessionLost);
  EXPECT_EQ(losses, 0);
  end_sessions();
  EXPECT_THAT(error_from([&] { writer->commit(); }, ErrorKind::unavailable),
              HasSubstr(settings_.password_file));
  EXPECT_EQ(losses, 1);
}

class PostgresqlReplicas : public Postgresql {
 protected:
  PostgresqlReplicas() {
    database_.reset();
    first_ = join_as("first");
    second_ = join_as("second");
  }

  std::unique_ptr<Connection> join_as(const std::string& replica_id) {
    return postgresql_engine(settings_, "home", {}, usual_store_patience, replica_id)
        .open(ConnectionUse::writing);
  }

  // It reads first, so that two at once would lose a count.
  static void begin_counting(Connection& writer) {
    std::int64_t count = 0;
    writer.begin_writing();
    writer.run("SELECT count FROM tally", {}, [&](const Row& row) { count = row.integer(0); });
    writer.run("UPDATE tally SET count = $1", std::array{Parameter(count + 1)}, {});
  }

  std::string tally() { return outsider_.run_script("SELECT count FROM tally").text(); }

  std::unique_ptr<Connection> first_;
  std::unique_ptr<Connection> second_;
};

TEST_F(PostgresqlReplicas, WriteInTurnsAndShutOutALoneDaemon) {
  const auto count_often = [](Connection* writer) {
    for (int round = 0; round < 100; ++round) {
      begin_counting(*writer);
      writer->commit();
    }
  };
  std::jthread other(count_often, second_.get());
  count_often(first_.get());
  other.join();
  EXPECT_EQ(tally(), "200");
  EXPECT_THAT(
      error_from([&] { Database(postgresql_engine(settings_, "home"), tally_table).sync(); },
                 ErrorKind::unavailable),
      HasSubstr("another daemon is using"));
}

TEST_F(PostgresqlReplicas, ACutTransactionIsFinishedOnlyIfWhatItHasReadIsTheSame) {
  begin_counting(*first_);
  end_sessions();
  first_->commit();
  EXPECT_EQ(tally(), "1");

  begin_counting(*first_);
  end_sessions();
  begin_counting(*second_);
  second_->commit();
  EXPECT_THAT(error_from([&] { first_->commit(); }, ErrorKind::unavailable), HasSubstr("broke"));
  first_->roll_back();
  begin_counting(*first_);
  first_->commit();
  EXPECT_EQ(tally(), "3");
}

TEST_F(PostgresqlReplicas, OneWritesNoMoreOnceItsOwnCommitIsMissing) {
  begin_counting(*first_);
  first_->commit();
  outsider_.run_script("UPDATE store_writers SET last_commit = ''");
  begin_counting(*first_);
  end_sessions();
  EXPECT_THAT(error_from([&] { first_->commit(); }, ErrorKind::internal),
              HasSubstr("lost commits"));
}

TEST_F(Postgresql, ManyReadersShareAFewSessions) {
  std::mutex mutex;
  std::set<std::int64_t> sessions;
  const auto read = [&] {
    const auto pid = database_->read().find_integer("SELECT pg_backend_pid(), pg_sleep(0.02)");
    const std::scoped_lock lock(mutex);
    sessions.insert(pid.value());
  };
  std::vector<std::jthread> threads(48);
  for (std::jthread& thread : threads) {
    thread = std::jthread(read);
  }
  threads.clear();
  EXPECT_LE(sessions.size(), 16);
}

TEST(PostgresqlUrl, NamesEachServerThatIsNoSocket) {
  const auto servers_of = [](const std::string& url) {
    std::vector<std::string> texts;
    for (const http::HostPort& server : PostgresqlAddress::parse(url).servers) {
      texts.push_back(server.text());
    }
    return texts;
  };
  EXPECT_THAT(servers_of("postgresql://u@a.test,[::1]:6000/db"),
              testing::ElementsAre("a.test:5432", "[::1]:6000"));
  EXPECT_THAT(servers_of("postgres://a.test:6000/db?hostaddr=192.0.2.1"),
              testing::ElementsAre("a.test:6000", "192.0.2.1:6000"));
  EXPECT_THAT(servers_of("postgresql:///db?host=/run/postgresql"), testing::IsEmpty());
  for (const char* url : {"postgresql://u:hidden@a.test/db", "postgresql://a.test/db?hidden=1",
                          "host=hidden", "postgresql://hidden.test", "postgresql://hidden:0/db"}) {
    EXPECT_THAT(error_from([&] { servers_of(url); }),
                testing::Not(testing::AnyOf(HasSubstr("hidden"), HasSubstr("error"))))
        << url;
  }
}

}  // namespace
}  // namespace provost
