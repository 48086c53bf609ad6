// The audit log in the database. A record is appended in the same transaction as the change that
// it tells of, so there is never one without the other.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "control/audit/format/verification.h"
#include "store/database.h"

namespace provost {

// For events that a few words describe.
using AuditDetails = std::map<std::string, std::string>;
using ExportSink = std::function<void(std::string_view bytes)>;

class AuditLog {
 public:
  AuditLog(Database& database, SigningKey key);

  // `event` is like "ticket.refused". Both return the new signed head.
  AuditHead append(Transaction& transaction, const std::string& tenant, std::string event,
                   const AuditDetails& details);
  AuditHead append_canonical(Transaction& transaction, const std::string& tenant, std::string event,
                             std::string canonical_payload);

  // The log as it is now, in blocks. A slow sink holds nothing up.
  void export_to(const std::string& tenant, const ExportSink& sink) const;
  // The lines of the last `most` records before that sequence number, oldest first.
  void export_page(const std::string& tenant, std::optional<std::int64_t> before, std::int64_t most,
                   const ExportSink& sink) const;
  AuditReport verify(const std::string& tenant, std::optional<AuditHead> earlier_head) const;

  // Each tenant's stored head, if this log's key signed it.
  std::vector<AuditHead> signed_heads() const;
  // Whether the record that `head` names is still there with that hash.
  bool contains(const AuditHead& head) const;

 private:
  AuditRecord next_record(Transaction& transaction, const std::string& tenant);
  AuditHead sign_head(const AuditRecord& last) const;

  Database& database_;
  SigningKey key_;
  std::vector<PublicKey> public_keys_;
  // The last head signed for each tenant. Used only inside a Transaction, which guards it.
  std::map<std::string, AuditHead> own_heads_;
};

}  // namespace provost
