// The network that a client of E2B asks for, and the grants that it gets for that.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/environment_requests.h"

namespace provost::e2b {

struct Parts;

struct Transform {
  std::map<std::string, std::string> headers;

  static void describe(auto& self, auto& field) { field("headers", self.headers); }
};

struct TransformRule {
  std::optional<Transform> transform;

  static void describe(auto& self, auto& field) { field("transform", self.transform); }
};

using TransformRules = std::map<std::string, std::vector<TransformRule>>;  // by host
using Audiences = std::map<std::string, std::string>;  // of workload tokens, by their names

struct EgressWish {
  std::optional<bool> allow_internet_access;
  std::optional<std::vector<std::string>> allow_out;
  std::optional<std::vector<std::string>> deny_out;
  std::optional<std::vector<std::string>> dns_servers;
  std::optional<JsonText> egress_proxy;
  std::optional<TransformRules> rules;

  static void describe(auto& self, auto& field) {
    field("allow_internet_access", self.allow_internet_access);
    field("allowOut", self.allow_out);
    field("denyOut", self.deny_out);
    field("dnsServers", self.dns_servers);
    field("egressProxy", self.egress_proxy);
    field("rules", self.rules);
  }
};

// A wish as it is stored.
struct KeptWish {
  EgressWish wish;           // without its rules
  std::string sealed_rules;  // their values are often credentials
  std::string stated_by;     // a subject
  Audiences audiences;

  static void describe(auto& self, auto& field) {
    EgressWish::describe(self.wish, field);
    field("sealed_rules", self.sealed_rules);
    field("stated_by", self.stated_by);
    field("audiences", self.audiences);
  }
};

// Gives the request its grants, with the level always stated. It must have all else already.
KeptWish grant_egress(Parts& parts, const Identity& caller, const EgressWish& wish,
                      const Audiences& audiences, EnvironmentRequest& request);

// Replaces the environment's network and headers. The secrets of its variables stay.
KeptWish replace_egress(Parts& parts, const Identity& caller, const EgressWish& wish,
                        const Audiences& audiences, const EnvironmentRecord& environment);

// Only the subject that stated the headers sees their values. For a wish that says nothing about
// hosts, it has those that policy has granted.
EgressWish show_egress(Parts& parts, const Identity& caller, const KeptWish& kept,
                       const EnvironmentRecord& environment);

}  // namespace provost::e2b
