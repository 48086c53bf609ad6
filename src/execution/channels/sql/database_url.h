// Where a database is.
#pragma once

#include <string>
#include <string_view>

#include "base/http/url.h"

namespace provost {

struct DatabaseUrl {
  std::string file;  // of SQLite; the rest is of PostgreSQL
  http::HostPort address;
  std::string user;
  std::string name;
  std::string ssl_mode;  // verify-full, require or disable

  bool is_sqlite() const { return !file.empty(); }
  // Whether TLS proves who the server is. Encryption towards anyone protects no secret.
  bool is_verified() const { return ssl_mode == "verify-full"; }
};

// Throws `invalid`, without quoting the text, which may hold a password.
DatabaseUrl parse_database_url(std::string_view text);

}  // namespace provost
