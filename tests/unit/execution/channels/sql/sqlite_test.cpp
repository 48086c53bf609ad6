#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <thread>
#include <utility>

#include <gmock/gmock.h>
#include <sqlite3.h>

#include "base/json.h"
#include "execution/channels/sql/sql_channel.h"
#include "execution/channels/sql/sqlite_helper.h"
#include "support/loopback_errand.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

constexpr const char* endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) ";

struct SqliteChannel : testing::Test {
  SqliteChannel() {
    sqlite3_open(file.c_str(), &own);
    directly(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, sku TEXT, paid BOOLEAN, extra JSON);"
        "CREATE TABLE lines (order_id REFERENCES orders DEFERRABLE INITIALLY DEFERRED);"
        "INSERT INTO orders VALUES (1, 'a', 1, '{\"gift\":true}'), (2, 'b', 0, NULL),"
        " (3, 'c', 0, 'broken')");
  }
  ~SqliteChannel() override { sqlite3_close(own); }

  void directly(const char* statements) const {
    ASSERT_EQ(sqlite3_exec(own, statements, nullptr, nullptr, nullptr), SQLITE_OK);
  }

  SqlCall reading(std::string statement, std::vector<JsonText> parameters = {}) const {
    return {"sqlite:" + file, std::move(statement), std::move(parameters)};
  }
  SqlCall writing(std::string statement, std::vector<JsonText> parameters = {}) const {
    return {"sqlite:" + file, std::move(statement), std::move(parameters), false};
  }

  static json::value result_of(const SqlCall& call) {
    LoopbackErrand fresh;
    const ChannelReply reply = run_sql(call, fresh);
    EXPECT_EQ(reply.delivery, Delivery::succeeded) << reply.problem;
    json::value result = parse_json(reply.output, "the output");
    EXPECT_EQ(result.at("truncated").as_bool(), reply.is_cut);
    return result;
  }

  std::string refusal_of(const SqlCall& call) {
    const ChannelReply reply = run_sql(call, errand);
    EXPECT_EQ(reply.delivery, Delivery::refused) << call.statement << ": " << reply.problem;
    return reply.problem;
  }

  std::int64_t orders() const {
    return result_of(reading("SELECT count(*) n FROM orders")).at_pointer("/rows/0/n").as_int64();
  }

  ScratchFolder folder;
  std::string file = folder / "shop.db";
  sqlite3* own = nullptr;
  LoopbackErrand errand;
};

TEST_F(SqliteChannel, GivesTypedRows) {
  EXPECT_EQ(run_sql(reading("SELECT *, id FROM orders WHERE id < 3"), errand).output,
            R"({"columns":["id","sku","paid","extra","id_2"],"rows":[)"
            R"({"id":1,"sku":"a","paid":true,"extra":{"gift":true},"id_2":1},)"
            R"({"id":2,"sku":"b","paid":false,"extra":null,"id_2":2}],)"
            R"("row_count":2,"truncated":false,"affected_rows":0})");
  const json::value row =
      result_of(reading("SELECT 9007199254740993 a, 0.5 b, x'00ff' c, x'' d, 1e999 e"));
  EXPECT_EQ(canonical_json(row.at_pointer("/rows/0")),
            R"({"a":"9007199254740993","b":0.5,"c":"\\x00ff","d":"\\x","e":"Infinity"})");
}

