// API tokens. Only a hash of a token is stored, so its text is shown once.
#pragma once

#include <optional>
#include <string>

#include "base/time.h"
#include "contract/identity.h"

namespace provost {

struct TokenRequest {
  std::string tenant;
  std::string user;
  Role role = Role::agent;
  std::optional<Duration> ttl;

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant, required);
    field("user", self.user, required);
    field("role", self.role, required);
    field("ttl_ms", self.ttl);
  }
};

struct TokenRecord {
  std::string token_id;
  Identity holder;
  Time created_at;
  std::optional<Time> expires_at;
  std::optional<Time> revoked_at;

  static void describe(auto& self, auto& field) {
    field("token_id", self.token_id);
    Identity::describe(self.holder, field);
    field("created_at", self.created_at);
    field("expires_at", self.expires_at);
    field("revoked_at", self.revoked_at);
  }
};

struct IssuedToken {
  std::string token;  // "e2b_" and 40 hex digits
  TokenRecord record;

  static void describe(auto& self, auto& field) {
    field("token", self.token);
    TokenRecord::describe(self.record, field);
  }
};

}  // namespace provost
