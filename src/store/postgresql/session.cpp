#include "store/postgresql/session.h"

#include <libpq-fe.h>

#include <forward_list>
#include <utility>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "store/postgresql/stored_text.h"

namespace provost {
namespace {

// As when a table is locked, or a commit waits for a replica that is down.
constexpr Duration longest_wait_for_answer = std::chrono::minutes(2);
// The rest of a reply can be in the TLS library, where no poll sees it.
constexpr Duration longest_poll(200);

constexpr Oid boolean_type = 16;
constexpr Oid bigint_type = 20;
constexpr Oid text_type = 25;

// The server must notice a daemon that has vanished, since its session holds the claim. Every
// statement was written for an index, and a plan is kept while its table grows.
constexpr std::string_view session_set_up = R"sql(
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SET tcp_user_timeout = 25000;
SET enable_seqscan = off; SET jit = off; SET standard_conforming_strings = on;
SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') = 'off';
)sql";

class SessionRow final : public Row {
 public:
  SessionRow(const PGresult* result, int row) : result_(result), row_(row) {}

  std::string_view text(int column) const override {
    const std::string_view stored(PQgetvalue(result_, row_, column),
                                  PQgetlength(result_, row_, column));
    return has_stored_escapes(stored) ? unescaped_.emplace_front(from_stored_text(stored)) : stored;
  }

  std::int64_t integer(int column) const override {
    if (PQftype(result_, column) == boolean_type) {
      return text(column) == "t" ? 1 : 0;
    }
    return parse_number<std::int64_t>(text(column)).value_or(0);
  }

 private:
  const PGresult* result_;
  int row_;
  mutable std::forward_list<std::string> unescaped_;
};

std::string password_in(const std::string& file) {
  std::string text;
  try {
    text = file.empty() ? "" : read_file(file);
  } catch (const Error& error) {
    throw SessionLost(error.what());  // it may be in the middle of a rotation
  }
  const std::string_view line = without_bom(text);
  return std::string(line.substr(0, line.find_first_of("\r\n")));
}

std::string first_line_of(std::string_view message) {
  return printable(message.substr(0, message.find('\n')));
}

PGconn* connect_to_server(const PostgresqlSettings& settings, const std::string& client) {
  const std::string password = password_in(settings.password_file);
  // The URL overrides those before it, and is overridden by those after it.
  const std::vector<std::pair<const char*, const char*>> options{
      {"connect_timeout", "10"},
      {"keepalives_idle", "10"},
      {"keepalives_interval", "5"},
      {"keepalives_count", "3"},
      {"tcp_user_timeout", "25000"},
      {"target_session_attrs", "read-write"},
      {"dbname", settings.url.c_str()},
      {"password", password.c_str()},
      {"client_encoding", "UTF8"},
      {"application_name", client.c_str()},
      {nullptr, nullptr}};
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(key);
    values.push_back(value);
  }
  return PQconnectdbParams(keys.data(), values.data(), 1);
}

}  // namespace

SessionStatement::SessionStatement(std::string_view text, std::span<const Parameter> parameters)
    : sql(text) {
  for (const Parameter& parameter : parameters) {
    const auto* number = std::get_if<std::int64_t>(&parameter.value);
    const auto* bytes = std::get_if<std::string_view>(&parameter.value);
    types.push_back(number != nullptr ? bigint_type : text_type);
    values.push_back(number != nullptr  ? std::optional(std::to_string(*number))
                     : bytes != nullptr ? std::optional(to_stored_text(*bytes))
                                        : std::nullopt);
  }
}

std::size_t SessionStatement::size() const {
  std::size_t total = sql.size();
  for (const std::optional<std::string>& value : values) {
    total += value ? value->size() : 0;
  }
  return total;
}

SessionReply::SessionReply(pg_result* result) : result_(result, PQclear) {}

std::size_t SessionReply::changed_rows() const {
  return parse_number<std::size_t>(PQcmdTuples(result_.get())).value_or(0);
}

void SessionReply::for_each(const RowHandler& on_row) const {
  for (int row = 0; on_row && row < PQntuples(result_.get()); ++row) {
    on_row(SessionRow(result_.get(), row));
  }
}

