// Living environments, from their creation to their clean-up. All methods block, and are safe to
// call from many threads.
//
// A `reference` is an id or a name. One of another tenant, or for an agent one of another subject,
// throws `not_found`. What the state does not allow throws `conflict`, and names the state.
// What needs the processes or the files of another replica's environment throws Elsewhere.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "contract/environment_requests.h"
#include "harness/living/visit.h"

namespace provost {

class ChainAccess;
struct EnvironmentFilter;
struct LivingParts;
struct Services;

enum class Wait : std::uint8_t { until_ready, until_recorded };
enum class Unsaved : std::uint8_t { save, discard };

class Environments {
 public:
  // Sets `services.devices`.
  Environments(Services& services, ChainAccess& chain);
  Environments(const Environments&) = delete;
  Environments& operator=(const Environments&) = delete;
  ~Environments();

  // Takes up what the last daemon left, before its operations are settled.
  void recover();
  // After that: goes on with starts and clean-ups, and gives networks back, in the background.
  void finish_recovery();
  // Both for those that were another replica's, with `settle_operations` between them.
  void adopt(std::vector<EnvironmentRecord> records,
             const std::function<void()>& settle_operations);
  // Lets go of every environment, and leaves its processes running.
  void shut_down();

  // For the chain. Both throw `not_found` for the environment of a single operation.

  // From memory, and not redacted.
  std::shared_ptr<const EnvironmentRecord> find(const Identity& caller,
                                                const std::string& reference) const;
  Visit visit(const Identity& caller, const std::string& reference, Need need);

  // For whoever has checked the caller's right: by id, in any tenant. Null once it is gone.
  std::shared_ptr<const EnvironmentRecord> peek(const std::string& environment_id) const;

  // The authority under which it runs has been revoked. Stops it, and keeps its files.
  void withdraw(const std::string& tenant, const std::string& environment_id,
                const std::string& reason);
  // Does nothing unless this daemon has it in hand.
  void withdraw_own(const std::string& tenant, const std::string& environment_id,
                    const std::string& reason);

  // For callers. These three also serve the environment of a single operation.

  EnvironmentRecord show(const Identity& caller, const std::string& reference) const;
  std::vector<EnvironmentRecord> list(const Identity& caller,
                                      const EnvironmentFilter& filter) const;
  // Safe to repeat. Throws if its changes cannot be saved; it is then quarantined.
  EnvironmentRecord destroy(const Identity& caller, const std::string& reference,
                            Unsaved unsaved = Unsaved::save);

  EnvironmentRecord create(const Identity& caller, EnvironmentRequest request,
                           Wait wait = Wait::until_ready);
  EnvironmentRecord update(const Identity& caller, const std::string& reference,
                           const EnvironmentUpdate& update);
  EnvironmentRecord heartbeat(const Identity& caller, const std::string& reference);
  EnvironmentRecord pause(const Identity& caller, const std::string& reference);
  // Cancels its operations, ends its processes and keeps its files.
  EnvironmentRecord stop(const Identity& caller, const std::string& reference);
  EnvironmentRecord resume(const Identity& caller, const std::string& reference,
                           const ResumeRequest& request);
  EnvironmentRecord fork(const Identity& caller, const std::string& reference,
                         const ForkRequest& request, Wait wait = Wait::until_ready);

  SnapshotRecord snapshot(const Identity& caller, const std::string& reference,
                          const SnapshotRequest& request);
  // Newest first. With a reference, those of that environment.
  std::vector<SnapshotRecord> snapshots(const Identity& caller,
                                        const std::optional<std::string>& reference,
                                        std::size_t limit) const;
  SnapshotRecord show_snapshot(const Identity& caller, const std::string& snapshot_id) const;
  SnapshotRecord remove_snapshot(const Identity& caller, const std::string& snapshot_id);

 private:
  std::unique_ptr<LivingParts> parts_;
};

}  // namespace provost
