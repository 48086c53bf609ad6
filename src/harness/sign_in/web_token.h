// JSON Web Tokens and Keys that an identity provider has made: RS256, ES256 and EdDSA.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/types.h>

#include "base/json.h"

namespace provost {

[[noreturn]] void refuse_id_token(const std::string& why);

// Empty unless the member is a string.
std::string text_member(const json::object& object, std::string_view name);

// Nothing in it is to be believed until a key verifies it.
struct WebToken {
  std::string algorithm;
  std::string key_id;
  json::object claims;
  std::string signed_part;
  std::string signature;

  static bool resembles(std::string_view text);
  // Throws `unauthenticated`, also for any other algorithm.
  static WebToken parse(std::string_view text);
};

class WebKey {
 public:
  // Nothing for a key of another kind or use, and for RSA below 2,048 bits.
  static std::optional<WebKey> read(const json::object& jwk);

  // Whether it is for the token's algorithm, and has the id that the token names, if any.
  bool fits(const WebToken& token) const;
  bool verifies(const WebToken& token) const;

 private:
  std::string id_;
  std::string algorithm_;
  std::shared_ptr<EVP_PKEY> key_;
};

}  // namespace provost
