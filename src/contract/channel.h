// What the channels without a sandbox are asked, and what they answer. In a capability these
// requests hold placeholders; a channel gets them filled in.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost {

// A stored secret, and the header that carries it. `{secret}` there stands for the value.
struct HeaderSecret {
  std::string name;    // empty: none
  std::string header;  // empty: "Authorization: Bearer {secret}"

  static void describe(auto& self, auto& field) {
    field("secret", self.name);
    field("secret_header", self.header);
  }
};

struct HttpCall {
  std::string method;  // empty: GET
  std::string url;
  std::map<std::string, std::string> headers;
  // At most one of these three.
  JsonText json;
  std::map<std::string, std::string> form;
  std::optional<std::string> body;
  HeaderSecret secret;

  static void describe(auto& self, auto& field) {
    field("method", self.method);
    field("url", self.url, required);
    field("headers", self.headers);
    field("json", self.json);
    field("form", self.form);
    field("body", self.body);
    HeaderSecret::describe(self.secret, field);
  }
};

inline constexpr std::uint64_t default_max_rows = 1000;

struct SqlCall {
  // "postgresql://USER@HOST[:PORT]/NAME[?sslmode=MODE]", or "sqlite:" and an absolute path.
  std::string database;
  std::string statement;             // exactly one; $1, $2 and so on stand for the parameters
  std::vector<JsonText> parameters;  // an array or an object is bound as its JSON text
  std::optional<bool> read_only;     // default true
  std::optional<std::uint64_t> max_rows;
  std::string secret;                 // holds the password
  std::string certificate_authority;  // a secret that signs a short-lived client certificate

  static void describe(auto& self, auto& field) {
    field("database", self.database, required);
    field("statement", self.statement);
    field("parameters", self.parameters);
    field("read_only", self.read_only);
    field("max_rows", self.max_rows);
    field("secret", self.secret);
    field("certificate_authority", self.certificate_authority);
  }
};

struct SshCall {
  std::string host;  // HOST[:PORT]
  std::string user;
  std::vector<std::string> host_keys;  // "TYPE BASE64"; the server must have one of them
  std::vector<std::string> command;    // each word reaches the remote program as it is
  // Secrets, of which one is given: one that signs a short-lived certificate, or a private key.
  std::string certificate_authority;
  std::string key;

  static void describe(auto& self, auto& field) {
    field("host", self.host, required);
    field("user", self.user, required);
    field("host_keys", self.host_keys, required);
    field("command", self.command, required);
    field("certificate_authority", self.certificate_authority);
    field("key", self.key);
  }
};

// A tool of an MCP server, over Streamable HTTP.
struct McpCall {
  std::string url;
  std::string tool;
  JsonText arguments;
  std::map<std::string, std::string> headers;
  HeaderSecret secret;

  static void describe(auto& self, auto& field) {
    field("url", self.url, required);
    field("tool", self.tool, required);
    field("arguments", self.arguments);
    field("headers", self.headers);
    HeaderSecret::describe(self.secret, field);
  }
};

// What is known about a request's effect. When in doubt it is `unknown`.
enum class Delivery : std::uint8_t {
  not_sent,   // nothing that could have an effect reached the target
  succeeded,  // the target says that it did it
  refused,    // the target says that it did nothing, as after a rollback
  failed,     // it ran and reported a failure, so it may have had a part of its effect
  unknown,    // it may have arrived, and no answer says what became of it
};
constexpr auto names_of(Delivery) {
  return names("not_sent", "succeeded", "refused", "failed", "unknown");
}

struct ChannelReply {
  Delivery delivery = Delivery::not_sent;
  std::string problem;           // why it did not succeed, in one line
  std::optional<int> status;     // of HTTP
  std::optional<int> exit_code;  // of a command
  std::string output;            // a body, a command's standard output, or rows as JSON
  std::string errors;            // a command's standard error
  bool is_cut = false;           // there was more output, or there were more rows
};

}  // namespace provost
