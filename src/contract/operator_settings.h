// What config.yaml says about environments, images and how long things are kept.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace provost {

struct RegistrySettings {
  std::string username;
  std::string password_secret;  // the name of a stored secret
  bool plain_http = false;
  std::string mirror;  // HOST[:PORT] that is asked in its place
};

// Absent: for ever.
struct Retention {
  std::optional<Duration> operations = std::chrono::days(30);
  std::optional<Duration> snapshots = std::chrono::days(30);
  std::optional<Duration> unused_images = std::chrono::days(30);
  Duration interval = std::chrono::hours(1);  // between collections
};

// The values of each flag, by its name. A switch has none.
using Preset = std::map<std::string, std::vector<std::string>>;

// The device files that one holder gets.
using DeviceSlot = std::vector<std::string>;

struct OperatorSettings {
  Duration idle_ttl = std::chrono::hours(1);
  Duration hard_ttl = std::chrono::days(7);
  std::map<std::string, Preset> presets;
  std::map<std::string, std::vector<DeviceSlot>> devices;  // by kind
  std::map<std::string, RegistrySettings> registries;      // by HOST[:PORT]
  std::string default_registry;  // for an image whose name has no host; empty: none
  Retention retention;
};

}  // namespace provost