TEST_F(SqliteChannel, BindsParametersByNumberAndAsData) {
  const json::value result =
      result_of(reading("SELECT $2 a, $1 b, $3 c, $4 d, $5 e, $1 f",
                        {{R"("'; DROP TABLE orders; --")"}, {"1.5"}, {"null"}, {"true"}, {"[1]"}}));
  EXPECT_EQ(canonical_json(result.at_pointer("/rows/0")),
            R"({"a":1.5,"b":"'; DROP TABLE orders; --","c":null,"d":1,"e":"[1]",)"
            R"("f":"'; DROP TABLE orders; --"})");
  EXPECT_THAT(refusal_of(reading("SELECT $2", {{"1"}})), HasSubstr("takes 2 parameters"));
  EXPECT_THAT(refusal_of(reading("SELECT 1", {{"1"}})), HasSubstr("takes 0 parameters"));
  EXPECT_THAT(refusal_of(reading("SELECT :sku", {{"1"}})), HasSubstr("$1, $2"));
}

TEST_F(SqliteChannel, WritesOnlyWhenTheCallSaysSo) {
  for (const char* statement :
       {"DELETE FROM orders", "WITH x AS (SELECT 1) DELETE FROM orders RETURNING id",
        "CREATE TEMP TABLE t (a)", "DROP TABLE orders"}) {
    EXPECT_THAT(refusal_of(reading(statement)), HasSubstr("read-only"));
  }
  EXPECT_EQ(orders(), 3);
  EXPECT_EQ(result_of(writing("DELETE FROM orders WHERE id > $1", {{"1"}})).at("affected_rows"), 2);
  EXPECT_EQ(orders(), 1);
}

TEST_F(SqliteChannel, ReachesNoOtherFileAndSetsNoPragma) {
  const std::string other = folder / "other.db";
  for (const std::string& statement : std::vector<std::string>{
           "ATTACH '" + other + "' AS other", "VACUUM INTO '" + other + "'", "VACUUM",
           "SELECT load_extension('" + other + "')", "SELECT fts3_tokenizer('simple')",
           "PRAGMA writable_schema = ON", "PRAGMA query_only = OFF", "PRAGMA journal_mode = OFF",
           "UPDATE sqlite_schema SET sql = ''", "COMMIT", "SAVEPOINT s",
           "SELECT 1; DELETE FROM orders", "-- nothing"}) {
    refusal_of(reading(statement));
    refusal_of(writing(statement));
  }
  EXPECT_FALSE(status_of(other));
  EXPECT_EQ(orders(), 3);
  EXPECT_EQ(result_of(reading("PRAGMA table_info(orders); -- all")).at("row_count"), 4);
}

TEST_F(SqliteChannel, WorksOnAWriteAheadLogAndThroughASymlink) {
  directly("PRAGMA journal_mode = WAL; DELETE FROM orders WHERE id = 3");
  EXPECT_EQ(orders(), 2);
  sqlite3_close(std::exchange(own, nullptr));
  ASSERT_EQ(symlink(file.c_str(), (folder / "link.db").c_str()), 0);
  ASSERT_EQ(chmod(file.c_str(), 0664), 0);
  const std::string log = std::exchange(file, folder / "link.db") + "-wal";
  EXPECT_EQ(orders(), 2);
  EXPECT_EQ(status_of(log).value().st_mode & 0777, 0664);
  EXPECT_EQ(result_of(writing("DELETE FROM orders")).at("affected_rows"), 2);
  EXPECT_FALSE(status_of(log));
  EXPECT_EQ(orders(), 0);
}

TEST_F(SqliteChannel, MasksAnErrorBeforeCuttingIt) {
  const std::string secret = errand.secrets["TOKEN"] = "made_up_" + std::string(900, 'x');
  EXPECT_THAT(refusal_of(reading("SELECT " + secret)), HasSubstr("[secret:TOKEN]"));
}

TEST_F(SqliteChannel, RunsNothingWhereItCannotBeConfined) {
  // A filter holds for its thread and what that starts.
  std::thread([&] {
    std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{steps.size(), steps.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    const ChannelReply reply = run_sql(writing("DELETE FROM orders"), errand);
    EXPECT_EQ(reply.delivery, Delivery::not_sent);
    EXPECT_THAT(reply.problem, HasSubstr("cannot be confined"));
  }).join();
  EXPECT_EQ(orders(), 3);
}

TEST_F(SqliteChannel, NeverCreatesTheFile) {
  const std::string missing = folder / "missing.db";
  const ChannelReply reply =
      run_sql({"sqlite:" + missing, "CREATE TABLE t (a)", {}, false}, errand);
  EXPECT_EQ(reply.delivery, Delivery::not_sent);
  EXPECT_THAT(reply.problem, HasSubstr("No such file"));
  EXPECT_FALSE(status_of(missing));
}

TEST_F(SqliteChannel, RollsBackAWriteThatFailsHalfWayOrAtCommit) {
  EXPECT_THAT(refusal_of(writing("INSERT OR FAIL INTO orders (id) VALUES (4), (1)")),
              HasSubstr("UNIQUE"));
  EXPECT_EQ(orders(), 3);
  EXPECT_THAT(refusal_of(writing("INSERT INTO lines VALUES (9)")), HasSubstr("FOREIGN KEY"));
  EXPECT_EQ(result_of(writing("INSERT INTO lines VALUES (1)")).at("affected_rows"), 1);
}

TEST_F(SqliteChannel, SaysWhenItCutsRows) {
  SqlCall call = reading("SELECT id FROM orders");
  call.max_rows = 3;
  EXPECT_EQ(result_of(call).at("truncated"), false);
  call.max_rows = 2;
  EXPECT_EQ(result_of(call).at("truncated"), true);
  EXPECT_EQ(result_of(reading(std::string(endless) + "SELECT i FROM n")).at("row_count"), 1000);

  call = writing("DELETE FROM orders RETURNING id");
  call.max_rows = 1;
  const json::value deleted = result_of(call);
  EXPECT_EQ(deleted.at("truncated"), true);
  EXPECT_EQ(deleted.at("affected_rows"), 3);
  EXPECT_EQ(orders(), 0);
}

TEST_F(SqliteChannel, LimitsMemory) {
  EXPECT_THAT(refusal_of(reading("SELECT length(randomblob(600000000))")), HasSubstr("memory"));
  EXPECT_EQ(result_of(reading("SELECT length(randomblob(6000000))")).at("row_count"), 1);
}

TEST_F(SqliteChannel, StopsAtTheDeadlineAndLeavesNoProcess) {
  errand.timeout = Duration(300);
  const ChannelReply reply =
      run_sql(reading(std::string(endless) + "SELECT max(i) FROM n"), errand);
  EXPECT_EQ(reply.delivery, Delivery::not_sent);
  EXPECT_THAT(reply.problem, HasSubstr("timed out"));
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(SqliteChannel, ACancelledWriteIsRolledBack) {
  errand.should_cancel = [&] { return status_of(file + "-journal").has_value(); };
  const ChannelReply reply = run_sql(
      writing("INSERT INTO orders (sku) " + std::string(endless) + "SELECT i FROM n"), errand);
  EXPECT_EQ(reply.delivery, Delivery::not_sent);
  EXPECT_THAT(reply.problem, HasSubstr("cancelled"));
  EXPECT_FALSE(status_of(file + "-journal"));
  EXPECT_EQ(orders(), 3);
}

TEST_F(SqliteChannel, ACommitThatAReaderBlocksIsNotLeftOpen) {
  directly("BEGIN; SELECT * FROM orders");
  errand.timeout = Duration(500);
  EXPECT_THAT(run_sql(writing("DELETE FROM orders"), errand).delivery,
              testing::AnyOf(Delivery::refused, Delivery::not_sent));
  directly("ROLLBACK");
  EXPECT_EQ(orders(), 3);
}

}  // namespace
}  // namespace provost

// As provostd does, this program serves as its own SQLite helper.
int main(int count, char** arguments) {
  if (count == 5 && std::string_view(arguments[1]) == "sqlite") {
    return provost::sqlite_main(std::vector<std::string>(arguments + 2, arguments + count));
  }
  testing::InitGoogleMock(&count, arguments);
  return RUN_ALL_TESTS();
}
