// The section `replica` of config.yaml.
#pragma once

#include <optional>
#include <string>

#include "base/document.h"
#include "base/http/url.h"
#include "base/time.h"
#include "store/settings.h"

namespace provost {

struct ReplicaSettings {
  http::HostPort listen;
  http::HostPort address;  // its port is 0 where it is that of the listener
  std::string key_file;
  Duration lease = std::chrono::seconds(10);
};

// Also reads PROVOST_REPLICA_ADDRESS.
std::optional<ReplicaSettings> read_replica_settings(const Node& root, const std::string& folder,
                                                     const StoreSettings& store);

}  // namespace provost
