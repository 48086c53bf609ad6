#include "execution/channels/sql/sqlite_helper.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>

#include <sqlite3.h>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/frame.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/channel.h"
#include "execution/channels/errand.h"
#include "execution/channels/sql/rows.h"
#include "execution/channels/sql/sqlite_confinement.h"

namespace provost {
namespace {

constexpr int daemon_socket = STDOUT_FILENO;
constexpr int steps_between_looks = 10'000;

constexpr std::array describing_pragmas{
    "foreign_key_check", "foreign_key_list", "index_info", "index_list", "index_xinfo",
    "integrity_check",   "quick_check",      "table_info", "table_list", "table_xinfo"};
// These may be read and not set.
constexpr std::array readable_pragmas{"application_id", "data_version",   "encoding",
                                      "freelist_count", "journal_mode",   "page_count",
                                      "page_size",      "schema_version", "user_version"};

struct SqliteFree {
  void operator()(sqlite3* database) const { sqlite3_close_v2(database); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using SqliteStatement = std::unique_ptr<sqlite3_stmt, SqliteFree>;

void report(SqliteReport kind, std::string_view text = {}, bool is_cut = false) {
  try {
    write_all(daemon_socket, encode_frame(kind, text, is_cut ? 1 : 0));
  } catch (const SystemError&) {  // NOLINT(bugprone-empty-catch): the daemon has gone
  }
}

// The daemon sends nothing while a statement runs, so this is the end of its stream.
bool is_told_to_stop(Duration wait) {
  return wait_readable(daemon_socket, wait);
}

bool is_among(const auto& names, const char* name) {
  return std::ranges::find(names, lower_case(name)) != names.end();
}

int authorize(void* /*context*/, int action, const char* first, const char* second,
              const char* /*database*/, const char* /*trigger*/) {
  bool is_allowed = action != SQLITE_ATTACH && action != SQLITE_DETACH &&
                    action != SQLITE_TRANSACTION && action != SQLITE_SAVEPOINT;
  if (action == SQLITE_PRAGMA) {
    is_allowed = is_among(describing_pragmas, first) ||
                 (second == nullptr && is_among(readable_pragmas, first));
  } else if (action == SQLITE_FUNCTION) {
    is_allowed = !is_among(std::array{"load_extension", "fts3_tokenizer"}, second);
  }
  return is_allowed ? SQLITE_OK : SQLITE_DENY;
}

int bind_value(sqlite3_stmt* statement, int index, const JsonText& parameter) {
  const json::value value = to_json(parameter);
  if (value.is_null()) {
    return sqlite3_bind_null(statement, index);
  }
  if (value.is_bool()) {
    return sqlite3_bind_int(statement, index, value.get_bool() ? 1 : 0);
  }
  if (value.is_int64()) {
    return sqlite3_bind_int64(statement, index, value.get_int64());
  }
  if (value.is_number()) {
    return sqlite3_bind_double(statement, index, value.to_number<double>());
  }
  const std::string text = value.is_string() ? std::string(value.get_string()) : parameter.text;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant
  return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
}

// SQLite has no booleans and no JSON, so the column's declared type tells.
std::string sqlite_cell(sqlite3_stmt* row, int column) {
  const char* declared = sqlite3_column_decltype(row, column);
  const std::string type = lower_case(declared == nullptr ? "" : declared);
  const int kind = sqlite3_column_type(row, column);
  if (kind == SQLITE_NULL) {
    return "null";
  }
  if (kind == SQLITE_FLOAT) {
    return float_cell(sqlite3_column_double(row, column));
  }
  if (kind == SQLITE_INTEGER) {
    const std::int64_t number = sqlite3_column_int64(row, column);
    if (type.starts_with("bool") && (number == 0 || number == 1)) {
      return number == 1 ? "true" : "false";
    }
    return decimal_cell(std::to_string(number));
  }
  const void* data =
      kind == SQLITE_BLOB ? sqlite3_column_blob(row, column) : sqlite3_column_text(row, column);
  // What is longer cuts the result all the same.
  const std::string_view bytes(
      static_cast<const char*>(data),
      std::min<std::size_t>(sqlite3_column_bytes(row, column), largest_channel_output));
  if (kind == SQLITE_BLOB) {
    return text_cell("\\x" + to_hex(bytes));
  }
  return type == "json" ? json_cell(bytes) : text_cell(bytes);
}

// Closing it rolls back.
class SqliteTransaction {
 public:
  explicit SqliteTransaction(const SqlCall& call)
      : call_(call), is_read_only_(call.read_only.value_or(true)) {}

  void begin(const std::string& file) {
    sqlite3* opened = nullptr;
    const int code =
        sqlite3_open_v2(file.c_str(), &opened,
                        is_read_only_ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, nullptr);
    database_.reset(opened);
    check(code);
    check(sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr));
    check(sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr));
    check(sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr));
    sqlite3_limit(opened, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_progress_handler(
        opened, steps_between_looks, [](void*) { return is_told_to_stop(Duration(0)) ? 1 : 0; },
        nullptr);
    sqlite3_busy_handler(
        opened, [](void*, int) { return is_told_to_stop(Duration(10)) ? 0 : 1; }, nullptr);
    // Temporary tables count against the memory limit, and so cannot fill a disk.
    check(execute("PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON"));
    check(execute(is_read_only_
                      ? "PRAGMA query_only = ON; BEGIN"
                      : "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; BEGIN IMMEDIATE"));
    check(sqlite3_set_authorizer(opened, authorize, nullptr));
  }

