// Checks an audit export as it streams by. Needs only public keys, and memory for one line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "control/audit/format/chain.h"

namespace provost {

inline constexpr std::size_t longest_audit_line = 128 * mebibyte;

struct AuditReport {
  bool intact = false;
  std::string tenant;
  std::int64_t records = 0;       // that were in order
  std::int64_t erased = 0;        // those of them whose payload retention has removed
  std::optional<AuditHead> head;  // if intact
  // If not intact: the first line that is wrong, or where one is missing, and what is wrong.
  std::optional<std::int64_t> line;
  std::optional<std::string> problem;

  static void describe(auto& self, auto& field) {
    field("intact", self.intact);
    field("tenant", self.tenant);
    field("records", self.records);
    field("erased", self.erased);
    field("head", self.head);
    field("line", self.line);
    field("problem", self.problem);
  }
};

class AuditVerifier {
 public:
  // A log that was rolled back to an older head is consistent in itself. It is caught only if
  // `earlier_head`, which somebody kept elsewhere, is no longer part of it.
  explicit AuditVerifier(std::vector<PublicKey> keys,
                         std::optional<AuditHead> earlier_head = std::nullopt);

  // The next bytes of the export, cut anywhere. CRLF, blank lines and a byte order mark are fine.
  void feed(std::string_view bytes);
  AuditReport finish();

 private:
  void take_line();
  // Each gives what is wrong, if anything is.
  std::optional<std::string> check_record(const AuditRecord& record);
  std::optional<std::string> check_head(const AuditHead& head);

  std::vector<PublicKey> keys_;
  std::optional<AuditHead> earlier_head_;
  std::string line_;
  std::int64_t line_number_ = 1;
  std::string last_hash_{audit_origin};
  std::int64_t last_erased_ = 0;
  std::int64_t erased_through_ = 0;  // as the log itself declares
  AuditReport report_;
};

// Verifies the rest of an open file or pipe.
AuditReport verify_audit_export(int descriptor, std::vector<PublicKey> keys,
                                std::optional<AuditHead> earlier_head = std::nullopt);

}  // namespace provost
