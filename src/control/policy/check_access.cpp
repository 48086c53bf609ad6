#include "control/policy/check_access.h"

#include <algorithm>

#include "base/files.h"
#include "control/capabilities/request_match.h"
#include "control/policy/address_classes.h"

namespace provost {
namespace {

constexpr std::string_view check_rule = "builtin.check";

std::optional<std::string> object_to_file(const Identity& caller, const std::string& path,
                                          const ProtectedPaths& paths) {
  if (caller.role != Role::owner) {
    return "only the owner may use host paths, such as that of an SQLite database";
  }
  const std::string real = real_path(path).value_or(path);
  const bool is_own = std::ranges::any_of(
      paths.provost_paths, [&](const std::string& own) { return real.starts_with(own + "/"); });
  return is_own ? std::optional<std::string>("a check cannot read Provost's own files")
                : std::nullopt;
}

Host host_in(const ServerRequest& request) {
  return Host::parse(request.server.host).value_or(Host());
}

std::vector<IpAddress> stated_addresses(const Host& host, const PolicyEdition& edition) {
  if (host.address) {
    return {*host.address};
  }
  const std::optional<IpRange> entry = edition.find_host(host);
  return entry && entry->prefix == 128 ? std::vector{entry->first} : std::vector<IpAddress>();
}

bool is_among_addresses(const IpAddress& address, const std::vector<IpAddress>& others) {
  const IpAddress own = address.unwrapped();
  return std::ranges::any_of(others, [&](const IpAddress& other) {
    return own == other.unwrapped() || (is_loopback(own) && is_loopback(other.unwrapped()));
  });
}

// A capability that is asked about must not be had as a check, which nobody is asked about. A
// `neighbour` may be an unrelated site, and is kept only from the capability's own requests.
std::optional<std::string> object_to_reading(const Identity& caller, const ServerRequest& request,
                                             const GuardedHost& guarded, bool is_neighbour,
                                             const PolicyEdition& edition) {
  const auto& capability = edition.rules.capabilities.of(caller.tenant).at(guarded.capability);
  if (!request.target) {
    if (caller.role == Role::owner || !capability->read_only) {
      return std::nullopt;
    }
    return "reading that database is guarded by the capability " + guarded.capability;
  }
  std::vector<std::string> methods{"GET"};
  if (request.has_headers || request.target->find("_method") != std::string::npos) {
    if (!is_neighbour) {
      return "a check of a guarded host is a plain GET, without `headers`";
    }
    methods.insert(methods.end(), {"POST", "PUT", "PATCH", "DELETE"});
  }
  if (match_request({{"", capability}},
                    {{{guarded.host.text, guarded.port}}, methods, *request.target})) {
    return "its request is that of the capability " + guarded.capability + "; call that";
  }
  return std::nullopt;
}

std::optional<std::string> object_to_address(const Identity& caller, const ServerRequest& request,
                                             const IpAddress& address, const PolicyEdition& edition,
                                             const HostLocator& locate) {
  const Host host = host_in(request);
  const std::uint16_t port = request.server.port;
  // On the public web many unrelated sites share an address.
  const bool is_neighbour =
      !host.address && !is_private(address.unwrapped()) && (port == 80 || port == 443);
  for (const GuardedHost& guarded : edition.guarded_hosts(caller.tenant)) {
    if (!guarded.is_strict || guarded.port != port || guarded.host.text == host.text ||
        !is_among_addresses(address, locate(guarded.host))) {
      continue;
    }
    if (auto objection = object_to_reading(caller, request, guarded, is_neighbour, edition)) {
      return objection;
    }
  }
  return std::nullopt;
}

std::optional<std::string> object_to_server(const Identity& caller, const ServerRequest& request,
                                            const PolicyEdition& edition) {
  const Host host = host_in(request);
  for (const GuardedHost& guarded : edition.guarded_hosts(caller.tenant)) {
    if (!guarded.is_strict || guarded.host.text != host.text ||
        !guarded.has_port(request.server.port)) {
      continue;
    }
    if (auto objection = object_to_reading(caller, request, guarded, false, edition)) {
      return objection;
    }
  }
  const HostLocator locate = [&](const Host& one) { return stated_addresses(one, edition); };
  const std::vector<IpAddress> addresses = locate(host);
  return addresses.empty() ? std::nullopt
                           : object_to_address(caller, request, addresses.front(), edition, locate);
}

ServerRequest request_for_url(const std::string& text, bool has_headers) {
  const http::WebUrl url = http::parse_web_url(text);
  return {url.address, url.target, has_headers};
}

std::optional<std::string> object_to_query(const Identity& caller, const SqlCheck& check,
                                           const ProtectedPaths& paths,
                                           const PolicyEdition& edition) {
  constexpr std::string_view file_prefix = "sqlite:";
  if (check.database.starts_with(file_prefix)) {
    return object_to_file(caller, check.database.substr(file_prefix.size()), paths);
  }
  if (!check.certificate_authority.empty() && caller.role != Role::owner) {
    return "`certificate_authority` logs in as any user of the database, so only the owner, a "
           "rule or a capability may declare a check with it; use `secret`";
  }
  const std::optional<http::HostPort> server = server_of_database(check.database);
  return server ? object_to_server(caller, {*server}, edition) : std::nullopt;
}

}  // namespace

std::optional<Prohibition> prohibit_checks(const Identity& caller, const std::vector<Check>& checks,
                                           const ProtectedPaths& paths,
                                           const PolicyEdition& edition) {
  for (const Check& check : checks) {
    std::optional<std::string> objection;
    if (const auto* web = std::get_if<HttpCheck>(&check)) {
      objection =
          object_to_server(caller, request_for_url(web->url, !web->headers.empty()), edition);
    } else if (const auto* metric = std::get_if<MetricCheck>(&check)) {
      objection = object_to_server(caller, request_for_url(metric->endpoint(), false), edition);
    } else if (const auto* sql = std::get_if<SqlCheck>(&check)) {
      objection = object_to_query(caller, *sql, paths, edition);
    }
    if (objection) {
      return Prohibition{std::string(check_rule), std::move(*objection)};
    }
  }
  return std::nullopt;
}

std::optional<Prohibition> prohibit_check_at(const Identity& caller, const ServerRequest& request,
                                             const IpAddress& address, const PolicyEdition& edition,
                                             const HostLocator& locate) {
  if (auto objection = object_to_address(caller, request, address, edition, locate)) {
    return Prohibition{std::string(check_rule), std::move(*objection)};
  }
  return std::nullopt;
}

}  // namespace provost
