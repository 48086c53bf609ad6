// The audit log's format: for each tenant, a chain of records and a signed head. An export is JSON
// Lines, one line for each record and then one for the head.
//
// A record's hash covers the hash before it and a salted hash of its payload, not the payload
// itself, so that a payload can be erased without breaking the chain.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/signing.h"

namespace provost {

inline constexpr int audit_format_version = 1;

// What the first record has as its previous_hash.
inline constexpr std::string_view audit_origin =
    "sha256:0000000000000000000000000000000000000000000000000000000000000000";

// Says that the payloads up to some earlier record may be missing. Its own never is.
inline constexpr std::string_view audit_erasure_event = "audit.erased";
std::string erasure_payload(std::int64_t through);

struct AuditRecord {
  std::string tenant;
  std::int64_t sequence = 0;  // from 1
  std::string time;
  std::string event;
  std::string salt;
  std::string payload;  // a JSON object in RFC 8785 form
  std::string payload_hash;
  std::string previous_hash;
  std::string hash;

  bool is_erased() const { return salt.empty() && (payload.empty() || payload == "null"); }
  // 0 unless it is the record of an erasure.
  std::int64_t erased_through() const;

  // SHA-256 of the salt's text followed by the payload.
  std::string compute_payload_hash() const;
  // SHA-256 of the RFC 8785 form of the line without `type`, `salt`, `payload` and `hash`.
  std::string compute_hash() const;

  // Without a newline.
  std::string to_line() const;
};

// Says that the tenant's log had exactly `sequence` records at `time`, the last with this hash.
struct AuditHead {
  std::string tenant;
  std::int64_t sequence = 0;
  std::string hash;
  std::string time;
  std::string key_id;
  std::string signature;  // base64url

  // Over the RFC 8785 form of the line without `signature`.
  void sign(const SigningKey& key);
  bool is_signed_by(const std::vector<PublicKey>& keys) const;

  // Without a newline.
  std::string to_line() const;

  bool operator==(const AuditHead&) const = default;

  static void describe(auto& self, auto& field) {
    field("tenant", self.tenant, required);
    field("sequence", self.sequence, required);
    field("hash", self.hash, required);
    field("time", self.time, required);
    field("key_id", self.key_id, required);
    field("signature", self.signature, required);
  }
};

// Reads the head that is the last line of `text`, such as an earlier export or its `tail -n 1`.
// Throws `invalid`, naming `source`.
AuditHead parse_audit_head(std::string_view text, const std::string& source);

}  // namespace provost
