#include "harness/replicas/succession.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "contract/fleet.h"
#include "control/replicas/stored_commons.h"
#include "harness/dispatcher.h"
#include "harness/held_environment.h"
#include "harness/recovery.h"

namespace provost {
namespace {

// Most of the time goes on waiting for providers.
constexpr std::size_t most_settled_at_once = 8;
constexpr int looks_in_a_term = 10;

std::set<std::string> environment_ids_of(const std::vector<EnvironmentRecord>& records) {
  std::set<std::string> ids;
  for (const EnvironmentRecord& record : records) {
    ids.insert(record.environment_id);
  }
  return ids;
}

void settle_side_by_side(Dispatcher& dispatcher, const std::vector<Operation>& operations) {
  std::atomic<std::size_t> next = 0;
  const auto settle_some = [&] {
    for (std::size_t index = next++; index < operations.size(); index = next++) {
      try {
        recover_operation(dispatcher.services, dispatcher, operations[index]);
      } catch (const std::exception& error) {
        log_line("cannot recover " + operations[index].operation_id + " yet: " + error.what());
      }
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(most_settled_at_once, operations.size())) {
    threads.emplace_back(settle_some);
  }
}

// Raised for as long as it lasts.
class RaisedFlag {
 public:
  explicit RaisedFlag(std::atomic<bool>& flag) : flag_(flag) { flag_ = true; }
  RaisedFlag(const RaisedFlag&) = delete;
  RaisedFlag& operator=(const RaisedFlag&) = delete;
  ~RaisedFlag() { flag_ = false; }

 private:
  std::atomic<bool>& flag_;
};

}  // namespace

Succession::Succession(Dispatcher& dispatcher)
    : dispatcher_(dispatcher),
      services_(dispatcher.services),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

Replica Succession::forget(const Identity& caller, const std::string& replica_id) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Replica> all = services_.replicas.all();
  const auto found = std::ranges::find(all, replica_id, &Replica::replica_id);
  if (found == all.end()) {
    throw Error(ErrorKind::not_found, "there is no replica " + in_backticks(replica_id, 140));
  }
  if (found->is_present() || !take_over(*found, caller.subject())) {
    throw Error(
        ErrorKind::conflict,
        "the replica " + replica_id + " is present; stop it, and wait until it is shown as away");
  }
  return *found;
}

void Succession::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock waiting(mutex);
  const Duration interval = services_.heartbeat.term() / looks_in_a_term;
  for (int look = 1;
       !stopped.wait_for(waiting, stop, interval, [&] { return stop.stop_requested(); });
       look = (look + 1) % looks_in_a_term) {
    try {
      const std::scoped_lock lock(mutex_);
      for (const Replica& replica : services_.heartbeat.silent()) {
        take_over(replica);
      }
      if (look == 0) {
        look_back();
      }
    } catch (const std::exception& error) {
      log_line(std::string("cannot take over from another replica yet: ") + error.what());
    }
  }
}

// For what has failed before: a machine that could not be reached, or a write.
void Succession::look_back() {
  for (const Replica& replica : services_.replicas.all()) {
    if (!replica.is_present()) {
      take_over(replica);
    }
  }
  const std::vector<Operation> lost = lost_operations();
  if (!lost.empty() || !environments_.empty() || !approvals_.empty()) {
    const RaisedFlag taking_over(is_taking_over_);
    take_in_hand(lost);
  }
}

bool Succession::take_over(const Replica& replica, const std::optional<std::string>& forgotten_by) {
  const std::set<std::string> theirs =
      environment_ids_of(services_.environments.not_destroyed(replica.replica_id));
  const InheritanceTerms terms{replica, services_.fleet->within_reach(theirs), forgotten_by};
  if (!replica.is_present() && !forgotten_by && terms.within_reach.empty()) {
    return false;
  }
  const RaisedFlag taking_over(is_taking_over_);
  std::optional<Inheritance> taken = inherit_work(services_, terms);
  if (!taken) {
    return false;
  }
  log_line("taking over from the replica " + replica.replica_id + ": " +
           count_of(taken->operations.size(), "operation") + " in flight and " +
           count_of(taken->environments.size(), "environment"));
  for (EnvironmentRecord& record : taken->environments) {
    if (terms.within_reach.contains(record.environment_id)) {
      reachable_.insert(record.environment_id);
    }
    environments_.push_back(std::move(record));
  }
  std::ranges::move(taken->approvals, std::back_inserter(approvals_));
  take_in_hand(taken->operations);
  return true;
}

// In the order of a daemon's start. Each step can be repeated.
void Succession::take_in_hand(const std::vector<Operation>& operations) {
  services_.fleet->adopt(reachable_);
  reachable_.clear();
  std::vector<EnvironmentRecord> living;
  for (const EnvironmentRecord& record : environments_) {
    if (record.purpose == Purpose::living && !record.is_gone()) {
      dispatcher_.in_flight.note_inherited(record.environment_id);
      living.push_back(record);
    }
  }
  dispatcher_.environments.adopt(living, [&] { settle_side_by_side(dispatcher_, operations); });
  std::erase_if(environments_,
                [](const auto& record) { return record.purpose == Purpose::living; });
  clean_up_single_ones();

  dispatcher_.profiles.leases().take_over();
  dispatcher_.calls.take_up_unknown();
  dispatcher_.desk.inherit(approvals_);
  approvals_.clear();
  Transaction transaction = services_.database.begin();
  drop_orphaned_notes(transaction);
  transaction.commit();
  services_.fleet->sweep();
  ++take_overs_;
}

// One whose operation could not be settled yet is kept for the next attempt.
void Succession::clean_up_single_ones() {
  std::vector<EnvironmentRecord> kept;
  for (const EnvironmentRecord& known : environments_) {
    const std::optional<EnvironmentRecord> record =
        services_.environments.find(known.tenant, known.environment_id);
    if (!record || record->state == EnvironmentState::destroyed ||
        record->state == EnvironmentState::quarantined) {
      continue;
    }
    const std::vector<OperationSummary> latest = services_.ledger.list(
        known.tenant, std::nullopt, {.limit = 1, .environment_id = known.environment_id});
    if (!latest.empty() && is_in_flight(latest.front().state)) {
      kept.push_back(known);
    } else {
      const HeldEnvironment released(services_, *record);
    }
  }
  environments_ = std::move(kept);
}

// Those that are this replica's and in flight, and that nobody has worked on at two looks.
std::vector<Operation> Succession::lost_operations() {
  const auto earlier = std::exchange(unattended_, {});
  std::vector<Operation> lost;
  for (const auto& key : services_.ledger.in_flight()) {
    if (dispatcher_.in_flight.find(key.first, key.second)) {
      continue;
    }
    Operation operation = services_.ledger.find(key.first, key.second).value();
    if (!earlier.contains(key)) {
      unattended_.insert(key);
    } else if (is_in_flight(operation.state)) {
      lost.push_back(std::move(operation));
    }
  }
  return lost;
}

}  // namespace provost
