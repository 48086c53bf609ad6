// What a caller's own http, sql and metric checks may not read, whatever is granted.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "control/policy/edition.h"
#include "control/policy/prohibitions.h"

namespace provost {

// Knows a guarded server by its name, and by the addresses that the URL and `network.hosts` give.
std::optional<Prohibition> prohibit_checks(const Identity& caller, const std::vector<Check>& checks,
                                           const ProtectedPaths& paths,
                                           const PolicyEdition& edition);

struct ServerRequest {
  http::HostPort server;
  std::optional<std::string> target;  // of a GET; absent for a database
  bool has_headers = false;
};

using HostLocator = std::function<std::vector<IpAddress>(const Host&)>;

// Policy looks no name up. So this is asked about each address before a check connects to it, and
// finds the guarded servers that are there under another name.
std::optional<Prohibition> prohibit_check_at(const Identity& caller, const ServerRequest& request,
                                             const IpAddress& address, const PolicyEdition& edition,
                                             const HostLocator& locate);

}  // namespace provost
