// A business action that config.yaml declares: what it takes, by which routes it can be done, how
// to find out whether it happened, and how to undo it. Its texts hold placeholders.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "contract/browser_action.h"
#include "contract/channel.h"
#include "contract/decision.h"
#include "contract/desktop_action.h"
#include "contract/identity.h"

namespace provost {

// In the router's default order.
enum class ChannelKind : std::uint8_t {
  http,
  sql,
  mcp,
  ssh,
  shell,
  browser,
  visual,
  desktop,
  human
};
constexpr auto names_of(ChannelKind) {
  return names("http", "sql", "mcp", "ssh", "shell", "browser", "visual", "desktop", "human");
}

// A command in a fresh sandbox with an empty workspace.
struct ShellCall {
  std::vector<std::string> command;
  std::string template_name;
  Grants grants;

  static void describe(auto& self, auto& field) {
    field("command", self.command, required);
    field("template", self.template_name);
    Grants::describe(self.grants, field);
  }
};

// Steps in a fresh browser, for the channels `browser` and `visual`.
struct BrowserCall {
  std::vector<BrowserAction> steps;
  std::string profile;  // the caller's of that name
  std::string template_name;
  Grants grants;

  static void describe(auto& self, auto& field) {
    field("steps", self.steps, required);
    field("profile", self.profile);
    field("template", self.template_name);
    Grants::describe(self.grants, field);
  }
};

// Steps on a fresh desktop, on which the command runs.
struct DesktopCall {
  std::vector<std::string> command;
  std::vector<DesktopAction> steps;
  std::string template_name;
  Grants grants;

  static void describe(auto& self, auto& field) {
    field("command", self.command, required);
    field("steps", self.steps, required);
    field("template", self.template_name);
    Grants::describe(self.grants, field);
  }
};

struct HumanCall {
  std::string instructions;

  static void describe(auto& self, auto& field) {
    field("instructions", self.instructions, required);
  }
};

// Nothing stands for the request of a channel that this version lacks.
using ChannelRequest = std::variant<std::monostate, HttpCall, SqlCall, SshCall, McpCall, ShellCall,
                                    HumanCall, BrowserCall, DesktopCall>;

// Who may use a route. Every list that is given must have the caller.
struct RouteAccess {
  std::vector<std::string> tenant;
  std::vector<std::string> user;
  std::vector<std::string> group;
  std::vector<Role> role;

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant);
    field("user", self.user);
    field("group", self.group);
    field("role", self.role);
  }
};

// From 0 to 1, but for `cost`. What is absent is the channel's usual.
struct RouteTraits {
  std::optional<double> determinism;
  std::optional<double> auditability;
  std::optional<double> security;
  std::optional<double> cost;  // in any unit that the routes share

  static void describe(auto& self, auto& field) {
    field("determinism", self.determinism);
    field("auditability", self.auditability);
    field("security", self.security);
    field("cost", self.cost);
  }
};

struct CapabilityRoute {
  std::string name;
  ChannelKind channel = ChannelKind::http;
  ChannelRequest request;
  std::string statement_argument;          // for read-only SQL that the caller writes
  std::optional<std::string> resource_id;  // a pointer into the reply
  RouteAccess access;
  RouteTraits traits;
  std::optional<Duration> latency;  // expected, until some has been seen
  bool only_held = false;           // it describes what a page sends, and no call takes it
};

struct Idempotency {
  std::string header;
  Duration ttl;
};

struct StatusQuery {
  ChannelRequest request;
  JsonConditions applied;
  JsonConditions absent;
  std::optional<Duration> settle;  // no request lands later than this after it was sent
  std::optional<std::string> resource_id;
  bool names_call = false;  // it goes by the call's own id, so what it finds is nobody else's
};

// Work that the target goes on with after its reply.
struct RemoteJob {
  ChannelRequest request;
  JsonConditions done;
  JsonConditions failed;
  ChannelRequest cancel;
  JsonConditions stopped;
  Duration timeout;
};

struct Compensation {
  std::string capability;
  JsonText arguments;  // absent: those of the call that the other capability takes too
};

enum class Sensitivity : std::uint8_t { open, internal, confidential, restricted };
constexpr auto names_of(Sensitivity) {
  return names("public", "internal", "confidential", "restricted");
}

enum class Tier : std::uint8_t { development, staging, production };
constexpr auto names_of(Tier) {
  return names("development", "staging", "production");
}

struct Capability {
  std::string name;
  std::string digest;  // of its definition
  std::string description;

  Risk risk = Risk::medium;  // the least that a call has
  Sensitivity sensitivity = Sensitivity::internal;
  Tier environment = Tier::development;
  bool reversible = true;
  bool read_only = false;

  JsonText input;  // a JSON Schema
  std::string target;
  std::string business_key;
  Duration timeout;  // of each request
  std::vector<CapabilityRoute> routes;

  std::optional<Idempotency> idempotency;
  std::optional<StatusQuery> status;
  ChannelRequest state;  // read before and after
  bool is_state_from_status = false;
  std::optional<RemoteJob> job;
  std::vector<Check> checks;
  std::optional<Compensation> compensation;
  std::string unrecoverable;
};

// A text from a URL or a command line, as the type that the schema has for that argument. What
// cannot be read so stays text, for the schema to refuse.
JsonText typed_argument(const JsonText& schema, const std::string& name, const std::string& text);

// What a caller is shown. The requests are the operator's business.
struct CapabilityOutline {
  std::string name;
  std::string description;
  Risk risk = Risk::low;  // for this caller
  bool read_only = false;
  JsonText input;
  std::string target;
  std::vector<std::string> channels;
  std::optional<std::string> compensation;
  std::string unrecoverable;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("description", self.description);
    field("risk", self.risk);
    field("read_only", self.read_only);
    field("input", self.input);
    field("target", self.target);
    field("channels", self.channels);
    field("compensation", self.compensation);
    field("unrecoverable", self.unrecoverable);
  }
};

}  // namespace provost
