// One local sandbox: a guest in its own namespaces and cgroups, on the files of its folder.
#pragma once

#include <optional>
#include <string>

#include "contract/provider.h"
#include "execution/providers/guest_connection.h"
#include "execution/providers/local/cgroup.h"
#include "execution/providers/local/environment_folder.h"
#include "execution/providers/local/local_host.h"

namespace provost {

class LocalEnvironment : public Environment {
 public:
  LocalEnvironment(LocalHost& host, const std::string& environment_id, EnvironmentSpec spec);

  const Boundary& boundary() const override { return boundary_; }
  WorkspaceLayers layers() const override { return layers_; }
  Ending run(const Command& command, const CommandLinks& links) override;
  bool may_have_changed() override { return may_have_changed_; }

 private:
  struct RunningGuest {
    Process process;
    GuestConnection connection;
  };

  void start();
  RunningGuest& launch_guest();
  void name_limit_met(Ending& ending);

  LocalHost& host_;
  EnvironmentSpec spec_;
  SandboxLimits limits_;
  Boundary boundary_;
  EnvironmentFolder folder_;
  Cgroup cgroup_;
  WorkspaceLayers layers_;
  LimitEvents events_seen_;
  bool may_have_changed_ = true;
  std::optional<RunningGuest> guest_;
};

}  // namespace provost
