#include "store/postgresql/claim.h"

#include <cstring>
#include <thread>

#include "base/hash.h"
#include "base/time.h"

namespace provost {
namespace {

// The session of a daemon that has just died takes a moment to end.
constexpr Duration longest_wait_for_claim = std::chrono::seconds(3);

// Records are text, and `->` and `->>` read them as SQLite does. PostgreSQL refuses a document that
// has \u0000 anywhere, so that is first given its form as stored text.
constexpr std::string_view claim_tables = R"sql(
CREATE TABLE store_claim (home TEXT NOT NULL, last_commit TEXT NOT NULL, stage TEXT NOT NULL);
CREATE FUNCTION record_member(text, text) RETURNS json LANGUAGE sql IMMUTABLE AS $$
  SELECT replace(replace(replace($1, '\\', '\u005c'), '\u0001', '\u000101'),
                 '\u0000', '\u000100')::json -> $2 $$;
CREATE FUNCTION record_text(text, text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT record_member($1, $2) #>> '{}' $$;
CREATE OPERATOR -> (LEFTARG = text, RIGHTARG = text, FUNCTION = record_member);
CREATE OPERATOR ->> (LEFTARG = text, RIGHTARG = text, FUNCTION = record_text);
)sql";

SessionReply ask_server(PostgresqlSession& session, std::string_view sql,
                        std::initializer_list<Parameter> parameters) {
  return session.run({sql, parameters});
}

void lock_schema(PostgresqlSession& session, const ClaimTerms& terms) {
  Sha256 hash;
  hash.update("provost:" + terms.schema);
  std::int64_t key = 0;
  std::memcpy(&key, hash.raw_digest().data(), sizeof key);
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_claim;
  while (ask_server(session, "SELECT pg_try_advisory_lock($1)", {key}).text() != "t") {
    // The server may not have noticed that its connection broke.
    const bool is_own = !ask_server(session,
                                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                                    "WHERE application_name = $1 AND pid <> pg_backend_pid()",
                                    {terms.client})
                             .text()
                             .empty();
    if (is_own && std::chrono::steady_clock::now() > deadline) {
      throw SessionLost("an earlier session with the database " + terms.name + " does not end");
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(ErrorKind::unavailable,
                  "another daemon is using the database " + terms.name +
                      "; stop it, or if its machine is gone, try again in 30 s");
    }
    std::this_thread::sleep_for(Duration(20));
  }
}

void make_schema(PostgresqlSession& session, const ClaimTerms& terms) {
  session.run_script("BEGIN");
  // Even `IF NOT EXISTS` needs the right to make one.
  if (ask_server(session, "SELECT 1 FROM pg_namespace WHERE nspname = $1", {terms.schema})
          .text()
          .empty()) {
    session.run_script("CREATE SCHEMA \"" + terms.schema + "\"");
  }
  session.run_script(std::string(claim_tables));
  ask_server(session, "INSERT INTO store_claim VALUES ($1, '', $2)", {terms.home, new_stage});
  session.run_script("COMMIT");
}

}  // namespace

std::string take_claim(PostgresqlSession& session, const ClaimTerms& terms) {
  lock_schema(session, terms);
  if (session.run_script("SELECT to_regclass('store_claim')").text().empty()) {
    make_schema(session, terms);
  }
  if (session.run_script("SELECT home FROM store_claim").text() != terms.home) {
    throw Error(ErrorKind::conflict,
                "the database " + terms.name +
                    " belongs to another home; choose another `schema`, or to go on with its "
                    "records, put that home's `keys` folder in the place of this one's");
  }
  return session.run_script("SELECT last_commit FROM store_claim").text();
}

}  // namespace provost
