// The calls of capabilities: gives each its thread, comes back to those whose outcome is unknown,
// and does what people ask about one afterwards. Safe to use from many threads.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "contract/capability.h"
#include "harness/admission.h"
#include "harness/living/alarm_clock.h"

namespace provost {

class Dispatcher;
class OngoingCall;

class Calls {
 public:
  explicit Calls(Dispatcher& dispatcher);

  // Takes up what earlier daemons left unknown.
  void start();
  // The same again, after a take-over.
  void take_up_unknown();
  void stop() { alarms_.stop(); }

  std::vector<CapabilityOutline> outlines(const Identity& caller) const;

  // Returns once the call is under way.
  void launch(Admitted admitted, std::shared_ptr<Caught> caught);

  // For one that is not in flight: an unknown one is never sent again, a hand-off that nobody has
  // acted on ends, and a job that is overdue is stopped.
  void cancel(const std::string& tenant, const std::string& operation_id);

  // These throw `conflict` if the operation is in no state for it.
  std::shared_ptr<LiveOperation> reconcile(const Identity& caller, const std::string& operation_id);
  // Also for a command whose outcome is unknown. Never for an agent.
  std::shared_ptr<LiveOperation> resolve(const Identity& caller, const std::string& operation_id,
                                         const ResolutionRequest& word);

 private:
  // Returns when to come back, if at all.
  using Work = std::function<std::optional<Time>(OngoingCall&)>;
  // Sees the stored operation, and gives the work to do on it; or none.
  using Plan = std::function<Work(Operation&)>;

  void run(const std::shared_ptr<OngoingCall>& call, const Work& work);
  // Null if there is nothing to do. The operation that is in flight, if there is one.
  std::shared_ptr<LiveOperation> take_up(const std::string& tenant, const std::string& operation_id,
                                         const Plan& plan);
  void make_own(const std::string& tenant, const std::string& operation_id);
  void come_back(const std::string& tenant, const std::string& operation_id);

  Dispatcher& dispatcher_;
  Services& services_;
  std::mutex taking_up_;
  AlarmClock alarms_;
};

// What recovery makes of a call that was dispatched when its daemon stopped.
void mark_interrupted(Operation& operation);

}  // namespace provost
