// Which requests the gateway holds for each environment, so that the operation which caused one can
// tell of it and wait for it. Safe to use from many threads.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "harness/live_operation.h"

namespace provost {

class HeldRequests {
 public:
  using Place = std::pair<std::string, std::string>;  // a tenant and its environment

  struct Entry {
    std::string operation_id;
    std::shared_ptr<LiveOperation> live;  // null if it was refused at once
    bool is_asked_about = false;
    std::function<void(const std::string& reason)> withdraw;

    bool is_open() const { return live && !live->progress().finished; }
  };

  // Gets the requests that come while it lasts.
  class Watch {
   public:
    Watch(HeldRequests& all, Place place);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    // For a step that acts on a page. Of such watches, only the latest gets a request.
    void claim();
    // Also those that came earlier and are still open.
    void add_open_ones();
    std::vector<Entry> entries() const;
    // The result is woken when one comes, for as long as the caller keeps it.
    std::shared_ptr<const Wakeup> arrivals();

   private:
    friend class HeldRequests;
    void take(const Entry& entry);

    HeldRequests& all_;
    std::multimap<Place, Watch*>::iterator own_;
    std::vector<Entry> entries_;
    std::uint64_t claim_ = 0;
    std::weak_ptr<const Wakeup> arrivals_;
  };

  // Of the requests that are over, a watch keeps no more than these.
  static constexpr std::size_t most_listed = 20;

  void add(const Place& place, const Entry& entry);
  void remove(const Place& place, const Entry& entry);

 private:
  std::mutex mutex_;  // also for the watches
  std::multimap<Place, Watch*> watches_;
  std::multimap<Place, Entry> entries_;
  std::uint64_t claims_ = 0;
};

}  // namespace provost
