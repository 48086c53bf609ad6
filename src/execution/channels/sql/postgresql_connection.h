// A connection to PostgreSQL that never blocks beyond its errand. Its address, identity and roots
// come from the call and the errand, and never from the daemon's home.
#pragma once

#include <libpq-fe.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "execution/channels/errand.h"
#include "execution/channels/sql/database_url.h"
#include "execution/channels/sql/row_watch.h"

namespace provost {

struct LibpqFree {
  void operator()(PGconn* connection) const { PQfinish(connection); }
  void operator()(PGresult* result) const { PQclear(result); }
  void operator()(PGcancel* request) const { PQfreeCancel(request); }
};
using PostgresqlResult = std::unique_ptr<PGresult, LibpqFree>;

// The server answered with an error, and the connection lives on.
class StatementError : public Error {
 public:
  StatementError(const std::string& message, std::string state)
      : Error(message), state_(std::move(state)) {}

  const std::string& state() const { return state_; }  // the SQLSTATE

 private:
  std::string state_;
};

// One row is larger than any output. The connection is of no more use.
class RowTooLarge : public Error {
 public:
  using Error::Error;
};

// Whatever waits throws GivenUp, or an Error if the connection is lost.
class PostgresqlConnection {
 public:
  PostgresqlConnection(const SqlCall& call, const DatabaseUrl& url, Errand& errand);

  PGconn* get() const { return connection_.get(); }

  // Takes what a PQsend function returned.
  void check_sent(int result) const;
  // Null after the last result of a request. Throws StatementError.
  PostgresqlResult next_result();
  PostgresqlResult last_result();
  // For Provost's own statements. Gives the last one's result.
  PostgresqlResult execute(const std::string& statements);

  // Has the server stop what it is running. False if it has not said so within a second.
  bool stop_statement();

 private:
  void finish_connecting(const DatabaseUrl& url);
  PostgresqlResult await_result(const std::function<void()>& check_time);
  void throw_if_row_was_too_large() const;
  [[noreturn]] void fail_as_lost() const;

  const Errand& errand_;
  std::unique_ptr<PGconn, LibpqFree> connection_;
  std::optional<RowWatch> row_watch_;
};

}  // namespace provost
