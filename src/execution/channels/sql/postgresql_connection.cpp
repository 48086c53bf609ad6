#include "execution/channels/sql/postgresql_connection.h"

#include <optional>
#include <thread>
#include <vector>

#include <openssl/x509.h>

#include "base/files.h"
#include "base/text.h"
#include "execution/channels/sql/client_certificate.h"
#include "execution/channels/sql/memory_file.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

// Given no path, libpq would look in the daemon's home.
constexpr const char* no_such_file = "/dev/null/none";
constexpr int cancel_requests = 4;
constexpr Duration wait_after_cancel_request(250);

// libpq's further lines only speculate.
std::string loss_of(const char* message, const Errand& errand) {
  const std::string text = errand.masked(message);
  return "the connection was lost: " + abbreviate(text.substr(0, text.find('\n')), 300);
}

std::string on_one_line(const char* message, const Errand& errand) {
  std::vector<std::string> lines = split(errand.masked(message == nullptr ? "" : message), '\n');
  for (std::string& line : lines) {
    line = std::string(trim(line));
  }
  return abbreviate(join(lines, " "), 600);
}

std::string trusted_roots(const Errand& errand) {
  std::string pem = read_file_if_present(X509_get_default_cert_file()).value_or("");
  for (const std::string& file : errand.ca_files()) {
    pem.append("\n").append(without_bom(read_file(file)));
  }
  return pem;
}

void throw_if_failed(const PGresult* result, const Errand& errand) {
  if (result == nullptr || PQresultStatus(result) != PGRES_FATAL_ERROR) {
    return;
  }
  const auto field = [&](int code) {
    return on_one_line(PQresultErrorField(result, code), errand);
  };
  const std::string state = field(PG_DIAG_SQLSTATE);
  if (state.empty() || field(PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") {
    throw Error(loss_of(PQresultErrorMessage(result), errand));
  }
  std::string message = field(PG_DIAG_MESSAGE_PRIMARY) + " (SQLSTATE " + state + ")";
  for (const char code : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    if (const std::string more = field(code); !more.empty()) {
      message.append(" ").append(more);
    }
  }
  throw StatementError(message, state);
}

}  // namespace

PostgresqlConnection::PostgresqlConnection(const SqlCall& call, const DatabaseUrl& url,
                                           Errand& errand)
    : errand_(errand) {
  const std::vector<std::string> addresses = errand.addresses_of(url.address);
  const auto secret = [&](const std::string& name) {
    return errand.secret(name, url.address, url.is_verified());
  };
  const Secret password = call.secret.empty() ? Secret("") : secret(call.secret);
  std::optional<MemoryFile> identity;
  if (!call.certificate_authority.empty()) {
    identity.emplace(
        issue_client_certificate(secret(call.certificate_authority), url.user).reveal());
  }
  std::optional<MemoryFile> roots;
  if (url.is_verified()) {
    roots.emplace(trusted_roots(errand));
  }

  const std::vector<std::pair<const char*, std::string>> settings{
      {"host", join(std::vector(addresses.size(), url.address.host), ",")},
      {"hostaddr", join(addresses, ",")},
      {"port", std::to_string(url.address.port)},
      {"user", url.user},
      {"dbname", url.name},
      {"application_name", "provost " + errand.use().operation_id},
      {"client_encoding", "UTF8"},
      {"sslmode", url.ssl_mode},
      {"sslrootcert", roots ? roots->path() : no_such_file},
      {"sslcert", identity ? identity->path() : no_such_file},
      {"sslkey", identity ? identity->path() : no_such_file},
      {"sslcrl", no_such_file},
      {"passfile", no_such_file},
      // No server gets a Kerberos ticket of the daemon's user.
      {"gssencmode", "disable"},
      {"krbsrvname", "provost-uses-no-kerberos"},
      // These also bound a cancel request to a host that has gone.
      {"keepalives_idle", "10"},
      {"tcp_user_timeout", "30000"},
  };
  std::vector<const char*> keys{"password"};
  std::vector<const char*> values{password.reveal().data()};
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectStartParams(keys.data(), values.data(), 0));
  finish_connecting(url);
}

