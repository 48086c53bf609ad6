// A receipt is a statement in a DSSE envelope, signed with Ed25519. Anyone who has the public key
// can check it, offline, with this code or with any DSSE library.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/document.h"
#include "base/signing.h"
#include "verifier/receipt_format/statement.h"

namespace provost {

inline constexpr std::string_view receipt_payload_type = "application/vnd.in-toto+json";

// The bytes that DSSE signs.
std::string pre_authentication_encoding(std::string_view payload_type, std::string_view payload);

// The envelope as one line of JSON.
std::string seal_receipt(const ReceiptStatement& statement, const SigningKey& key);

// The same for any in-toto statement.
std::string seal_envelope(std::string_view payload, const SigningKey& key);

struct OpenedEnvelope {
  Document statement;
  std::string key_id;
};
// Throws `invalid` unless it is intact under one of the keys, and its statement is of that type.
OpenedEnvelope open_envelope(std::string_view text, const std::vector<PublicKey>& keys,
                             std::string_view predicate_type);

struct ReceiptReading {
  std::optional<ReceiptStatement> statement;  // only if the receipt is intact under one of the keys
  std::string key_id;                         // of that key
  std::string problem;                        // otherwise why not, as one printable line
};

// Nothing of the payload is parsed before its signature has been checked.
ReceiptReading verify_receipt(std::string_view envelope, const std::vector<PublicKey>& keys);

}  // namespace provost
