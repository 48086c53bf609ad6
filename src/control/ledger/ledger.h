// The record of every operation, by tenant and operation_id.
//
// Writes go into the caller's Transaction, together with their audit record, and throw if another
// daemon has taken the lease. Reads see what is committed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/operation.h"
#include "control/audit/audit_log.h"
#include "store/lease.h"

namespace provost {

struct Admission {
  enum class Outcome : std::uint8_t {
    admitted,    // the only outcome that wrote anything
    repeated,    // the id is known, with the same request_hash and subject
    conflict,    // the id belongs to another proposal or subject
    nonce_used,  // the ticket has admitted another operation
  };

  Outcome outcome = Outcome::admitted;
  std::optional<Operation> existing;  // if repeated
  std::optional<AuditHead> head;      // if admitted
};

// An operation as it will be stored. All writers wait for one transaction, so a caller that knows
// this beforehand writes it out first. It must be drafted again if the operation changes.
struct LedgerDraft {
  // `from` is its state in the ledger, or nothing for a new one.
  LedgerDraft(std::optional<OperationState> from, const Operation& operation);

  std::string summary;
  std::string record;
  std::string audit_payload;
};

// In the trace of an operation that has passed to another replica.
inline constexpr std::string_view take_over_step = "take_over";

class Ledger {
 public:
  static constexpr std::size_t longest_list = 10'000;

  Ledger(Database& database, const Lease& lease, AuditLog& audit)
      : database_(database), lease_(lease), audit_(audit) {}

  // The operation's state must be `authorized`, `denied`, `awaiting_approval` or `not_executed`.
  Admission admit(Transaction& transaction, const Operation& operation,
                  std::optional<LedgerDraft> draft = {});

  // Stores `operation`, which holds the new state, along with its artifacts and evidence. Throws
  // `conflict` if the stored state is not `from`, or if transitions.h forbids the move. An entry
  // becomes this daemon's, unless another replica that is present has it in flight.
  AuditHead advance(Transaction& transaction, OperationState from, const Operation& operation,
                    std::optional<LedgerDraft> draft = {});

  // Stores what has become known about an operation that is still in flight, in the state that
  // `operation` holds. That is no event, so it is not audited.
  void amend(Transaction& transaction, const Operation& operation);

  // As advance(), audited as `event`, for what is no step of the chain: a note in the same state,
  // or a correction that follows the target or a person. So it takes any move.
  AuditHead revise(Transaction& transaction, OperationState from, const Operation& operation,
                   const std::string& event, std::optional<LedgerDraft> draft = {});

  // Replaces any earlier receipt of the operation.
  static void save_receipt(Transaction& transaction, const Operation& operation,
                           const std::string& receipt);

  std::optional<Operation> find(const std::string& tenant, const std::string& operation_id) const;
  std::optional<std::string> find_id_by_nonce(const std::string& tenant,
                                              const std::string& nonce) const;
  // Whose operation it is, without reading the whole record.
  std::optional<std::string> find_subject(const std::string& tenant,
                                          const std::string& operation_id) const;
  std::optional<OperationState> find_state(const std::string& tenant,
                                           const std::string& operation_id) const;
  std::optional<std::string> find_receipt(const std::string& tenant,
                                          const std::string& operation_id) const;
  std::optional<Artifact> find_artifact(const std::string& tenant,
                                        const std::string& artifact_id) const;
  std::optional<Evidence> find_evidence(const std::string& tenant,
                                        const std::string& evidence_id) const;

  // With a subject, only that one's. Throws `invalid` for a limit over `longest_list`.
  std::vector<OperationSummary> list(const std::string& tenant,
                                     const std::optional<std::string>& subject,
                                     const OperationFilter& filter) const;

  // In the order in which the operation lists them.
  std::vector<Artifact> artifacts_of(const std::string& tenant,
                                     const std::string& operation_id) const;

  // These span all tenants, and leave out the work of other replicas.

  // What earlier daemons left in flight.
  std::vector<Operation> abandoned() const;
  // The tenant and id of each whose outcome is unknown, and of each that is in flight.
  using Keys = std::vector<std::pair<std::string, std::string>>;
  Keys unknown() const;
  Keys in_flight() const;

  // Makes the unsettled operations of a replica that is away this daemon's. Returns those in
  // flight, for each of which it is audited.
  std::vector<Operation> take_over(Transaction& transaction, const std::string& replica_id);
  // Makes a parked one another replica's.
  void hand_over(Transaction& transaction, const std::string& tenant,
                 const std::string& operation_id, std::int64_t epoch);
  // Makes one this daemon's.
  void claim(Transaction& transaction, const std::string& tenant, const std::string& operation_id);

 private:
  Keys own_where(std::string_view condition) const;
  void require_not_anothers(Transaction& transaction, OperationState from,
                            const Operation& operation) const;

  Database& database_;
  const Lease& lease_;
  AuditLog& audit_;
};

}  // namespace provost
