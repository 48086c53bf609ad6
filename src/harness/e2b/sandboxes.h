// The life of E2B sandboxes. All that they are given or do goes through their environments, and so
// through the chain. All methods block, and are safe to call from many threads.
//
// A sandbox that is gone, is another tenant's or, for an agent, another subject's throws
// `not_found`.
//
// Timeouts and retention are kept here. The hard lifetime of the environment is what policy has
// allowed, and ends it when no daemon is there.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "contract/resource_sample.h"
#include "harness/e2b/sandbox_book.h"
#include "harness/e2b/snapshots.h"
#include "harness/living/alarm_clock.h"

namespace provost::e2b {

struct SandboxRequest {
  std::string idempotency_key;  // sent again with it, the request gives the first sandbox
  std::string request_hash;
  std::string template_id;
  Duration timeout = usual_timeout;
  std::map<std::string, std::string> metadata;
  std::map<std::string, std::string> env;
  ResourceBudget budget;
  std::vector<VolumeSpec> volumes;
  Lifecycle lifecycle;  // no retention: the operator's hard lifetime
  EgressWish egress;
  Audiences audiences;
  Ingress ingress;
};

// Something was asked of the inside of a sandbox that is paused or gone. E2B answers that with 502.
class Away : public Error {
 public:
  explicit Away(const std::string& message) : Error(ErrorKind::not_found, message) {}

  // The clients tell by "was not found" that it does not run, and is not just out of reach.
  static Away paused(const std::string& sandbox_id) {
    return Away("the sandbox " + sandbox_id +
                " was not found among those that run: it is paused, so connect to it first");
  }
};

enum class Processes : std::uint8_t { keep, end };

class Sandboxes {
 public:
  // Takes up the timeouts that an earlier daemon left.
  explicit Sandboxes(Parts& parts);
  Sandboxes(const Sandboxes&) = delete;
  Sandboxes& operator=(const Sandboxes&) = delete;
  ~Sandboxes() { alarms_.stop(); }

  Sandbox create(const Identity& caller, SandboxRequest request);
  Sandbox fork(const Identity& caller, const std::string& sandbox_id, Duration timeout,
               const std::string& idempotency_key);
  NamedSnapshot snapshot(const Identity& caller, const std::string& sandbox_id,
                         const std::string& name, const std::string& idempotency_key);

  Sandbox show(const Identity& caller, const std::string& sandbox_id) const;
  // In no order.
  std::vector<Sandbox> list(const Identity& caller) const;
  // For requests that name no caller.
  const SandboxBook& book() const { return book_; }

  // For work inside: one that runs, if need be by resuming one that allows that. Throws Away.
  Sandbox enter(const Identity& caller, const std::string& sandbox_id);
  // Resumes one that is paused. The timeout of one that runs is only ever lengthened.
  Sandbox connect(const Identity& caller, const std::string& sandbox_id, Duration timeout,
                  Processes processes);

  void set_timeout(const Identity& caller, const std::string& sandbox_id, Duration timeout);
  // Nothing: as long as an environment can live.
  void set_retention(const Identity& caller, const std::string& sandbox_id,
                     std::optional<Duration> retention);
  void set_egress(const Identity& caller, const std::string& sandbox_id, const EgressWish& wish);
  // False if it was paused already.
  bool pause(const Identity& caller, const std::string& sandbox_id, Processes processes);
  void kill(const Identity& caller, const std::string& sandbox_id);

  // Measures one that runs. Returns the latest samples that this daemon has taken, oldest first.
  std::vector<ResourceSample> measure(const Identity& caller, const std::string& sandbox_id);

 private:
  static void require_right_to_change(const Identity& caller);
  static void note_holder(SandboxRecord& record, const Identity& caller);

  // Gives the record its id.
  SandboxBook::Hold take_id(const Identity& caller, SandboxRecord& record);
  std::optional<Sandbox> find_first(const Identity& caller, const SandboxRecord& wanted);
  Sandbox enrol(const Identity& caller, SandboxRecord record, const EnvironmentRecord& made);
  // These need the sandbox's Hold.
  Sandbox save(SandboxRecord record, Durability durability = Durability::synced);
  Sandbox resume(const Identity& caller, const Sandbox& sandbox, Duration timeout);
  void lengthen_life(const Identity& caller, const Sandbox& sandbox, Time end);
  void suspend(const Identity& caller, const Sandbox& sandbox, Processes processes);
  void time_out(const Sandbox& sandbox);
  void forget(const std::string& sandbox_id);

  void ring(const std::string& sandbox_id);

  Parts& parts_;
  SandboxBook book_;
  std::mutex samples_mutex_;
  std::map<std::string, std::vector<ResourceSample>> samples_;
  AlarmClock alarms_;
};

}  // namespace provost::e2b
