// E2B's secrets, which are the tenant's own in the secret store. One that is made here has no
// hosts, so policy says where it may go. Safe to call from many threads.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/identity.h"

namespace provost::e2b {

struct Parts;
class Sandboxes;

inline constexpr std::string_view secret_reference = "${e2b.secrets.";

using SecretMetadata = std::map<std::string, std::string>;

// All that the store does not know. It is made up for a secret that was set in another way.
struct SecretInfo {
  static constexpr std::string_view kind = "secret";

  std::string secret_id;  // it stays through updates
  std::string name;
  std::string stored_name;
  std::string stored_id;  // of the value that `version` counts up to
  std::uint64_t version = 1;
  SecretMetadata metadata;
  Time created_at;
  Time updated_at;
  std::string random_mark;  // empty unless its placeholder is randomized

  std::string placeholder() const;

  static void describe(auto& self, auto& field) {
    field("secret_id", self.secret_id);
    field("name", self.name);
    field("stored_name", self.stored_name);
    field("stored_id", self.stored_id);
    field("version", self.version);
    field("metadata", self.metadata);
    field("created_at", self.created_at);
    field("updated_at", self.updated_at);
    field("random_mark", self.random_mark);
  }
};

// A tenant's secrets at one moment, but for those that are damaged.
class SecretIndex {
 public:
  SecretIndex(Parts& parts, const std::string& tenant);

  const std::vector<SecretInfo>& all() const { return all_; }
  // By id or name. Throws `not_found`.
  const SecretInfo& find(const std::string& reference) const;
  // Throws `invalid`.
  const SecretInfo& resolve(const std::string& placeholder) const;

 private:
  const SecretInfo* named(const std::string& name) const;

  std::vector<SecretInfo> all_;
};

struct SecretChange {
  std::string name;  // of a new one
  std::string value;
  std::optional<SecretMetadata> metadata;  // absent: as it is
  std::optional<bool> is_randomized;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("value", self.value, required);
    field("metadata", self.metadata);
    field("randomizedPlaceholder", self.is_randomized);
  }
};

// These are for admins. Sandboxes that have the secret get its new value, or lose it, at once.
SecretInfo create_secret(Parts& parts, const Identity& caller, const SecretChange& change);
SecretInfo update_secret(Parts& parts, const Sandboxes& sandboxes, const Identity& caller,
                         const std::string& reference, const SecretChange& change);
void destroy_secret(Parts& parts, const Sandboxes& sandboxes, const Identity& caller,
                    const std::string& reference);

}  // namespace provost::e2b
