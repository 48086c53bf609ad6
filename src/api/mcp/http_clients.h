// The clients of /mcp. HTTP has no connection whose end could be seen, so a client has left when it
// ends its session, or has had no request or stream open for its idle time. Safe to use from many
// threads.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "api/mcp/request.h"
#include "base/worker_pool.h"

namespace provost::mcp {

// What a request's token and URL amount to.
struct Visitor {
  std::string holder;  // the same for all requests that may use the same sessions
  std::shared_ptr<const Assignment> assignment;
  Identify identify;
  Duration idle_time{};
};

class HttpClients {
 public:
  explicit HttpClients(const Backend& backend);

  // A client that is in no session yet.
  std::shared_ptr<Client> make(const Visitor& visitor) const;
  // Returns the session's id. Throws `unavailable` if the holder has too many that are busy.
  std::string open_session(const Visitor& visitor, std::shared_ptr<Client> client);
  // Both throw `not_found`, also for another holder's.
  std::shared_ptr<Client> in_session(const Visitor& visitor, const std::string& session_id);
  void end_session(const Visitor& visitor, const std::string& session_id);

  // All stateless requests of one holder for one environment are one client.
  std::shared_ptr<Client> stateless(const Visitor& visitor);

  // Closes those of one holder, or all.
  void close(const std::optional<std::string>& holder = {});

 private:
  struct Entry {
    std::shared_ptr<Client> client;
    Duration idle_time{};
    Clock::time_point left_at{};  // the start of the idleness that it has last been sent off for
  };
  using Key = std::pair<std::string, std::string>;  // the holder, and a session's id or a name

  void add(const Key& key, Entry entry);
  void watch(const std::stop_token& stop);

  const Backend& backend_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, Entry> entries_;
  WorkerPool workers_;
  std::jthread watcher_;
};

}  // namespace provost::mcp
