#include "harness/withdrawal.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "control/environments/description.h"
#include "control/stored_record.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/services.h"

namespace provost {
namespace {

class Sweep {
 public:
  Sweep(Services& services, Harness& harness, const Withdrawal& withdrawal)
      : services_(services), harness_(harness), withdrawal_(withdrawal) {}

  EndedWork run() {
    // All are told first, so that none works on while another is waited for.
    const std::vector<std::string> operation_ids = unfinished_operations();
    for (const std::string& id : operation_ids) {
      attempt(id, [&] { harness_.follow(sweeper_, id)->interrupts().cancel(); });
    }
    stop_environments();
    for (const std::string& id : operation_ids) {
      attempt(id, [&] { cancel(id); });
    }
    // One of those may have been making an environment.
    stop_environments();
    if (!failures_.empty()) {
      throw Error(
          "nothing new can start, but not all that was under way has been ended; repeat "
          "the command. " +
          abbreviate(join(failures_, "; "), 2 * kibibyte));
    }
    return std::move(ended_);
  }

 private:
  bool concerns(const Identity& identity) const {
    return withdrawal_.token_id.empty()
               ? identity.role == Role::agent
               : std::ranges::count(identity.token_ids, withdrawal_.token_id) > 0;
  }

  // Saving what an environment has changed is never withdrawn.
  std::vector<std::string> unfinished_operations() const {
    std::vector<std::string> ids;
    services_.database.read().for_each(
        "SELECT record FROM operations WHERE tenant = $1 AND state IN "
        "('awaiting_approval', 'authorized', 'running', 'cancelling', 'unknown')",
        {withdrawal_.tenant}, [&](const Row& row) {
          auto operation = from_record<Operation>(row.text(0));
          if (concerns(operation.caller) && operation.decision.rule_id != "builtin.clean-up") {
            ids.push_back(std::move(operation.operation_id));
          }
        });
    return ids;
  }

  void cancel(const std::string& id) {
    if (harness_.cancel(sweeper_, id)->state != OperationState::unknown) {
      ended_.operation_ids.push_back(id);
    }
  }

  void stop_environments() {
    const std::string reason = withdrawal_.token_id.empty()
                                   ? "its tenant's agents were stopped"
                                   : "the token " + withdrawal_.token_id + " was revoked";
    for (const EnvironmentRecord& record : services_.environments.not_destroyed()) {
      const bool has_processes = record.state <= EnvironmentState::paused;
      if (record.tenant == withdrawal_.tenant && record.purpose == Purpose::living &&
          has_processes && concerns(owner_of(record))) {
        attempt(record.environment_id, [&] {
          harness_.environments().withdraw(record.tenant, record.environment_id, reason);
          if (std::ranges::count(ended_.environment_ids, record.environment_id) == 0) {
            ended_.environment_ids.push_back(record.environment_id);
          }
        });
      }
    }
  }

  void attempt(const std::string& id, const auto& work) {
    try {
      work();
    } catch (const std::exception& error) {
      failures_.push_back(id + ": " + error.what());
    }
  }

  Services& services_;
  Harness& harness_;
  const Withdrawal& withdrawal_;
  const Identity sweeper_{withdrawal_.tenant, Identity::owner().user, Role::owner};
  EndedWork ended_;
  std::vector<std::string> failures_;
};

}  // namespace

void note_withdrawal(Transaction& transaction, const Withdrawal& withdrawal) {
  transaction.execute(
      "INSERT INTO withdrawals (tenant, token_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
      {withdrawal.tenant, withdrawal.token_id});
}

void forget_withdrawal(Transaction& transaction, const Withdrawal& withdrawal) {
  transaction.execute("DELETE FROM withdrawals WHERE tenant = $1 AND token_id = $2",
                      {withdrawal.tenant, withdrawal.token_id});
}

EndedWork carry_out(Services& services, Harness& harness, const Withdrawal& withdrawal) {
  services.faults.reach("withdraw");
  EndedWork ended = Sweep(services, harness, withdrawal).run();
  Transaction transaction = services.database.begin(Durability::deferred);
  forget_withdrawal(transaction, withdrawal);
  transaction.commit();
  return ended;
}

void finish_withdrawals(Services& services, Harness& harness) {
  std::vector<Withdrawal> unfinished;
  services.database.read().for_each(
      "SELECT tenant, token_id FROM withdrawals", Parameters{}, [&](const Row& row) {
        unfinished.push_back({std::string(row.text(0)), std::string(row.text(1))});
      });
  for (const Withdrawal& withdrawal : unfinished) {
    try {
      carry_out(services, harness, withdrawal);
    } catch (const std::exception& error) {
      log_line("cannot end the withdrawn work of " + withdrawal.tenant + ": " + error.what());
    }
  }
}

}  // namespace provost
