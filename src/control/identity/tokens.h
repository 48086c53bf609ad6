// The API tokens. Only their hashes are stored.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contract/token.h"
#include "store/database.h"

namespace provost {

class Tokens {
 public:
  explicit Tokens(Database& database) : database_(database) {}

  // Throws `invalid` for a bad name or lifetime, and for the role `owner`.
  static IssuedToken create(Transaction& transaction, const TokenRequest& request, Time at);

  // Keeps the time of an earlier revocation. False if this changed nothing.
  static bool revoke(Transaction& transaction, const std::string& token_id, Time at);

  // Nothing for a token that is unknown, expired or revoked.
  std::optional<Identity> authenticate(std::string_view token, Time at) const;

  std::optional<TokenRecord> find(const std::string& token_id) const;
  // Oldest first; of every tenant if none is named.
  std::vector<TokenRecord> list(const std::optional<std::string>& tenant) const;

 private:
  Database& database_;
};

}  // namespace provost
