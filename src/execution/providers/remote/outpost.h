// An environment on another provider. Its commands run in a machine there. Its files are also in a
// local sandbox with the same id, its shadow, which runs only Provost's own programs: the machine
// is filled from the shadow, and its changes are gathered back before anybody reads them. So
// patches, artifacts and snapshots are made in one way for all providers, and by nothing that they
// control.
#pragma once

#include <memory>
#include <mutex>

#include "contract/living_environment.h"
#include "execution/providers/remote/machine_plan.h"
#include "execution/providers/remote/mirroring.h"
#include "execution/providers/remote/outpost_note.h"
#include "execution/providers/remote/station.h"

namespace provost {

class LivingConnection;
class LocalProvider;

// Safe to use from many threads. Each method takes its turn.
class Outpost {
 public:
  // `station` is null if its provider is no longer configured.
  Outpost(std::string id, OutpostNote note, Station* station, LocalProvider& local,
          const std::string& folder, FleetCommons* commons);

  OutpostNote note() const;
  // Durably, and for the other replicas too.
  void save_note();

  // Each needs it to have no machine, and gives it one that has its files.
  GuestConnection start(const EnvironmentSpec& spec, const std::optional<NetworkSetUp>& network);
  // `memory` is the note of the environment of which the spec's snapshot has the processes.
  std::shared_ptr<LivingConnection> start_living(const EnvironmentSpec& spec,
                                                 const std::optional<NetworkSetUp>& network,
                                                 std::optional<Time> expires_at,
                                                 const std::optional<OutpostNote>& memory);
  // Null unless a living guest is there.
  std::shared_ptr<LivingConnection> attach();

  // No command may be able to write meanwhile. `run` reaches the machine's guest.
  void gather(const RunCommand& run);
  // The same through a living guest. Of a stopped environment, it takes what is still out there.
  void gather();
  // For an environment of one operation, whose shadow stays open until close_shadow().
  Environment& shadow();
  void close_shadow();
  // Gathers first.
  Ending collect_living(const Command& command, const CommandLinks& links);
  void keep_memory(const std::string& memory_snapshot);

  // As Provider has them. Files that cannot be gathered stay in a machine that runs no command.
  void stop();
  void destroy();

 private:
  Station& station() const;
  MirrorRequest mirror_request() const;
  GuestConnection obtain_machine(const EnvironmentSpec& spec, MachinePlan& plan);
  std::shared_ptr<LivingConnection> restore(const MachinePlan& plan, const OutpostNote& memory);
  std::shared_ptr<LivingConnection> keep(GuestStream stream);
  std::optional<GuestStream> quiet_machine();
  void retire_machine(std::optional<GuestStream> idle);

  std::string id_;
  Station* station_;
  LocalProvider& local_;
  std::string folder_;
  FleetCommons* commons_;  // null for a lone daemon

  mutable std::recursive_mutex mutex_;
  OutpostNote note_;
  std::unique_ptr<Environment> shadow_;
  std::weak_ptr<LivingConnection> living_;

  std::string shared_text_;  // as the other replicas have the note

  mutable std::mutex shown_mutex_;  // so that a look at the note waits for no machine
  OutpostNote shown_note_;
};

// The file of an environment's note, below the folder of all outposts.
std::string note_file_of(const std::string& folder, const std::string& id);

}  // namespace provost