void PostgresqlConnection::finish_connecting(const DatabaseUrl& url) {
  PQsetNoticeProcessor(get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  auto need = PQstatus(get()) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (need != PGRES_POLLING_OK) {
    if (need == PGRES_POLLING_FAILED) {
      throw Error("cannot connect to " + url.address.text() + ": " +
                  on_one_line(PQerrorMessage(get()), errand_));
    }
    give_up_if_due(errand_);
    if (wait_a_spell(PQsocket(get()), need == PGRES_POLLING_READING ? POLLIN : POLLOUT)) {
      need = PQconnectPoll(get());
    }
  }
  if (PQsetnonblocking(get(), 1) != 0) {
    fail_as_lost();
  }
  row_watch_.emplace(PQsocket(get()));
}

void PostgresqlConnection::throw_if_row_was_too_large() const {
  if (row_watch_ && row_watch_->has_cut_connection()) {
    throw RowTooLarge("a row is larger than " + format_size(largest_channel_output));
  }
}

void PostgresqlConnection::fail_as_lost() const {
  throw_if_row_was_too_large();
  throw Error(loss_of(PQerrorMessage(get()), errand_));
}

void PostgresqlConnection::check_sent(int result) const {
  if (result == 0) {
    fail_as_lost();
  }
}

PostgresqlResult PostgresqlConnection::await_result(const std::function<void()>& check_time) {
  while (PQisBusy(get()) != 0) {
    // Reading comes before waiting, since TLS may hold bytes that the socket no longer shows.
    const int unsent = PQflush(get());
    const bool is_lost = PQconsumeInput(get()) == 0 || unsent < 0;
    if (PQisBusy(get()) == 0) {
      break;
    }
    if (is_lost) {
      fail_as_lost();
    }
    check_time();
    wait_a_spell(PQsocket(get()), unsent > 0 ? POLLIN | POLLOUT : POLLIN);
  }
  throw_if_row_was_too_large();
  row_watch_->note_result();
  return PostgresqlResult(PQgetResult(get()));
}

PostgresqlResult PostgresqlConnection::next_result() {
  PostgresqlResult result = await_result([&] { give_up_if_due(errand_); });
  throw_if_failed(result.get(), errand_);
  return result;
}

PostgresqlResult PostgresqlConnection::last_result() {
  PostgresqlResult last;
  while (PostgresqlResult result = next_result()) {
    give_up_if_due(errand_);
    last = std::move(result);
  }
  if (!last) {
    fail_as_lost();
  }
  return last;
}

PostgresqlResult PostgresqlConnection::execute(const std::string& statements) {
  check_sent(PQsendQuery(get(), statements.c_str()));
  return last_result();
}

bool PostgresqlConnection::stop_statement() {
  if (PQtransactionStatus(get()) != PQTRANS_ACTIVE) {
    return true;
  }
  // A request that overtakes the statement is ignored, so one may not be enough.
  for (int attempt = 0; attempt < cancel_requests; ++attempt) {
    const auto until = std::chrono::steady_clock::now() + wait_after_cancel_request;
    const auto check_time = [&] {
      if (std::chrono::steady_clock::now() > until) {
        throw GivenUp("the statement goes on");
      }
    };
    try {
      // Before version 17, libpq can only send one by blocking.
      std::thread([request = std::unique_ptr<PGcancel, LibpqFree>(PQgetCancel(get()))] {
        std::string ignored(256, '\0');
        PQcancel(request.get(), ignored.data(), static_cast<int>(ignored.size()));
      }).detach();
      while (await_result(check_time)) {
        check_time();
      }
      return true;
    } catch (const GivenUp&) {
      continue;
    } catch (const std::exception&) {
      return false;
    }
  }
  return false;
}

}  // namespace provost
