#include "harness/replicas/inheritance.h"

#include <algorithm>

#include "control/approvals/approval_store.h"
#include "control/environments/description.h"
#include "harness/services.h"
#include "harness/withdrawal.h"

namespace provost {
namespace {

class Inheriting {
 public:
  Inheriting(Services& services, const InheritanceTerms& terms)
      : services_(services), terms_(terms), id_(terms.from.replica_id) {}

  std::optional<Inheritance> run() && {
    if (!services_.replicas.mark_away(transaction_, terms_.from)) {
      return std::nullopt;
    }
    if (terms_.from.is_present()) {
      audit("replica.away", {{"taken_over_by", services_.replicas.own_id()}});
    }
    take_approvals();
    taken_.operations = services_.ledger.take_over(transaction_, id_);
    services_.runs.interrupt(transaction_, id_);
    Assignments::drop_awaited_by(transaction_, id_);
    bool holds_more = Placements::has_volumes(transaction_, id_);
    for (EnvironmentRecord& record : services_.environments.not_destroyed(id_)) {
      holds_more = !take(std::move(record)) || holds_more;
    }
    take_stops();
    if (terms_.forgotten_by) {
      audit("replica.forgotten", {{"subject", *terms_.forgotten_by}});
    }
    if (!holds_more || terms_.forgotten_by) {
      Replicas::forget(transaction_, id_);
    }
    transaction_.commit();
    return std::move(taken_);
  }

 private:
  void audit(const std::string& event, AuditDetails details) {
    details.emplace("replica_id", id_);
    services_.audit.append(transaction_, Identity::owner().tenant, event, details);
  }

  // Before their operations have moved.
  void take_approvals() {
    for (Approval& approval : open_approvals(transaction_)) {
      const std::optional<Replica> holder =
          services_.replicas.holder_of_operation(approval.caller.tenant, approval.operation_id);
      if (approval.sequel == Sequel::is_claimed || (holder && holder->replica_id == id_)) {
        taken_.approvals.push_back(std::move(approval));
      }
    }
  }

  // Those that were waiting for its return.
  void take_stops() {
    for (const DutyRequest& left : Assignments::left_for(transaction_, id_)) {
      const bool is_withdrawal = left.duty == Duty::end_work;
      const Withdrawal withdrawal{left.tenant, left.id};
      const auto concerns = concern_of(services_, withdrawal);
      for (const EnvironmentRecord& record : taken_.environments) {
        if (is_withdrawal
                ? concerns(owner_of(record))
                : left.duty == Duty::stop_environment && left.id == record.environment_id) {
          services_.assignments.tell(transaction_, services_.replicas.own_id(),
                                     {Duty::stop_environment, record.tenant, record.environment_id,
                                      is_withdrawal ? withdrawal.reason() : left.reason});
        }
      }
    }
  }

  bool has_unsaved_work(const EnvironmentRecord& record) const {
    if (record.purpose == Purpose::living) {
      const bool is_saved = record.discard || (record.final_operation_id &&
                                               record.terms.persistence != Persistence::snapshot);
      return !record.is_gone() && record.state != EnvironmentState::provisioning &&
             !(record.end_reason && is_saved);
    }
    return record.state == EnvironmentState::quarantined ||
           std::ranges::any_of(taken_.operations, [&](const Operation& operation) {
             return operation.environment_id == record.environment_id && !operation.result &&
                    operation.state != OperationState::authorized;
           });
  }

  // False if it stays.
  bool take(EnvironmentRecord record) {
    const bool would_stay =
        has_unsaved_work(record) && !terms_.within_reach.contains(record.environment_id);
    if (would_stay && !terms_.forgotten_by) {
      leave(record);
      return false;
    }
    if (would_stay) {
      record.discard = true;
      if (record.purpose == Purpose::living) {
        record.end_reason = "its replica " + id_ + " was forgotten";
      } else {
        record.state = EnvironmentState::stopped;
      }
    }
    services_.environments.save(transaction_, record);
    taken_.environments.push_back(std::move(record));
    return true;
  }

  // Its replica would otherwise remove the files of a single operation when it comes back.
  void leave(EnvironmentRecord& record) {
    if (record.purpose == Purpose::living || record.state == EnvironmentState::quarantined) {
      return;
    }
    record.state = EnvironmentState::quarantined;
    record.problem = "its replica " + id_ + " went away with its files; once that is back, " +
                     "`provost env destroy " + record.environment_id + "` saves its changes";
    services_.environments.save(transaction_, record);
    EnvironmentRegistry::hand_to(transaction_, record, terms_.from.epoch);
  }

  Services& services_;
  const InheritanceTerms& terms_;
  const std::string& id_;
  Transaction transaction_{services_.database, Durability::synced};
  Inheritance taken_;
};

}  // namespace

std::optional<Inheritance> inherit_work(Services& services, const InheritanceTerms& terms) {
  return Inheriting(services, terms).run();
}

}  // namespace provost
