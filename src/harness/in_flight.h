// The operations that this daemon is working on. Safe to use from many threads.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "harness/live_operation.h"

namespace provost {

class QuotaPlace;

// How an operation stands to the living environment that it names.
enum class Presence : std::uint8_t {
  outside,
  inside,
  rooted,  // its command runs there, and goes on without the daemon
};

class InFlight {
 public:
  static constexpr std::size_t most_operations = 1024;

  // Throws `unavailable` beyond the limit, or once closed. It holds its place under the quotas
  // until it is removed.
  void add(const std::string& tenant, std::shared_ptr<LiveOperation> operation,
           std::string environment_id = "", std::shared_ptr<QuotaPlace> place = nullptr);
  void remove(const std::string& tenant, const std::string& operation_id);

  // The thread that works on the operation calls this.
  void note(const std::string& tenant, const std::string& operation_id, Presence presence);

  // Null if it is not in flight.
  std::shared_ptr<LiveOperation> find(const std::string& tenant,
                                      const std::string& operation_id) const;
  // Its place, if it must still wait for that; or else null.
  std::shared_ptr<QuotaPlace> awaited_place(const std::string& tenant,
                                            const std::string& operation_id) const;
  std::size_t size() const;
  // Whether commands have run in a living environment under another daemon.
  bool is_inherited(const std::string& environment_id, Time created_at) const;
  void note_inherited(const std::string& environment_id);

  // The ids of the operations that name the environment, but for that of the calling thread.
  std::vector<std::string> naming(const std::string& tenant,
                                  const std::string& environment_id) const;
  // Until none of these is in its environment. One that is still outside may be waiting for the
  // caller.
  void wait_until_outside(const std::string& tenant, const std::vector<std::string>& operation_ids);

  // Cancels every operation that is not rooted, now or later, and waits for those that are inside.
  void close();
  bool is_closed() const;
  void wait_until_empty();

 private:
  struct Entry {
    std::shared_ptr<LiveOperation> operation;
    std::string environment_id;
    std::shared_ptr<QuotaPlace> place;
    Presence presence = Presence::outside;
    std::thread::id worker;
  };

  const Time opened_at_ = now();
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::pair<std::string, std::string>, Entry> entries_;
  std::set<std::string> inherited_;  // from other replicas
  bool closed_ = false;
};

}  // namespace provost
