#include "execution/channels/sql/sql_channel.h"

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "execution/channels/sample_address.h"
#include "execution/channels/sql/database_url.h"
#include "execution/channels/sql/postgresql_call.h"
#include "execution/channels/sql/sqlite_call.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

DatabaseUrl checked_database(const SqlCall& call, const std::string& database) {
  DatabaseUrl url = parse_database_url(database);
  const bool has_authority = !call.certificate_authority.empty();
  if (url.is_sqlite() && (has_authority || !call.secret.empty())) {
    throw Error(ErrorKind::invalid, "SQLite takes neither `secret` nor `certificate_authority`");
  }
  if (has_authority && url.ssl_mode == "disable") {
    throw Error(ErrorKind::invalid, "a client certificate needs TLS; remove sslmode=disable");
  }
  if (call.max_rows == 0U) {
    throw Error(ErrorKind::invalid, "`max_rows` must be at least 1");
  }
  if (call.statement.find('\0') != std::string::npos || !is_utf8(call.statement)) {
    throw Error(ErrorKind::invalid, "the statement must be UTF-8 without a NUL character");
  }
  return url;
}

}  // namespace

ChannelReply run_sql(const SqlCall& call, Errand& errand) {
  try {
    const DatabaseUrl url = checked_database(call, call.database);
    if (trim(call.statement).empty()) {
      throw Error(ErrorKind::invalid, "the statement is empty");
    }
    give_up_if_due(errand);
    return url.is_sqlite() ? call_sqlite(call, errand) : call_postgresql(call, url, errand);
  } catch (const std::exception& error) {
    return {.delivery = Delivery::not_sent, .problem = printable(error.what())};
  }
}

void validate_sql_call(const SqlCall& call) {
  checked_database(call, sample_address(call.database));
}

void forget_postgresql_variables() {
  std::vector<std::string> found;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string_view text = *entry; text.starts_with("PG")) {
      found.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : found) {
    unsetenv(name.c_str());
  }
}

}  // namespace provost
