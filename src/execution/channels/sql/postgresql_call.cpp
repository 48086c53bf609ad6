#include "execution/channels/sql/postgresql_call.h"

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "execution/channels/sql/postgresql_connection.h"
#include "execution/channels/sql/rows.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

using TextParameters = std::vector<std::optional<std::string>>;

// The fixed ids of built-in types.
enum class TypeId : Oid {
  boolean = 16,
  int8 = 20,
  int2 = 21,
  int4 = 23,
  oid = 26,
  json = 114,
  float4 = 700,
  float8 = 701,
  timestamp = 1114,
  timestamptz = 1184,
  numeric = 1700,
  jsonb = 3802,
};

// From this version on, RESET cannot lift `transaction_read_only`.
constexpr int version_that_keeps_read_only = 160000;

TextParameters text_parameters(const SqlCall& call) {
  TextParameters texts;
  for (const JsonText& parameter : call.parameters) {
    std::optional<std::string>& text = texts.emplace_back();
    if (parameter.text.starts_with('"')) {
      text = std::string(parse_json(parameter.text, "a parameter").as_string());
    } else if (!parameter.empty() && parameter.text != "null") {
      text = parameter.text;
    }
    if (text && text->find('\0') != std::string::npos) {
      throw Error(ErrorKind::invalid, "PostgreSQL takes no NUL character in a parameter");
    }
  }
  return texts;
}

// From "2026-01-31 09:30:00+00". Infinity and years before Christ stay as they are.
std::string iso_time(std::string text) {
  const auto blank = text.find(' ');
  if (blank != std::string::npos && blank == text.rfind(' ')) {
    text[blank] = 'T';
    if (text.ends_with("+00")) {
      text.replace(text.size() - 3, 3, "Z");
    }
  }
  return text;
}

std::string postgresql_cell(const PGresult* row, int column) {
  if (PQgetisnull(row, 0, column) != 0) {
    return "null";
  }
  const std::string_view text(PQgetvalue(row, 0, column), PQgetlength(row, 0, column));
  switch (static_cast<TypeId>(PQftype(row, column))) {
    case TypeId::boolean:
      return text == "t" ? "true" : "false";
    case TypeId::int2:
    case TypeId::int4:
    case TypeId::int8:
    case TypeId::oid:
    case TypeId::numeric:
      return decimal_cell(text);
    case TypeId::float4:
    case TypeId::float8: {
      const std::optional<double> number = parse_number<double>(text);
      return number ? float_cell(*number) : text_cell(text);
    }
    case TypeId::json:
    case TypeId::jsonb:
      return json_cell(text);
    case TypeId::timestamp:
    case TypeId::timestamptz:
      return text_cell(iso_time(std::string(text)));
  }
  return text_cell(text);
}

// After these the server, or a pooler before it, cannot vouch for a rollback: a broken connection,
// exhausted resources, an intervention, a system or internal error, and "completion unknown".
bool leaves_commit_open(const std::string& state) {
  const std::string group = state.substr(0, 2);
  return group == "08" || group == "53" || group == "57" || group == "58" || group == "XX" ||
         state == "40003";
}

class PostgresqlTransaction {
 public:
  PostgresqlTransaction(const SqlCall& call, const DatabaseUrl& url, Errand& errand)
      : call_(call),
        errand_(errand),
        is_read_only_(call.read_only.value_or(true)),
        parameters_(text_parameters(call)),
        connection_(call, url, errand) {}

  // Every way out but COMMIT closes the connection, which rolls back.
  ChannelReply run() {
    try {
      begin();
      Rows rows(prepare(), call_.max_rows.value_or(default_max_rows));
      read_rows(rows);
      const bool is_cut = rows.is_cut();
      ChannelReply reply{.delivery = Delivery::succeeded,
                         .output = std::move(rows).finish(affected_rows()),
                         .is_cut = is_cut};
      if (tag_ == "PREPARE TRANSACTION") {
        return {Delivery::failed, "the statement left an empty prepared transaction behind"};
      }
      if (is_read_only_) {
        return roll_back(std::move(reply));
      }
      if (tag_ == "COMMIT" || tag_ == "ROLLBACK") {
        return {Delivery::refused, "the statement may not end its transaction"};
      }
      give_up_if_due(errand_);
      return commit(std::move(reply));
    } catch (const StatementError& error) {
      return {Delivery::refused, printable(error.what())};
    } catch (const GivenUp& error) {
      const char* fate = connection_.stop_statement()
                             ? "; the statement was stopped, and nothing was committed"
                             : "; the statement may still be running, but cannot commit";
      return {Delivery::not_sent, std::string(error.what()) + fate};
    } catch (const Error& error) {
      return {Delivery::not_sent, printable(error.what()) + "; nothing was committed"};
    }
  }

