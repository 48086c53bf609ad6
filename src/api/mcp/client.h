// One client, on any transport: its requests that are under way, and the work that ends when it
// leaves. Safe to use from many threads.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "api/mcp/json_rpc.h"
#include "api/mcp/workplace.h"
#include "base/descriptor.h"
#include "harness/live_operation.h"

namespace provost::mcp {

using Clock = std::chrono::steady_clock;

struct Backend {
  Services& services;
  Harness& harness;
  Records& records;
  Workplaces& workplaces;
};

// Who the model acts as. Throws unless the starter may propose actions.
Identity agent_for(const Identity& starter, const Assignment& assignment);

class Client;

// A request, from its arrival until it has been answered.
class Pending {
 public:
  // Throws an RpcError if the client has too many, or has been closed.
  Pending(Client& client, json::value id);
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending();

  const json::value& id() const { return id_; }
  void cancel();
  bool is_cancelled() const { return is_cancelled_; }
  // Readable once it is cancelled.
  int descriptor() const { return cancellation_.descriptor(); }

 private:
  Client& client_;
  json::value id_;
  std::atomic<bool> is_cancelled_ = false;
  Wakeup cancellation_;
};

class Client {
 public:
  static constexpr std::size_t most_pending = 64;

  Client(const Backend& backend, std::shared_ptr<const Assignment> assignment, Identity agent);

  const Backend& backend() const { return backend_; }
  const Assignment& assignment() const { return *assignment_; }

  // The one that `initialize` has agreed on; empty before that.
  std::string revision() const;
  void set_revision(std::string revision);

  // A hash of the tools that it was last given; empty before that.
  std::string listed_tools() const;
  void set_listed_tools(std::string hash);

  void cancel(const json::value& request_id);
  // Nothing while a request is under way.
  std::optional<Clock::time_point> idle_since() const;

  // Gives the id of its environment once that can be used. It is made ready on a thread of its own,
  // since that can take longer than a client waits.
  std::shared_future<std::string> environment(const Identity& agent);
  Equipment equipment(const Identity& agent) const {
    return workplace_->equipment(agent, *assignment_);
  }
  std::vector<std::string> take_notes();

  // The operation is cancelled if the client leaves first.
  void answer_for(std::shared_ptr<LiveOperation> operation);
  // Lets a later cancellation of the request reach such an operation. False if one has come.
  bool keep_unanswered(const Pending& request, const LiveOperation& operation);

  // Ends its operations and lets go of its environment, unless a request has come since `cutoff`.
  // It may come back.
  void leave_if_idle_since(Clock::time_point cutoff) noexcept;
  // The same for good, and whatever it is doing.
  void close() noexcept;

 private:
  friend class Pending;

  struct Work {
    std::shared_ptr<LiveOperation> operation;
    json::value unanswered;  // the id of its request, if the stream for the reply was lost
  };

  void cancel_operations();
  void leave();

  const Backend& backend_;
  const std::shared_ptr<const Assignment> assignment_;
  const std::shared_ptr<Workplace> workplace_;

  std::mutex leaving_;  // comes before `mutex_`, and keeps new requests waiting
  mutable std::mutex mutex_;
  std::condition_variable answered_;
  Identity agent_;
  std::string revision_;
  std::string listed_tools_;
  std::list<Pending*> pending_;
  Clock::time_point last_seen_ = Clock::now();
  std::vector<Work> work_;
  std::vector<std::string> notes_;
  bool is_closed_ = false;
  std::atomic<bool> holds_workplace_ = false;
  std::shared_future<std::string> preparation_;  // its thread uses the others, so it ends first
};

}  // namespace provost::mcp
