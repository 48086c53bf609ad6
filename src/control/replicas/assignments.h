// What one replica has another do. An assignment waits in the database, so it is done even if that
// one comes back only later, and may be done twice. Safe to use from many threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fields.h"
#include "contract/tenant.h"
#include "control/replicas/replicas.h"

namespace provost {

enum class Duty : std::uint8_t {
  cancel_operation,
  attend_approval,
  stop_environment,
  end_work,  // of the token `id`; or with none, of the tenant's agents
  follow_provider_states,
};
constexpr auto names_of(Duty) {
  return names("cancel_operation", "attend_approval", "stop_environment", "end_work",
               "follow_provider_states");
}

struct DutyRequest {
  Duty duty = Duty::cancel_operation;
  std::string tenant;
  std::string id;
  std::string reason;

  static void describe(auto& self, auto& field) {
    field("duty", self.duty, required);
    field("tenant", self.tenant);
    field("id", self.id);
    field("reason", self.reason);
  }
};

struct DutyAnswer {
  std::optional<std::string> failure;
  EndedWork ended;

  static void describe(auto& self, auto& field) {
    field("failure", self.failure);
    field("operation_ids", self.ended.operation_ids);
    field("environment_ids", self.ended.environment_ids);
    field("approval_ids", self.ended.approval_ids);
    field("in_doubt", self.ended.in_doubt);
  }
};

class Assignments {
 public:
  Assignments(Database& database, const Replicas& replicas)
      : database_(database), replicas_(replicas) {}

  // Waits for the answer. Nothing if the replica is or goes away first. Throws its failure.
  std::optional<DutyAnswer> ask(const std::string& replica_id, const DutyRequest& request);
  // Asks all, this one too, and again while any goes away, since its work has then moved. Throws
  // the last failure, once all have answered.
  std::vector<DutyAnswer> ask_all(const DutyRequest& request);
  // Does not wait.
  void tell(const std::string& replica_id, const DutyRequest& request);
  void tell(Transaction& transaction, const std::string& replica_id, const DutyRequest& request);

  // Returns once no replica that is present has such an assignment left.
  void await_all_like(const DutyRequest& request) const;
  static std::vector<DutyRequest> left_for(Reader& reader, const std::string& replica_id);

  // Those who wait, now or later, are told that the daemon is stopping.
  void close() { is_closed_ = true; }

  // The ids and requests of those that this replica has not answered, oldest first.
  std::vector<std::pair<std::string, std::string>> waiting() const;
  void answer(const std::string& assignment_id, const DutyAnswer& answer);
  // At a start: an earlier daemon of this home waits for no answer.
  void recover();
  // That replica no longer waits for any answer.
  static void drop_awaited_by(Transaction& transaction, const std::string& replica_id);

 private:
  std::string post(const std::string& replica_id, const DutyRequest& request);
  std::optional<DutyAnswer> await(const std::string& replica_id, const std::string& assignment_id);

  Database& database_;
  const Replicas& replicas_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace provost
