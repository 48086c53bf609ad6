// Takes over from replicas that have fallen silent, as a daemon does from its predecessor.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "contract/identity.h"
#include "harness/replicas/inheritance.h"

namespace provost {

class Dispatcher;

class Succession {
 public:
  explicit Succession(Dispatcher& dispatcher);

  // From before the work is this replica's until it has all of it in hand.
  bool is_taking_over() const { return is_taking_over_; }
  // How often it has.
  std::uint64_t take_overs() const { return take_overs_; }

  // Gives up the environments and volumes that wait for a replica. Throws `not_found`, or
  // `conflict` if it is present.
  Replica forget(const Identity& caller, const std::string& replica_id);

  void stop() { thread_ = {}; }

 private:
  void watch(const std::stop_token& stop);
  // These need the mutex.
  void look_back();
  bool take_over(const Replica& replica, const std::optional<std::string>& forgotten_by = {});
  void take_in_hand(const std::vector<Operation>& operations);
  void clean_up_single_ones();
  std::vector<Operation> lost_operations();

  Dispatcher& dispatcher_;
  Services& services_;
  std::atomic<bool> is_taking_over_ = false;
  std::atomic<std::uint64_t> take_overs_ = 0;

  std::mutex mutex_;
  // What is this replica's, and has yet to be taken in hand.
  std::vector<EnvironmentRecord> environments_;
  std::set<std::string> reachable_;  // those of them that have a machine to adopt
  std::vector<Approval> approvals_;
  std::set<std::pair<std::string, std::string>> unattended_;  // operations, at the last look
  std::jthread thread_;
};

}  // namespace provost