std::string SessionReply::text() const {
  std::string found;
  for_each([&](const Row& row) { found = row.text(0); });
  return found;
}

bool SessionReply::has_rows_of(const SessionReply& other) const {
  const auto cells_of = [](const SessionReply& reply) {
    std::vector<std::string> cells;
    reply.for_each([&](const Row& row) {
      for (int column = 0; column < PQnfields(reply.result_.get()); ++column) {
        cells.emplace_back(row.text(column));
      }
    });
    return cells;
  };
  return changed_rows() == other.changed_rows() && cells_of(*this) == cells_of(other);
}

std::size_t SessionReply::size() const {
  return PQresultMemorySize(result_.get());
}

PostgresqlSession::PostgresqlSession(const PostgresqlSettings& settings, std::string name,
                                     const std::string& client)
    : name_(std::move(name)), connection_(connect_to_server(settings, client), PQfinish) {
  if (PQstatus(connection_.get()) != CONNECTION_OK) {
    throw SessionLost("cannot reach the database " + name_ + ": " +
                      first_line_of(PQerrorMessage(connection_.get())));
  }
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  const std::string encoding = run_script(std::string(session_set_up) + "SET search_path = \"" +
                                          settings.schema + "\"; SHOW server_encoding")
                                   .text();
  if (encoding != "UTF8" && encoding != "SQL_ASCII") {
    throw Error(ErrorKind::unsupported, "the database " + name_ + " has the encoding " + encoding +
                                            "; make one with ENCODING 'UTF8'");
  }
}

SessionReply PostgresqlSession::run(const SessionStatement& statement) {
  if (statement.is_script) {
    return await(PQsendQuery(connection_.get(), statement.sql.c_str()), true);
  }
  const int count = static_cast<int>(statement.values.size());
  auto key = std::pair(statement.sql, statement.types);
  auto prepared = prepared_.find(key);
  if (prepared == prepared_.end()) {
    const std::string name = "s" + std::to_string(prepared_.size());
    await(PQsendPrepare(connection_.get(), name.c_str(), statement.sql.c_str(), count,
                        statement.types.data()));
    prepared = prepared_.emplace(std::move(key), name).first;
  }
  std::vector<const char*> values;
  for (const std::optional<std::string>& value : statement.values) {
    values.push_back(value ? value->c_str() : nullptr);
  }
  return await(PQsendQueryPrepared(connection_.get(), prepared->second.c_str(), count,
                                   values.data(), nullptr, nullptr, 0));
}

SessionReply PostgresqlSession::run_script(const std::string& sql) {
  return await(PQsendQuery(connection_.get(), sql.c_str()));
}

SessionReply PostgresqlSession::await(int is_sent, bool may_take_long) const {
  PGconn* connection = connection_.get();
  SessionReply last(nullptr);
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_answer;
  while (is_sent == 1) {
    while (PQisBusy(connection) == 1) {
      if (!wait_readable(PQsocket(connection), longest_poll) && !may_take_long &&
          std::chrono::steady_clock::now() > deadline) {
        throw SessionLost("the database " + name_ + " has not answered for " +
                          format_duration(longest_wait_for_answer));
      }
      if (PQconsumeInput(connection) == 0) {
        return check(SessionReply(nullptr));
      }
    }
    PGresult* result = PQgetResult(connection);
    if (result == nullptr) {
      break;
    }
    last = SessionReply(result);
  }
  return check(std::move(last));
}

SessionReply PostgresqlSession::check(SessionReply reply) const {
  const PGresult* result = reply.result_.get();
  const ExecStatusType status = PQresultStatus(result);
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) {
    return reply;
  }
  // The rest of the server's message can quote a row.
  const char* reason = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const std::string message =
      "cannot use the database " + name_ + ": " +
      first_line_of(reason != nullptr ? reason : PQerrorMessage(connection_.get()));
  const char* severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
  if (PQstatus(connection_.get()) != CONNECTION_OK || severity == nullptr ||
      std::string_view(severity) != "ERROR") {
    throw SessionLost(message);
  }
  throw Error(message);
}

}  // namespace provost
