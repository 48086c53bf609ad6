#include "daemon/replica_settings.h"

#include "base/home.h"
#include "base/ip_address.h"
#include "base/units.h"
#include "contract/network_rule.h"
#include "contract/validation.h"
#include "daemon/config_values.h"

namespace provost {
namespace {

bool is_any_address(const std::string& host) {
  return host == "0.0.0.0" || host == "::";
}

http::HostPort parse_replica_address(const std::string& text) {
  const bool has_port = !IpAddress::parse(text) && text.find(':') != std::string::npos;
  http::HostPort address = has_port ? http::parse_host_port(text) : http::HostPort{text};
  if (is_any_address(address.host) ||
      (!IpAddress::parse(address.host) && !Host::parse(address.host))) {
    refuse_input("expected HOST or HOST:PORT, at which the other replicas reach this one");
  }
  return address;
}

Duration parse_lease(const std::string& text) {
  const Duration lease = parse_duration(text);
  if (lease < std::chrono::seconds(1) || lease > std::chrono::minutes(1)) {
    refuse_input("expected a time from 1s to 1m");
  }
  return lease;
}

}  // namespace

std::optional<ReplicaSettings> read_replica_settings(const Node& root, const std::string& folder,
                                                     const StoreSettings& store) {
  const std::optional<Node> section = root.find("replica");
  if (!section) {
    return std::nullopt;
  }
  section->allow_only(names("listen", "address", "key_file", "lease"));
  if (!store.postgresql || !store.s3) {
    section->refuse(
        "replicas share their records and blobs, so this needs both `store.postgresql` "
        "and `store.s3`");
  }
  ReplicaSettings settings{.listen = parse_at(section->at("listen"), http::parse_host_port),
                           .key_file = file_at(section->at("key_file"), folder)};
  if (const std::optional<Node> lease = section->find("lease")) {
    settings.lease = parse_at(*lease, parse_lease);
  }
  if (const std::optional<std::string> given = environment_variable("PROVOST_REPLICA_ADDRESS")) {
    try {
      settings.address = parse_replica_address(*given);
    } catch (const Error& error) {
      refuse_input(std::string("PROVOST_REPLICA_ADDRESS: ") + error.what());
    }
  } else if (const std::optional<Node> address = section->find("address")) {
    settings.address = parse_at(*address, parse_replica_address);
  } else if (is_any_address(settings.listen.host)) {
    section->refuse(
        "with this `listen`, `address` or PROVOST_REPLICA_ADDRESS must say where the "
        "other replicas reach this one");
  } else {
    settings.address.host = settings.listen.host;
  }
  return settings;
}

}  // namespace provost
