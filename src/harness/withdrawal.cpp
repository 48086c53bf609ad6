#include "harness/withdrawal.h"

#include <algorithm>
#include <functional>

#include "base/log.h"
#include "base/text.h"
#include "control/environments/description.h"
#include "control/stored_record.h"
#include "harness/approvals/desk.h"
#include "harness/calls/calls.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr std::chrono::seconds pause_between_sweeps(1);

class Sweep {
 public:
  Sweep(Services& services, Harness& harness, std::string reason,
        std::function<bool(const Identity&)> concerns)
      : services_(services),
        harness_(harness),
        reason_(std::move(reason)),
        concerns_(std::move(concerns)) {}

  EndedWork run(std::vector<Operation> operations) {
    // Saving what an environment has changed is never withdrawn.
    std::erase_if(operations, [&](const Operation& operation) {
      return !concerns_(operation.caller) || operation.decision.rule_id == "builtin.clean-up";
    });
    attempt("the approvals", [&] { withdraw_approvals(); });
    // All are told first, so that none works on while another is waited for.
    for (const Operation& operation : operations) {
      attempt(operation.operation_id, [&] {
        harness_.follow(owner_for(operation), operation.operation_id)->interrupts().cancel();
        if (operation.state == OperationState::unknown) {
          harness_.calls().cancel(operation.caller.tenant, operation.operation_id);
        }
      });
    }
    stop_environments();
    for (const Operation& operation : operations) {
      attempt(operation.operation_id, [&] { cancel(operation); });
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
  static Identity owner_for(const Operation& operation) {
    return {operation.caller.tenant, Identity::owner().user, Role::owner};
  }

  void cancel(const Operation& operation) {
    const std::string& id = operation.operation_id;
    const Identity owner = owner_for(operation);
    // To cancel such a call again would ask its target again, and one after the other.
    const std::optional<Operation> present = services_.ledger.find(owner.tenant, id);
    const bool is_told =
        present && present->state == OperationState::unknown && present->call.cancel_requested;
    const std::shared_ptr<const Operation> outcome =
        is_told ? harness_.follow(owner, id)->wait() : harness_.cancel(owner, id);
    const bool is_in_doubt =
        outcome->state == OperationState::unknown || outcome->state == OperationState::needs_human;
    (is_in_doubt ? ended_.in_doubt : ended_.operation_ids).push_back(id);
  }

  void withdraw_approvals() {
    for (const Approval& approval : harness_.approvals().withdraw_all(concerns_, reason_)) {
      ended_.approval_ids.push_back(approval.approval_id);
    }
  }

  void stop_environments() {
    for (const EnvironmentRecord& record : services_.environments.not_destroyed()) {
      const bool has_processes = record.state <= EnvironmentState::paused;
      if (record.purpose == Purpose::living && has_processes && concerns_(owner_of(record))) {
        attempt(record.environment_id, [&] {
          harness_.environments().withdraw(record.tenant, record.environment_id, reason_);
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
  std::string reason_;
  std::function<bool(const Identity&)> concerns_;
  EndedWork ended_;
  std::vector<std::string> failures_;
};

Time first_expiry_after(Database& database, Time time) {
  const std::optional<std::string> next = database.read().find_text(
      "SELECT ends_at FROM tokens WHERE ends_at > $1 ORDER BY ends_at LIMIT 1",
      {format_time(time)});
  return parse_time(next.value_or("")).value_or(Time::max());
}

EndedWork end_work_of_all(Services& services, const Withdrawal& withdrawal) {
  EndedWork all;
  for (const DutyAnswer& answer :
       services.assignments.ask_all({Duty::end_work, withdrawal.tenant, withdrawal.token_id})) {
    for (const auto ids : {&EndedWork::operation_ids, &EndedWork::environment_ids,
                           &EndedWork::approval_ids, &EndedWork::in_doubt}) {
      std::ranges::copy_if(
          answer.ended.*ids, std::back_inserter(all.*ids),
          [&](const std::string& id) { return std::ranges::count(all.*ids, id) == 0; });
    }
  }
  return all;
}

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

std::string Withdrawal::reason() const {
  return token_id.empty() ? "its tenant's agents were stopped"
                          : "the token " + token_id + " was revoked";
}

std::function<bool(const Identity&)> concern_of(Services& services, const Withdrawal& withdrawal) {
  return [withdrawal, token = services.tokens.find(withdrawal.token_id)](const Identity& identity) {
    const std::string& token_id = withdrawal.token_id;
    if (identity.tenant != withdrawal.tenant) {
      return false;
    }
    if (token_id.empty()) {
      return identity.role == Role::agent;
    }
    // The records of an earlier version name no token, so any of that time may be the one.
    return identity.token_ids.empty()
               ? token && token->holder.token_ids.empty() && token->holder == identity
               : std::ranges::count(identity.token_ids, token_id) > 0;
  };
}

EndedWork end_own_work(Services& services, Harness& harness, const Withdrawal& withdrawal) {
  std::vector<Operation> unfinished = list_records<Operation>(
      services.database.read(),
      "SELECT record FROM operations WHERE tenant = $1 AND state <> 'completed' AND state IN "
      "('awaiting_approval', 'authorized', 'running', 'cancelling', "
      "'unknown', 'needs_human') AND " +
          holder_in("operations") + " = $2",
      {withdrawal.tenant, services.replicas.own_id()});
  return Sweep(services, harness, withdrawal.reason(), concern_of(services, withdrawal))
      .run(std::move(unfinished));
}

EndedWork carry_out(Services& services, Harness& harness, const Withdrawal& withdrawal) {
  services.faults.reach("withdraw");
  EndedWork ended = services.replicas.is_shared() ? end_work_of_all(services, withdrawal)
                                                  : end_own_work(services, harness, withdrawal);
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

ExpiryWatch::ExpiryWatch(Services& services, Harness& harness)
    : services_(services),
      harness_(harness),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void ExpiryWatch::expect(Time expiry) {
  const std::scoped_lock lock(mutex_);
  if (expiry < next_) {
    next_ = expiry;
    changed_.notify_all();
  }
}

void ExpiryWatch::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (const Time awaited = next_; now() < awaited) {
      const bool is_shared = services_.replicas.is_shared();
      const Time until =
          std::min(awaited, now() + (is_shared ? pause_between_sweeps : std::chrono::hours(1)));
      changed_.wait_until(lock, stop, until, [&] { return next_ != awaited; });
      if (is_shared && !stop.stop_requested()) {
        lock.unlock();
        heed_other_replicas();
        lock.lock();
      }
      continue;
    }
    next_ = Time::max();
    lock.unlock();
    try {
      sweep();
    } catch (const std::exception& error) {
      log_line(std::string("cannot end the work of an expired token: ") + error.what());
      expect(now() + std::chrono::minutes(1));
    }
    lock.lock();
    changed_.wait_for(lock, stop, pause_between_sweeps, [] { return false; });
  }
}

// They delegate tokens too, and one that has gone may have left either kind of sweep undone.
void ExpiryWatch::heed_other_replicas() {
  try {
    expect(first_expiry_after(services_.database, swept_at_));
    if (const std::uint64_t count = harness_.take_overs(); count != take_overs_) {
      expect(now());
      finish_withdrawals(services_, harness_);
      take_overs_ = count;
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot look for tokens that have ended: ") + error.what());
  }
}

void ExpiryWatch::sweep() {
  const Time at = swept_at_ = now();
  expect(first_expiry_after(services_.database, at));
  const auto concerns = [&](const Identity& identity) {
    const std::optional<TokenRecord> token =
        identity.delegators.empty() || identity.token_ids.empty()
            ? std::nullopt
            : services_.tokens.find(identity.token_ids.back());
    return token && !token->revoked_at && !token->is_good(at);
  };
  std::vector<Operation> running = list_records<Operation>(
      services_.database.read(),
      "SELECT record FROM operations WHERE state IN ('authorized', 'running', 'cancelling') AND " +
          holder_in("operations") + " = $1",
      {services_.replicas.own_id()});
  // A call is short, and cutting it off would only leave its outcome unknown.
  std::erase_if(running, [](const Operation& operation) {
    return std::holds_alternative<CallAction>(operation.proposal.action);
  });
  Sweep(services_, harness_, "its delegated token expired", concerns).run(std::move(running));
}

}  // namespace provost
