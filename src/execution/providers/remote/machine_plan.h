// What a spec asks of a machine and of the guest in it.
#pragma once

#include <optional>

#include "contract/egress.h"
#include "execution/providers/remote/engine.h"

namespace provost {

struct MachinePlan {
  MachineShape shape;
  Boundary boundary;
  RemotePlan guest;  // its disk limit leaves no room for the base yet
};

// Throws `unsupported` for a limit that is asked for and that the engine cannot enforce. `defaults`
// are the operator's.
MachinePlan plan_machine(MachineEngine& engine, const EnvironmentSpec& spec,
                         const ResourceBudget& defaults,
                         const std::optional<NetworkSetUp>& network);

// Of the local sandbox that has the same files, and runs only Provost's own programs on them.
EnvironmentSpec shadow_of(const EnvironmentSpec& spec);

// Throws NotStarted for what no remote guest can give it. Its variables follow the gateway's files.
Command for_remote_guest(Command command, const std::string& provider,
                         const std::string& gateway_files);

}  // namespace provost
