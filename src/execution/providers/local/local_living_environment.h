// A local environment that outlives the daemon. Its folder holds all that a later one needs.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "execution/providers/guest_environment.h"
#include "execution/providers/local/command_cgroups.h"
#include "execution/providers/local/local_environment.h"

namespace provost {

// How a living guest was started.
struct GuestRecord {
  std::string process;  // its Process::identity()
  bool is_in_image = false;
  Boundary boundary;
  WorkspaceLayers layers;
  std::map<std::string, CgroupParent> cgroups;  // by the name of the controller
  CgroupLimits command_limits;
  CgroupLimits own_program_limits;

  static void describe(auto& self, auto& field) {
    field("process", self.process);
    field("is_in_image", self.is_in_image);
    field("boundary", self.boundary);
    field("layers", self.layers);
    field("cgroups", self.cgroups);
    field("command_limits", self.command_limits);
    field("own_program_limits", self.own_program_limits);
  }
};

class LocalLivingEnvironment : public GuestEnvironment {
 public:
  static std::unique_ptr<LivingEnvironment> take_over(LocalHost& host, StreamWatcher& watcher,
                                                      const EnvironmentFolder& folder,
                                                      const EnvironmentSpec& spec,
                                                      LocalEnvironment& started,
                                                      std::optional<Time> expires_at);
  // Null if no guest is there, or one that cannot be used, which is then stopped.
  static std::unique_ptr<LivingEnvironment> attach(LocalHost& host, StreamWatcher& watcher,
                                                   const EnvironmentFolder& folder);

  LocalLivingEnvironment(LocalHost& host, const EnvironmentFolder& folder, GuestRecord record,
                         std::shared_ptr<LivingConnection> guest);

  const Boundary& boundary() const override { return record_.boundary; }
  WorkspaceLayers layers() const override { return record_.layers; }
  Ending run(const Command& command, const CommandLinks& links) override;
  void check_boundary() override;

 private:
  class RoomForOwnProgram;

  CommandEnd run_in_guest(const Command& command, const CommandLinks& links,
                          const CommandCgroup& own);

  LocalHost& host_;
  GuestRecord record_;
  CommandCgroups command_cgroups_;

  std::mutex mutex_;
  Cgroup cgroup_;
  int programs_with_room_ = 0;
  LimitEvents events_claimed_;  // by the commands that were said to have met them
};

}  // namespace provost