  void run() {
    const SqliteStatement statement = prepare();
    bind(statement.get());
    std::vector<std::string> columns;
    for (int column = 0; column < sqlite3_column_count(statement.get()); ++column) {
      const char* name = sqlite3_column_name(statement.get(), column);
      columns.emplace_back(name == nullptr ? "" : name);
    }
    Rows rows(columns, call_.max_rows.value_or(default_max_rows));
    // A read stops at the cut. A write runs to its end.
    while (!(is_read_only_ && rows.is_cut()) && step(statement.get())) {
      if (!rows.is_cut()) {
        add_row(statement.get(), rows);
      }
    }
    const bool is_cut = rows.is_cut();
    report(SqliteReport::rows, std::move(rows).finish(sqlite3_changes64(database_.get())), is_cut);
  }

  void commit_if_told() {
    std::array<char, 1> order{};
    if (is_read_only_ || read_some(daemon_socket, order) == 0) {
      return;
    }
    sqlite3_set_authorizer(database_.get(), nullptr, nullptr);
    sqlite3_progress_handler(database_.get(), 0, nullptr, nullptr);
    const int code = execute("COMMIT");
    if (code == SQLITE_OK) {
      report(SqliteReport::committed);
    } else {
      const bool is_undone = code == SQLITE_BUSY || code == SQLITE_CONSTRAINT;
      report(is_undone ? SqliteReport::refused : SqliteReport::uncertain, reason(code));
    }
  }

 private:
  int execute(const char* statements) {
    return sqlite3_exec(database_.get(), statements, nullptr, nullptr, nullptr);
  }

  std::string reason(int code) const {
    if (code == SQLITE_NOMEM) {
      return "the statement needs more than " + format_size(sqlite_memory_limit) + " of memory";
    }
    // Only the daemon may cut it, since it knows the secrets.
    std::string message = sqlite3_errmsg(database_.get());
    if (message.size() > mebibyte) {
      message = "the error's message is too long to show";
    }
    if (code == SQLITE_AUTH) {
      return message + ": a call can neither attach files, set pragmas nor steer its transaction";
    }
    if (code == SQLITE_READONLY && is_read_only_) {
      return message + ": the call is read-only, and a write needs `read_only: false`";
    }
    return message + " (SQLite code " + std::to_string(code) + ")";
  }

  void check(int code) const {
    if (code != SQLITE_OK) {
      throw Error(reason(code));
    }
  }

  SqliteStatement prepare() {
    sqlite3_stmt* prepared = nullptr;
    const char* rest = nullptr;
    check(sqlite3_prepare_v2(database_.get(), call_.statement.c_str(), -1, &prepared, &rest));
    SqliteStatement statement(prepared);
    const int code = sqlite3_prepare_v2(database_.get(), rest, -1, &prepared, nullptr);
    const SqliteStatement second(prepared);
    if (!statement || second || code != SQLITE_OK) {
      throw Error("a call takes exactly one statement");
    }
    return statement;
  }

  // To SQLite, $2 is a name, whose index depends on where it first appears.
  void bind(sqlite3_stmt* statement) {
    std::size_t highest = 0;
    for (int index = 1; index <= sqlite3_bind_parameter_count(statement); ++index) {
      const char* name = sqlite3_bind_parameter_name(statement, index);
      const std::size_t number =
          name == nullptr ? index : parse_number<std::size_t>(name + 1).value_or(0);
      if (number == 0) {
        throw Error("write parameters as $1, $2 and so on, and not as " + in_backticks(name));
      }
      highest = std::max(highest, number);
      if (number <= call_.parameters.size()) {
        check(bind_value(statement, index, call_.parameters[number - 1]));
      }
    }
    if (highest != call_.parameters.size()) {
      throw Error("the statement takes " + count_of(highest, "parameter") + ", and the call has " +
                  std::to_string(call_.parameters.size()));
    }
  }

  bool step(sqlite3_stmt* statement) const {
    const int code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE) {
      check(code);
    }
    return code == SQLITE_ROW;
  }

  static void add_row(sqlite3_stmt* statement, Rows& rows) {
    std::vector<std::string> cells;
    std::size_t size = 0;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      size += cells.emplace_back(sqlite_cell(statement, column)).size();
      if (size > largest_channel_output) {
        rows.cut();
        return;
      }
    }
    rows.add(cells);
  }

  const SqlCall& call_;
  bool is_read_only_;
  std::unique_ptr<sqlite3, SqliteFree> database_;
};

void limit_this_process(unsigned seconds) {
  std::signal(SIGPIPE, SIG_IGN);
  alarm(seconds);
  const rlimit nothing{};
  check_call(setrlimit(RLIMIT_CORE, &nothing), "forbid core dumps");
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 1);
  sqlite3_hard_heap_limit64(sqlite_memory_limit);
}

void run_call_on(const std::string& file) {
  SqliteReport failure = SqliteReport::not_opened;
  try {
    const auto call = from_json_text<SqlCall>(
        read_to_end(STDIN_FILENO, 4 * largest_channel_output, "the call"), "the call");
    SqliteTransaction transaction(call);
    transaction.begin(file);
    failure = SqliteReport::refused;
    transaction.run();
    failure = SqliteReport::uncertain;
    transaction.commit_if_told();
  } catch (const std::exception& error) {
    report(failure, error.what());
  }
}

}  // namespace

int sqlite_main(std::span<const std::string> words) {
  try {
    limit_this_process(parse_number<unsigned>(words[0]).value_or(1));
    run_confined_to_database(
        words[2], words[1] != "write", run_call_on, [](const std::string& reason) {
          report(SqliteReport::not_opened,
                 "the statement was not run, since it cannot be confined: " + reason +
                     "; the daemon needs a kernel, and a container, that allow seccomp filters");
        });
  } catch (const std::exception& error) {
    report(SqliteReport::not_opened, error.what());
  }
  return 0;
}

}  // namespace provost