 private:
  // The timeouts end the transaction even if the daemon dies. Stricter ones of the user stay. The
  // query also takes the first snapshot, after which SET cannot change the transaction's mode.
  void begin() {
    const std::string limit = std::to_string(time_left(errand_).count() + 2000);
    connection_.execute(
        std::string(is_read_only_ ? "BEGIN READ ONLY;" : "BEGIN;") +
        "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD';"
        "SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;"
        "SET LOCAL bytea_output = hex; SET LOCAL client_min_messages = error;"
        "SELECT pg_catalog.set_config(name, least(nullif(setting::bigint, 0), " +
        limit +
        ")::text, true) FROM pg_catalog.pg_settings "
        "WHERE name IN ('statement_timeout', 'idle_in_transaction_session_timeout')");
  }

  // Gives the names of the columns. The server prepares no more than one statement.
  std::vector<std::string> prepare() {
    PGconn* raw = connection_.get();
    connection_.check_sent(PQsendPrepare(raw, "", call_.statement.c_str(), 0, nullptr));
    connection_.last_result();
    connection_.check_sent(PQsendDescribePrepared(raw, ""));
    const PostgresqlResult description = connection_.last_result();
    std::vector<std::string> columns;
    for (int column = 0; column < PQnfields(description.get()); ++column) {
      columns.emplace_back(PQfname(description.get(), column));
    }
    // A read-only transaction would let COPY write files and start programs.
    if (is_read_only_ && columns.empty()) {
      throw StatementError(
          "a read-only call takes only a statement that gives rows; a write needs `read_only: "
          "false`",
          "25006");
    }
    return columns;
  }

  void send() {
    std::vector<const char*> values;
    for (const std::optional<std::string>& parameter : parameters_) {
      values.push_back(parameter ? parameter->c_str() : nullptr);
    }
    connection_.check_sent(PQsendQueryPrepared(connection_.get(), "",
                                               static_cast<int>(values.size()), values.data(),
                                               nullptr, nullptr, 0));
    connection_.check_sent(PQsetSingleRowMode(connection_.get()));
  }

  // A read stops at the cut. A write runs to its end.
  void read_rows(Rows& rows) {
    send();
    try {
      while (const PostgresqlResult result = connection_.next_result()) {
        take(result.get(), rows);
        if (is_read_only_ && rows.is_cut()) {
          connection_.stop_statement();
          return;
        }
        give_up_if_due(errand_);
      }
    } catch (const RowTooLarge&) {
      if (!is_read_only_) {
        throw;
      }
      rows.cut();
    }
  }

  void take(PGresult* result, Rows& rows) {
    const ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
      tag_ = PQcmdStatus(result);
    } else if (status == PGRES_EMPTY_QUERY) {
      throw StatementError("the statement is empty", "42601");
    } else if (status != PGRES_SINGLE_TUPLE) {
      throw StatementError("COPY cannot use standard input or output here", "0A000");
    } else if (!rows.is_cut()) {
      std::vector<std::string> cells;
      for (int column = 0; column < PQnfields(result); ++column) {
        cells.push_back(postgresql_cell(result, column));
      }
      rows.add(cells);
    }
  }

  std::uint64_t affected_rows() const {
    const std::vector<std::string> words = split(tag_, ' ');
    const bool is_change = !words.empty() && (words[0] == "INSERT" || words[0] == "UPDATE" ||
                                              words[0] == "DELETE" || words[0] == "MERGE");
    return is_change ? parse_number<std::uint64_t>(words.back()).value_or(0) : 0;
  }

  // A transaction gets an id with its first write.
  ChannelReply roll_back(ChannelReply reply) {
    if (PQtransactionStatus(connection_.get()) != PQTRANS_INTRANS) {
      return reply;
    }
    if (PQserverVersion(connection_.get()) < version_that_keeps_read_only) {
      const PostgresqlResult id =
          connection_.execute("SELECT pg_catalog.txid_current_if_assigned()");
      if (PQgetisnull(id.get(), 0, 0) == 0) {
        return {Delivery::failed,
                "the statement began to write in a read-only call; it was rolled back, which does "
                "not reset sequences"};
      }
    }
    connection_.execute("ROLLBACK");
    return reply;
  }

  ChannelReply commit(ChannelReply reply) {
    std::string problem;
    try {
      connection_.check_sent(PQsendQuery(connection_.get(), "COMMIT"));
      const PostgresqlResult result = connection_.next_result();
      const std::string tag = result ? PQcmdStatus(result.get()) : "";
      if (tag == "COMMIT") {
        return reply;
      }
      if (tag == "ROLLBACK") {
        return {Delivery::refused, "the server rolled the transaction back"};
      }
      problem = "the answer was " + in_backticks(tag);
    } catch (const StatementError& error) {
      problem = printable(error.what());
      if (!leaves_commit_open(error.state())) {
        return {Delivery::refused, problem};
      }
    } catch (const std::exception& error) {
      problem = printable(error.what());
      connection_.stop_statement();
    }
    return {Delivery::unknown, "COMMIT was sent and not confirmed: " + problem};
  }

  const SqlCall& call_;
  Errand& errand_;
  bool is_read_only_;
  TextParameters parameters_;
  PostgresqlConnection connection_;
  std::string tag_;  // as in "UPDATE 3"
};

}  // namespace

ChannelReply call_postgresql(const SqlCall& call, const DatabaseUrl& url, Errand& errand) {
  return PostgresqlTransaction(call, url, errand).run();
}

}  // namespace provost
