// A local environment that outlives the daemon. Its folder holds all that a later one needs.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "contract/living_environment.h"
#include "execution/providers/living_connection.h"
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

class LocalLivingEnvironment : public LivingEnvironment {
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
  LocalLivingEnvironment(const LocalLivingEnvironment&) = delete;
  LocalLivingEnvironment& operator=(const LocalLivingEnvironment&) = delete;
  ~LocalLivingEnvironment() override { guest_->close(); }

  const Boundary& boundary() const override { return record_.boundary; }
  WorkspaceLayers layers() const override { return record_.layers; }
  Ending run(const Command& command, const CommandLinks& links) override;
  bool may_have_changed() override { return true; }

  void set_egress(std::shared_ptr<Egress> egress) override {
    guest_->set_egress(std::move(egress));
  }
  bool is_busy() const override { return guest_->is_busy(); }
  bool is_alive() const override { return guest_->is_alive(); }
  void on_change(std::function<void()> listener) override {
    guest_->on_change(std::move(listener));
  }
  void forget(const std::string& command_id) override { guest_->forget(command_id); }
  void freeze() override { guest_->freeze(); }
  void thaw() override { guest_->thaw(); }
  Descriptor connect(std::uint16_t port) override { return guest_->connect(port); }
  void check_boundary() override;
  void set_expiry(std::optional<Time> expires_at) override { guest_->set_expiry(expires_at); }
  void detach() override { guest_->close(); }

 private:
  class RoomForOwnProgram;

  CommandEnd run_in_guest(const Command& command, const CommandLinks& links,
                          const CommandCgroup& own);
  void name_limit_met(CommandEnd& end, const LimitEvents& before);

  LocalHost& host_;
  GuestRecord record_;
  std::shared_ptr<LivingConnection> guest_;
  CommandCgroups command_cgroups_;

  std::mutex mutex_;
  Cgroup cgroup_;
  int programs_with_room_ = 0;
  LimitEvents events_claimed_;  // by the commands that were said to have met them
};

}  // namespace provost
