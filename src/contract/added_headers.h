// Headers that the gateway sets on a sandbox's HTTPS requests. The sandbox never has their values.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace provost {

// A piece of a header's value. It has exactly one of its members.
struct HeaderPart {
  std::string text;    // recorded as it is
  std::string sealed;  // text that the daemon has sealed for this tenant, host and header
  std::string secret;  // the name of a secret, for its value

  bool operator==(const HeaderPart&) const = default;
  static void describe(auto& self, auto& field) {
    field("text", self.text);
    field("sealed", self.sealed);
    field("secret", self.secret);
  }
};

using HeaderValue = std::vector<HeaderPart>;

struct AddedHeaders {
  std::string host;  // as a network rule without methods or a path; no port means any port
  std::map<std::string, HeaderValue> set;  // by name; each replaces those that a request has

  // Each once.
  std::vector<std::string> secret_names() const;
  // What `sealed` is bound to, so that it cannot be sent anywhere else.
  std::string sealing_context(const std::string& tenant, const std::string& name) const;

  bool operator==(const AddedHeaders&) const = default;
  void validate() const;
  static void describe(auto& self, auto& field) {
    field("host", self.host, required);
    field("set", self.set);
  }
};

// Where a secret that was stored without hosts may go.
struct SecretRoute {
  std::string secret;
  std::vector<std::string> hosts;    // as those of a secret
  std::vector<std::string> headers;  // none: the usual ones for credentials

  // True only if this allows all that `other` does.
  bool covers(const SecretRoute& other) const;

  bool operator==(const SecretRoute&) const = default;
  void validate() const;
  static void describe(auto& self, auto& field) {
    field("secret", self.secret, required);
    field("hosts", self.hosts, required);
    field("headers", self.headers);
  }
};

// In lower case and with dashes for underscores, which some servers take for the same.
std::string plain_header_name(std::string_view name);

// Both take a plain name. Servers let such a header stand for the request's method or path.
bool overrides_method(std::string_view name);
bool overrides_target(std::string_view name);

// Throws `invalid` unless a header can carry it. The text is never quoted.
void validate_header_text(std::string_view text, const std::string& name);

}  // namespace provost
