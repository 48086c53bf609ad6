// What an operation's commands tried on the network.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/package.h"

namespace provost {

// Connections, or HTTP requests if it has a method, that were alike in all but time and size.
struct NetworkEvent {
  std::string host;  // the name that was asked for, or else the address
  std::uint16_t port = 0;
  std::optional<std::string> method;
  std::optional<std::string> path;  // without the query
  bool allowed = false;
  std::string rule;  // as it was written, or a built-in one such as "default-deny"
  std::string policy_version;
  std::string reason;                  // why it was denied, or failed though allowed
  std::string hint;                    // what would allow it
  std::optional<std::string> address;  // the one that was dialled
  bool intercepted = false;            // the gateway ended its TLS
  // A plain GET or HEAD, or a connection whose requests are all events of their own.
  bool only_reads = false;
  std::vector<std::string> secrets;    // whose values went with it
  std::optional<std::uint64_t> check;  // the number of the check that made it; absent: the action
  std::optional<FetchedPackage> package;  // that the request got

  std::uint64_t count = 1;
  std::uint64_t bytes_sent = 0;  // of connections only
  std::uint64_t bytes_received = 0;
  Time first_at;

  static void describe(auto& self, auto& field) {
    field("host", self.host);
    field("port", self.port);
    field("method", self.method);
    field("path", self.path);
    field("allowed", self.allowed);
    field("rule", self.rule);
    field("policy_version", self.policy_version);
    field("reason", self.reason);
    field("hint", self.hint);
    field("address", self.address);
    field("intercepted", self.intercepted);
    field("only_reads", self.only_reads);
    field("secrets", self.secrets);
    field("check", self.check);
    // The hash in an earlier version's receipt is over events without this key.
    field_unless_null(field, "package", self.package);
    field("count", self.count);
    field("bytes_sent", self.bytes_sent);
    field("bytes_received", self.bytes_received);
    field("first_at", self.first_at);
  }
};

// Each once, by ecosystem, name and version.
std::vector<FetchedPackage> packages_in(const std::vector<NetworkEvent>& events);

}  // namespace provost
