#include "execution/channels/sql/database_url.h"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view sqlite_scheme = "sqlite:";
constexpr std::uint16_t usual_postgresql_port = 5432;
// PostgreSQL would cut a longer name, and so mean another user or database.
constexpr std::size_t longest_postgresql_name = 63;

[[noreturn]] void refuse_database(const std::string& complaint) {
  throw Error(ErrorKind::invalid, "`database` " + complaint);
}

std::string ssl_mode_of(const boost::urls::url_view& url) {
  std::string mode = "verify-full";
  for (const boost::urls::param& option : url.params()) {
    if (option.key == "password") {
      refuse_database("may hold no password; store it as a secret and name that in `secret`");
    }
    if (option.key != "sslmode") {
      refuse_database("takes no option but sslmode, and has " + in_backticks(option.key));
    }
    mode = option.value;
  }
  if (mode != "verify-full" && mode != "require" && mode != "disable") {
    refuse_database("needs an sslmode of verify-full, require or disable");
  }
  return mode;
}

bool is_postgresql_name(const std::string& name) {
  return !name.empty() && name.size() <= longest_postgresql_name && printable(name) == name;
}

}  // namespace

DatabaseUrl parse_database_url(std::string_view text) {
  if (text.starts_with(sqlite_scheme)) {
    text.remove_prefix(sqlite_scheme.size());
    if (!text.starts_with('/') || text.find('\0') != std::string_view::npos) {
      refuse_database("needs an absolute path, as in sqlite:/srv/shop.db");
    }
    return {.file = std::string(text)};
  }
  const auto url = boost::urls::parse_uri(text);
  if (!url || (url->scheme() != "postgresql" && url->scheme() != "postgres") ||
      url->has_fragment()) {
    refuse_database("must be postgresql://USER@HOST[:PORT]/NAME or sqlite:/PATH");
  }
  if (url->has_password()) {
    refuse_database("may hold no password; store it as a secret and name that in `secret`");
  }
  DatabaseUrl parsed{.address = {url->host_address(), usual_postgresql_port},
                     .user = url->user(),
                     .name = url->segments().size() == 1 ? url->segments().front() : "",
                     .ssl_mode = ssl_mode_of(*url)};
  if (url->has_port()) {
    parsed.address.port = parse_number<std::uint16_t>(url->port()).value_or(0);
  }
  const std::string host = lower_case(parsed.address.host);
  if (host.empty() || parsed.address.port == 0 ||
      host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:") != std::string::npos) {
    refuse_database("needs one host, and a port from 1 to 65535");
  }
  if (!is_postgresql_name(parsed.user) || !is_postgresql_name(parsed.name)) {
    refuse_database("needs a user and a name of up to 63 bytes, as in postgresql://USER@HOST/NAME");
  }
  return parsed;
}

}  // namespace provost
