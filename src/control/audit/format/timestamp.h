// RFC 3161 time stamps of audit heads. The imprint is the hash of the head's record, which covers
// all records before it. The token becomes a later record of the same log.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/fields.h"

namespace provost {

// Retention never erases its payload.
inline constexpr std::string_view audit_timestamp_event = "audit.timestamped";
// How far back the stamped record may lie. A verifier remembers this many hashes.
inline constexpr std::int64_t farthest_stamped_record = 250'000;

// Says that the record `sequence`, with this hash, existed at `time`.
struct AuditTimestamp {
  std::int64_t sequence = 0;
  std::string hash;
  std::string time;       // as the token has it
  std::string authority;  // the subject of the certificate that signed it
  std::string token;      // a TimeStampToken, in DER and base64

  bool operator==(const AuditTimestamp&) const = default;

  static void describe(auto& self, auto& field) {
    field("sequence", self.sequence, required);
    field("hash", self.hash, required);
    field("time", self.time, required);
    field("authority", self.authority, required);
    field("token", self.token, required);
  }
};

// The certificates to which an authority's must lead. For one thread at a time.
class TimestampRoots {
 public:
  // Throws `invalid` unless the file holds certificates in PEM.
  explicit TimestampRoots(const std::string& file);
  TimestampRoots(const TimestampRoots&) = delete;
  TimestampRoots& operator=(const TimestampRoots&) = delete;
  ~TimestampRoots();

  struct Store;
  const Store& store() const { return *store_; }

 private:
  std::unique_ptr<Store> store_;
};

class TimestampRequest {
 public:
  TimestampRequest(std::int64_t sequence, std::string hash);

  // A TimeStampReq in DER.
  std::string encode() const;

  // Throws unless the TimeStampResp grants this very request, and is signed under `roots`.
  AuditTimestamp accept(std::string_view reply, const TimestampRoots& roots) const;

 private:
  std::int64_t sequence_;
  std::string hash_;
  std::string nonce_;
};

// Throws `invalid` unless the token is well signed and says what the other fields do. With `roots`,
// its signer must also have been a time-stamping authority under them at the stamp's time.
void check_timestamp(const AuditTimestamp& stamp, const TimestampRoots* roots);

}  // namespace provost
