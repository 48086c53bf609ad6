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

std::int64_t lock_key(const std::string& name) {
  Sha256 hash;
  hash.update(name);
  std::int64_t key = 0;
  std::memcpy(&key, hash.raw_digest().data(), sizeof key);
  return key;
}

// The server may not have noticed that their connections broke. False if there is none.
bool end_earlier_sessions(PostgresqlSession& session, const ClaimTerms& terms) {
  return !ask_server(session,
                     "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                     "WHERE application_name = $1 AND pid <> pg_backend_pid()",
                     {terms.client})
              .text()
              .empty();
}

void lock_schema(PostgresqlSession& session, const ClaimTerms& terms) {
  const std::int64_t key = lock_key("provost:" + terms.schema);
  const char* const attempt = terms.is_shared() ? "SELECT pg_try_advisory_lock_shared($1)"
                                                : "SELECT pg_try_advisory_lock($1)";
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_claim;
  while (ask_server(session, attempt, {key}).text() != "t") {
    const bool is_own = end_earlier_sessions(session, terms);
    if (is_own && std::chrono::steady_clock::now() > deadline) {
      throw SessionLost("an earlier session with the database " + terms.name + " does not end");
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(ErrorKind::unavailable,
                  "another daemon is using the database " + terms.name +
                      "; stop it, give all of them `replica` in config.yaml, or if its machine is "
                      "gone, try again in 30 s");
    }
    std::this_thread::sleep_for(Duration(20));
  }
}

void make_schema(PostgresqlSession& session, const ClaimTerms& terms) {
  // Even `IF NOT EXISTS` needs the right to make one.
  if (ask_server(session, "SELECT 1 FROM pg_namespace WHERE nspname = $1", {terms.schema})
          .text()
          .empty()) {
    session.run_script("CREATE SCHEMA \"" + terms.schema + "\"");
  }
  session.run_script(std::string(claim_tables));
  ask_server(session, "INSERT INTO store_claim VALUES ($1, '', $2)", {terms.home, new_stage});
}

bool has_table(PostgresqlSession& session, const std::string& name) {
  return !session.run_script("SELECT to_regclass('" + name + "')").text().empty();
}

// Within a transaction.
void require_schema_of_home(PostgresqlSession& session, const ClaimTerms& terms) {
  if (!has_table(session, "store_claim")) {
    make_schema(session, terms);
  }
  if (session.run_script("SELECT home FROM store_claim").text() != terms.home) {
    throw Error(
        ErrorKind::conflict,
        "the database " + terms.name +
            " belongs to another home; choose another `schema`, or to go on with its "
            "records, " +
            (terms.is_shared() ? "start that home as a replica first"
                               : "put that home's `keys` folder in the place of this one's"));
  }
}

// The transaction has had to wait for any commit of an earlier session.
std::string join_writers(PostgresqlSession& session, const ClaimTerms& terms) {
  if (!has_table(session, "store_writers")) {
    session.run_script(
        "CREATE TABLE store_writers (replica_id TEXT PRIMARY KEY, last_commit TEXT NOT NULL)");
  }
  ask_server(session, "INSERT INTO store_writers VALUES ($1, '') ON CONFLICT DO NOTHING",
             {terms.replica_id});
  // So that a lone daemon which was only cut off writes no more.
  session.run_script("UPDATE store_claim SET last_commit = 'replicas'");
  return ask_server(session, "SELECT last_commit FROM store_writers WHERE replica_id = $1",
                    {terms.replica_id})
      .text();
}

}  // namespace

std::string take_claim(PostgresqlSession& session, const ClaimTerms& terms) {
  lock_schema(session, terms);
  if (terms.is_shared()) {
    end_earlier_sessions(session, terms);
  }
  session.run_script(beginning_of_write(terms));
  require_schema_of_home(session, terms);
  std::string mark = terms.is_shared()
                         ? join_writers(session, terms)
                         : session.run_script("SELECT last_commit FROM store_claim").text();
  session.run_script("COMMIT");
  return mark;
}

// A replica that stalls in its turn must not hold up the others for long.
std::string beginning_of_write(const ClaimTerms& terms) {
  std::string sql = "BEGIN ISOLATION LEVEL READ COMMITTED";
  if (terms.is_shared()) {
    sql +=
        "; SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT pg_advisory_xact_lock(" +
        std::to_string(lock_key("provost turn:" + terms.schema)) + ")";
  }
  return sql;
}

std::string marking_of_commit(const ClaimTerms& terms, const std::string& mark) {
  return terms.is_shared() ? "UPDATE store_writers SET last_commit = '" + mark +
                                 "' WHERE replica_id = '" + terms.replica_id + "'"
                           : "UPDATE store_claim SET last_commit = '" + mark + "'";
}

SharedKeys share_keys(PostgresqlSession& session, ClaimTerms terms,
                      const std::function<SealedKeys()>& make) {
  lock_schema(session, terms);
  session.run_script(beginning_of_write(terms));
  if (!has_table(session, "store_keys")) {
    const SealedKeys keys = make();
    terms.home = keys.home;
    require_schema_of_home(session, terms);
    session.run_script("CREATE TABLE store_keys (sealed TEXT NOT NULL, founder_id TEXT NOT NULL)");
    ask_server(session, "INSERT INTO store_keys VALUES ($1, $2)", {keys.text, terms.replica_id});
  }
  SharedKeys shared{session.run_script("SELECT sealed FROM store_keys").text(),
                    session.run_script("SELECT founder_id FROM store_keys").text()};
  session.run_script("COMMIT");
  return shared;
}

}  // namespace provost
