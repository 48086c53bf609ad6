// A local environment: a sandbox on the files of its folder, and another if that one is lost.
#pragma once

#include <memory>

#include "contract/provider.h"
#include "execution/providers/local/command_cgroups.h"
#include "execution/providers/local/in_place.h"
#include "execution/providers/local/sandbox.h"

namespace provost {

class LocalEnvironment : public Environment {
 public:
  // `prepared` is a sandbox with these limits, or null.
  LocalEnvironment(LocalHost& host, EnvironmentFolder folder, EnvironmentSpec spec,
                   std::optional<NetworkSetUp> network, const SandboxLimits& limits,
                   std::unique_ptr<Sandbox> prepared);

  const Boundary& boundary() const override { return boundary_; }
  WorkspaceLayers layers() const override { return layers_; }
  Ending run(const Command& command, const CommandLinks& links) override;
  bool may_have_changed() override { return may_have_changed_; }

  // For turning one that has run nothing into a living environment.
  Sandbox& sandbox() { return *sandbox_; }
  const SandboxLimits& limits() const { return limits_; }

 private:
  void start();
  CommandEnd run_in_guest(const Command& command, const CommandLinks& links,
                          const CommandCgroup& own);
  void disarm(const Command& command, const CommandLinks& links) const;
  void name_limit_met(Ending& ending);

  LocalHost& host_;
  EnvironmentFolder folder_;
  EnvironmentSpec spec_;
  std::optional<NetworkSetUp> network_;
  SandboxLimits limits_;
  Boundary boundary_;
  std::unique_ptr<Sandbox> sandbox_;
  CommandCgroups command_cgroups_{host_.cgroups, folder_};
  WorkspaceLayers layers_;
  GitEntries git_entries_;  // of a folder that is written in place, at the start
  LimitEvents events_seen_;
  std::uint64_t peak_seen_ = 0;
  bool may_have_changed_ = true;
};

}  // namespace provost
