// One libpq connection to the daemon's database, for as long as it lasts.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "store/connection.h"
#include "store/settings.h"

struct pg_conn;    // NOLINT(readability-identifier-naming): libpq's name
struct pg_result;  // NOLINT(readability-identifier-naming)

namespace provost {

// The session could not be opened, or has ended. A new one may work.
class SessionLost : public Error {
 public:
  explicit SessionLost(const std::string& message) : Error(ErrorKind::unavailable, message) {}
};

// It owns all its parts, so that it can be run again.
struct SessionStatement {
  SessionStatement(std::string_view text, std::span<const Parameter> parameters = {});

  std::size_t size() const;

  std::string sql;
  std::vector<std::optional<std::string>> values;  // as stored text
  std::vector<unsigned> types;
  bool is_script = false;  // any number of statements, without parameters or a time limit
};

class SessionReply {
 public:
  explicit SessionReply(pg_result* result);

  std::size_t changed_rows() const;
  void for_each(const RowHandler& on_row) const;
  // The first column of the last row; empty if there is none.
  std::string text() const;
  bool has_rows_of(const SessionReply& other) const;
  std::size_t size() const;

 private:
  friend class PostgresqlSession;

  std::shared_ptr<pg_result> result_;
};

// Every method throws SessionLost, also after two minutes without an answer, or an Error if the
// server refuses the statement.
class PostgresqlSession {
 public:
  // `name` is that of the database in messages, and `client` that of this one at the server.
  PostgresqlSession(const PostgresqlSettings& settings, std::string name,
                    const std::string& client);

  // It stays prepared, unless it is a script.
  SessionReply run(const SessionStatement& statement);
  SessionReply run_script(const std::string& sql);

 private:
  // `is_sent` is what libpq has said of the sending.
  SessionReply await(int is_sent, bool may_take_long = false) const;
  SessionReply check(SessionReply reply) const;

  std::string name_;
  std::shared_ptr<pg_conn> connection_;
  std::map<std::pair<std::string, std::vector<unsigned>>, std::string> prepared_;
};

}  // namespace provost
