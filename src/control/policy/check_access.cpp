#include "control/policy/check_access.h"

#include <algorithm>

#include "base/files.h"
#include "control/capabilities/request_match.h"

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

// A capability that is asked about must not be had as a check, which nobody is asked about.
std::optional<std::string> object_to_reading(const Identity& caller, const HttpCheck& check,
                                             const PolicyEdition& edition) {
  const http::WebUrl url = http::parse_web_url(check.url);
  const Host host = Host::parse(url.address.host).value_or(Host());
  const Capabilities& capabilities = edition.rules.capabilities.of(caller.tenant);
  for (const GuardedHost& guarded : edition.guarded_hosts(caller.tenant)) {
    if (!guarded.is_strict ||
        (guarded.host.text != host.text && guarded.port != url.address.port)) {
      continue;
    }
    if (!check.headers.empty() || url.target.find("_method") != std::string::npos) {
      return "a check of a guarded host is a plain GET, without `headers`";
    }
    if (match_request({{"", capabilities.at(guarded.capability)}},
                      {{{guarded.host.text, guarded.port}}, {"GET"}, url.target})) {
      return "its request is that of the capability " + guarded.capability + "; call that";
    }
  }
  return std::nullopt;
}

std::optional<std::string> object_to_query(const Identity& caller, const http::HostPort& server,
                                           const PolicyEdition& edition) {
  const Capabilities& capabilities = edition.rules.capabilities.of(caller.tenant);
  for (const GuardedHost& guarded : edition.guarded_hosts(caller.tenant)) {
    if (guarded.is_strict && guarded.port == server.port && caller.role != Role::owner &&
        capabilities.at(guarded.capability)->read_only) {
      return "reading that database is guarded by the capability " + guarded.capability;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Prohibition> prohibit_checks(const Identity& caller, const std::vector<Check>& checks,
                                           const ProtectedPaths& paths,
                                           const PolicyEdition& edition) {
  constexpr std::string_view file_prefix = "sqlite:";
  for (const Check& check : checks) {
    std::optional<std::string> objection;
    const auto* sql = std::get_if<SqlCheck>(&check);
    if (const auto* web = std::get_if<HttpCheck>(&check)) {
      objection = object_to_reading(caller, *web, edition);
    } else if (const auto* metric = std::get_if<MetricCheck>(&check)) {
      objection = object_to_reading(caller, {metric->endpoint()}, edition);
    } else if (sql != nullptr && sql->database.starts_with(file_prefix)) {
      objection = object_to_file(caller, sql->database.substr(file_prefix.size()), paths);
    } else if (const auto server =
                   sql == nullptr ? std::nullopt : server_of_database(sql->database)) {
      objection = object_to_query(caller, *server, edition);
    }
    if (objection) {
      return Prohibition{std::string(check_rule), std::move(*objection)};
    }
  }
  return std::nullopt;
}

}  // namespace provost
