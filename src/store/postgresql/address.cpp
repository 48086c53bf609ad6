#include "store/postgresql/address.h"

#include <libpq-fe.h>

#include <map>
#include <memory>
#include <ranges>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::uint16_t usual_postgresql_port = 5432;

std::map<std::string, std::string> options_in(const std::string& url) {
  const bool is_url = (url.starts_with("postgresql://") || url.starts_with("postgres://")) &&
                      url.find('\0') == std::string::npos;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      is_url ? PQconninfoParse(url.c_str(), nullptr) : nullptr, PQconninfoFree);
  if (!parsed) {
    throw Error(ErrorKind::invalid,
                "expected postgresql://USER@HOST[:PORT]/NAME, with only options that libpq knows");
  }
  std::map<std::string, std::string> options;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) {
      options[option->keyword] = option->val;
    }
  }
  return options;
}

// An empty item stands for the default, and so keeps its place.
std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items;
  for (const auto item : std::views::split(list, ',')) {
    items.emplace_back(item.begin(), item.end());
  }
  return items;
}

std::uint16_t port_for(const std::vector<std::string>& ports, std::size_t index) {
  const std::string port = ports.empty() ? "" : ports[index < ports.size() ? index : 0];
  const auto number = port.empty() ? usual_postgresql_port : parse_number<std::uint16_t>(port);
  if (number.value_or(0) == 0) {
    throw Error(ErrorKind::invalid, "a port must be from 1 to 65535");
  }
  return *number;
}

}  // namespace

PostgresqlAddress PostgresqlAddress::parse(const std::string& url) {
  std::map<std::string, std::string> options = options_in(url);
  if (options.contains("password") || options.contains("sslpassword")) {
    throw Error(ErrorKind::invalid, "leave out the password, and name a `password_file`");
  }
  // The servers must be known, to be kept from sandboxes.
  if (options.contains("service") || options["dbname"].empty()) {
    throw Error(ErrorKind::invalid, "the URL must name its database, and cannot name a `service`");
  }
  const std::string& place = options[options["host"].empty() ? "hostaddr" : "host"];
  PostgresqlAddress address{
      .text = printable(options["dbname"] + (place.empty() ? "" : " at " + place))};
  for (const char* key : {"sslkey", "passfile"}) {
    if (!options[key].empty()) {
      address.secret_files.push_back(options[key]);
    }
  }
  const std::vector<std::string> ports = items_of(options["port"]);
  for (const char* key : {"host", "hostaddr"}) {
    const std::vector<std::string> hosts = items_of(options[key]);
    for (std::size_t index = 0; index < hosts.size(); ++index) {
      const std::string& host = hosts[index];
      if (!host.empty() && !host.starts_with('/') && !host.starts_with('@')) {
        address.servers.push_back({host, port_for(ports, index)});
      }
    }
  }
  return address;
}

}  // namespace provost
