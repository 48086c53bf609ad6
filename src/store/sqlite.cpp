#include "store/sqlite.h"

#include <fcntl.h>

#include <algorithm>
#include <map>
#include <utility>

#include <sqlite3.h>

#include "base/descriptor.h"
#include "base/error.h"

namespace provost {
namespace {

// 4 MiB of log. Once it has grown to that it is overwritten in place, which syncs faster.
constexpr int pages_before_checkpoint = 1000;
// Provost's own writers take turns, so only another program can hold the lock.
constexpr int busy_timeout_ms = 10'000;
constexpr std::size_t most_idle_handles = 8;

using Handle = std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)>;
using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

void reset_statement(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

int bind(sqlite3_stmt* statement, int position, const Parameter& parameter) {
  if (const auto* number = std::get_if<std::int64_t>(&parameter.value)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  if (const auto* text = std::get_if<std::string_view>(&parameter.value)) {
    // An empty view may have no address, which SQLite would take for NULL.
    return sqlite3_bind_text64(statement, position, text->empty() ? "" : text->data(), text->size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, position);
}

// SQLite would create the file readable by all, and gives its log the mode of the file. An existing
// file is not opened here, because closing it would drop this process's locks on it.
void create_private_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno != EEXIST) {
    throw SystemError(errno, "create the database", path);
  }
}

class SqliteRow final : public Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  std::string_view text(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

  std::int64_t integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }

 private:
  sqlite3_stmt* statement_;
};

class SqliteConnection final : public Connection {
 public:
  explicit SqliteConnection(std::string path) : path_(std::move(path)) {
    create_private_file(path_);
    sqlite3* opened = nullptr;
    const int result = sqlite3_open_v2(path_.c_str(), &opened,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(opened);
    check(result);
    sqlite3_busy_timeout(handle_.get(), busy_timeout_ms);
    // Setting the hook also turns automatic checkpoints off.
    sqlite3_wal_hook(handle_.get(), note_log_size, &log_pages_);
    // NORMAL leaves out only the sync of the log after a commit, which sync() makes. The log is
    // still synced before a checkpoint, and the database before the log starts over.
    run_script(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "PRAGMA journal_size_limit = 67108864");
    rollback_ = prepared("ROLLBACK");
  }

  std::size_t run(std::string_view sql, std::span<const Parameter> parameters,
                  const RowHandler& on_row) override {
    // After some errors SQLite rolls back by itself. Going on would commit half a transaction.
    if (in_transaction_ && sqlite3_get_autocommit(handle_.get()) != 0) {
      throw Error("cannot use the database " + path_ + ": an earlier error ended the transaction");
    }
    const std::unique_ptr<sqlite3_stmt, decltype(&reset_statement)> statement(prepared(sql),
                                                                              reset_statement);
    int position = 0;
    for (const Parameter& parameter : parameters) {
      check(bind(statement.get(), ++position, parameter));
    }
    while (check(sqlite3_step(statement.get())) == SQLITE_ROW) {
      if (on_row) {
        on_row(SqliteRow(statement.get()));
      }
    }
    return sqlite3_changes(handle_.get());
  }

  void run_script(const std::string& sql) override {
    check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  void begin_reading() override {
    run("BEGIN", {}, {});
    in_transaction_ = true;
  }

  void begin_writing() override {
    log_pages_ = 0;
    run("BEGIN IMMEDIATE", {}, {});
    in_transaction_ = true;
  }

  bool commit() override {
    run("COMMIT", {}, {});
    in_transaction_ = false;
    return log_pages_ > 0;
  }

  void sync() override {
    if (log_ == nullptr) {
      // The first read opens the log, which then stays open.
      run_script("SELECT 1 FROM sqlite_schema LIMIT 1");
      check(sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_JOURNAL_POINTER,
                                 static_cast<void*>(&log_)));
    }
    if (log_ == nullptr || log_->pMethods == nullptr) {
      throw Error("cannot sync the database " + path_ + ": it has no write-ahead log");
    }
    if (const int result = log_->pMethods->xSync(log_, SQLITE_SYNC_NORMAL); result != SQLITE_OK) {
      throw Error("cannot sync the database " + path_ + ": " + sqlite3_errstr(result));
    }
  }

  void roll_back() noexcept override {
    in_transaction_ = false;
    if (sqlite3_get_autocommit(handle_.get()) == 0) {
      sqlite3_step(rollback_);
      sqlite3_reset(rollback_);
    }
  }

  bool wants_checkpoint() const override { return log_pages_ >= pages_before_checkpoint; }

  void checkpoint() override { run("PRAGMA wal_checkpoint(PASSIVE)", {}, {}); }

 private:
  static int note_log_size(void* log_pages, sqlite3*, const char*, int pages) {
    *static_cast<int*>(log_pages) = pages;
    return SQLITE_OK;
  }

  int check(int result) const {
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
      throw Error("cannot use the database " + path_ + ": " + sqlite3_errmsg(handle_.get()));
    }
    return result;
  }

  sqlite3_stmt* prepared(std::string_view sql) {
    if (const auto cached = statements_.find(sql); cached != statements_.end()) {
      return cached->second.get();
    }
    // To SQLite `$2` is a name, numbered by where it first appears. `?2` is the second parameter.
    std::string numbered(sql);
    std::ranges::replace(numbered, '$', '?');
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v3(handle_.get(), numbered.c_str(), -1, SQLITE_PREPARE_PERSISTENT,
                             &statement, nullptr));
    statements_.emplace(sql, Statement(statement, sqlite3_finalize));
    return statement;
  }

  std::string path_;
  int log_pages_ = 0;
  Handle handle_{nullptr, sqlite3_close_v2};
  std::map<std::string, Statement, std::less<>> statements_;
  sqlite3_stmt* rollback_ = nullptr;
  sqlite3_file* log_ = nullptr;
  bool in_transaction_ = false;
};

}  // namespace

Engine sqlite_engine(const std::string& path) {
  // Counting its memory would take one lock of the whole process for every allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  return {path, [path](ConnectionUse) { return std::make_unique<SqliteConnection>(path); },
          most_idle_handles};
}

}  // namespace provost
