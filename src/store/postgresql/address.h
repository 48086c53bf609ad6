// What the URL of a PostgreSQL database names.
#pragma once

#include <string>
#include <vector>

#include "base/http/url.h"

namespace provost {

struct PostgresqlAddress {
  std::vector<http::HostPort> servers;    // without those that are Unix sockets
  std::vector<std::string> secret_files;  // those of `sslkey` and `passfile`
  std::string text;                       // for messages, as in "provost at db.test"

  // Throws `invalid`, also for a URL with a password, and never quotes the URL.
  static PostgresqlAddress parse(const std::string& url);
};

}  // namespace provost
