// Works out the part of a sandbox that depends on the proposal: its workspace, mounts, toolchains,
// variables and the gateway's files.
#pragma once

#include "execution/providers/local/local_host.h"
#include "execution/providers/local/workspace_layout.h"

namespace provost {

// Throws `unsupported` for a spec that this host cannot give.
PlannedWorkspace plan_workspace(LocalHost& host, const std::string& environment_folder,
                                const EnvironmentSpec& spec,
                                const std::optional<NetworkSetUp>& network,
                                const SandboxLimits& limits, Layout& layout);

// What every command gets, as NAME=VALUE. `variables` come before the defaults.
std::vector<std::string> with_defaults(std::map<std::string, std::string> variables,
                                       std::vector<std::string> search_path = {});

}  // namespace provost
