// API tokens. Only a hash of a token is stored, so its text is shown once.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/identity.h"

namespace provost {

struct TokenRequest {
  std::string tenant;
  std::string user;
  Role role = Role::agent;
  std::optional<Duration> ttl;
  std::string agent;
  std::string workload;
  std::vector<std::string> groups;

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant, required);
    field("user", self.user, required);
    field("role", self.role, required);
    field("ttl_ms", self.ttl);
    field("agent", self.agent);
    field("workload", self.workload);
    field("groups", self.groups);
  }
};

// For a token that acts for the caller. What is absent is as the caller has it.
struct DelegationRequest {
  std::string agent;
  DelegatedScope scope;
  std::optional<Duration> ttl;

  static void describe(auto& self, auto& field) {
    field("agent", self.agent, required);
    field("scope", self.scope);
    field("ttl_ms", self.ttl);
  }
};

struct TokenRecord {
  std::string token_id;
  Identity holder;
  Time created_at;
  std::optional<Time> expires_at;
  std::optional<Time> revoked_at;

  bool is_good(Time at) const { return !revoked_at && at < expires_at.value_or(Time::max()); }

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

// What a caller is told about itself.
struct CallerReport {
  std::string subject;
  Identity identity;
  std::optional<Time> expires_at;

  static void describe(auto& self, auto& field) {
    field("subject", self.subject);
    Identity::describe(self.identity, field);
    field("expires_at", self.expires_at);
  }
};

// A sign-in that waits for the person to confirm it at the identity provider.
struct PendingLogin {
  std::string login_id;  // whoever knows it collects the token
  std::string user_code;
  std::string verification_uri;
  std::string verification_uri_complete;  // with the code in it; may be empty
  Duration interval{};                    // between questions
  Time expires_at;

  static void describe(auto& self, auto& field) {
    field("login_id", self.login_id);
    field("user_code", self.user_code);
    field("verification_uri", self.verification_uri);
    field("verification_uri_complete", self.verification_uri_complete);
    field("interval_ms", self.interval);
    field("expires_at", self.expires_at);
  }
};

}  // namespace provost
