// Checks an audit export as it streams by. Needs only public keys, and memory for one line and
// the latest hashes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "control/audit/format/chain.h"
#include "control/audit/format/timestamp.h"

namespace provost {

inline constexpr std::size_t longest_audit_line = 128 * mebibyte;

struct AuditReport {
  bool intact = false;
  std::string tenant;
  std::int64_t records = 0;       // that were in order
  std::int64_t erased = 0;        // those of them whose payload retention has removed
  std::optional<AuditHead> head;  // if intact
  std::int64_t timestamps = 0;
  std::optional<AuditTimestamp> last_timestamp;
  bool timestamps_trusted = false;  // their authority was checked, not only their signatures
  // If not intact: the first line that is wrong, or where one is missing, and what is wrong.
  std::optional<std::int64_t> line;
  std::optional<std::string> problem;

  static void describe(auto& self, auto& field) {
    field("intact", self.intact);
    field("tenant", self.tenant);
    field("records", self.records);
    field("erased", self.erased);
    field("head", self.head);
    field("timestamps", self.timestamps);
    field("last_timestamp", self.last_timestamp);
    field("timestamps_trusted", self.timestamps_trusted);
    field("line", self.line);
    field("problem", self.problem);
  }
};

class AuditVerifier {
 public:
  // A log that was rolled back to an older head is consistent in itself. It is caught only if
  // `earlier_head`, which somebody kept elsewhere, is no longer part of it.
  // With `roots`, which must outlive it, the log needs a time stamp, and each must be under them.
  explicit AuditVerifier(std::vector<PublicKey> keys,
                         std::optional<AuditHead> earlier_head = std::nullopt,
                         const TimestampRoots* roots = nullptr);

  // The next bytes of the export, cut anywhere. CRLF, blank lines and a byte order mark are fine.
  void feed(std::string_view bytes);
  AuditReport finish();

 private:
  void take_line();
  // Each gives what is wrong, if anything is.
  std::optional<std::string> check_record(const AuditRecord& record);
  std::optional<std::string> check_stamp(const AuditRecord& record);
  std::optional<std::string> check_head(const AuditHead& head);

  std::vector<PublicKey> keys_;
  std::optional<AuditHead> earlier_head_;
  const TimestampRoots* roots_;
  std::deque<std::array<char, 64>> recent_hashes_;  // in hex; the last is the latest record's
  std::string line_;
  std::int64_t line_number_ = 1;
  std::string last_hash_{audit_origin};
  std::int64_t last_erased_ = 0;
  std::int64_t erased_through_ = 0;  // as the log itself declares
  AuditReport report_;
};

// Verifies the rest of an open file or pipe.
AuditReport verify_audit_export(int descriptor, std::vector<PublicKey> keys,
                                std::optional<AuditHead> earlier_head = std::nullopt,
                                const TimestampRoots* roots = nullptr);

}  // namespace provost
