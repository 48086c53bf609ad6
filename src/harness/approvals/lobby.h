// Where callers wait for operations that are parked for an approval. A parked operation that nobody
// waits for costs no thread and no descriptor. Safe to use from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "harness/live_operation.h"
#include "harness/submit_options.h"

namespace provost {

class Lobby {
 public:
  // The same object for all who wait, and for the chain once it goes on. With `options`, the
  // operation cannot go on without them, and both are kept until leave().
  std::shared_ptr<LiveOperation> join(const Operation& operation,
                                      std::optional<SubmitOptions> options = {});
  std::optional<SubmitOptions> options_of(const Operation& operation) const;
  // Call it after the ledger has ceased to say `awaiting_approval`.
  void leave(const Operation& operation);
  // It has become another replica's. Those who wait are told to ask again.
  void send_away(const std::string& tenant, const std::string& operation_id);

  // Those who wait, now or later, are told that the daemon is stopping.
  void close();

 private:
  struct Seat {
    std::weak_ptr<LiveOperation> live;
    std::shared_ptr<LiveOperation> kept;
    std::optional<SubmitOptions> options;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Seat> seats_;
  bool is_closed_ = false;
};

}  // namespace provost
