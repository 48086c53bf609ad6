// A restore brings back files. Whether work may go on with them is asked anew.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

// A declared target, as it answered.
struct TargetState {
  std::string url;
  std::vector<std::string> addresses;
  int status = 0;  // 0: it did not answer
  std::string problem;
  std::string location;
  std::string identity;
  std::string api_version;
  std::string content;  // its ETag, or else the hash of its body

  static void describe(auto& self, auto& field) {
    field("url", self.url);
    field("addresses", self.addresses);
    field("status", self.status);
    field("problem", self.problem);
    field("location", self.location);
    field("identity", self.identity);
    field("api_version", self.api_version);
    field("content", self.content);
  }
};

// What an environment relied on when it was paused, stopped or copied.
struct Circumstances {
  std::string subject;
  std::map<std::string, std::string> secret_ids;
  std::string network_policy_version;
  std::string template_digest;
  std::vector<TargetState> targets;

  static void describe(auto& self, auto& field) {
    field("subject", self.subject);
    field("secret_ids", self.secret_ids);
    field("network_policy_version", self.network_policy_version);
    field("template_digest", self.template_digest);
    field("targets", self.targets);
  }
};

enum class Drift : std::uint8_t {
  identity,
  credential,
  network_policy,
  template_version,
  login,
  address,
  api_version,
  target_replaced,
  target_modified,
  target_vanished,
  files,
};
constexpr auto names_of(Drift) {
  return names("identity", "credential", "network_policy", "template_version", "login", "address",
               "api_version", "target_replaced", "target_modified", "target_vanished", "files");
}

struct RestoreFinding {
  Drift changed = Drift::identity;
  std::string name;  // of the secret, the template or the target
  std::string detail;

  static void describe(auto& self, auto& field) {
    field("changed", self.changed);
    field("name", self.name);
    field("detail", self.detail);
  }
};

}  // namespace provost
