// Places what the FileStore keeps for an environment, apart from its workspace.
#pragma once

#include <string>
#include <vector>

#include "execution/providers/local/layout.h"
#include "execution/providers/local/local_host.h"

namespace provost {

// Places the host folders of one stack, and returns where they are inside, in the same order.
std::vector<std::string> lay_out_stack(const std::vector<std::string>& folders,
                                       const std::string& name, Owner owner, Layout& layout);

// Places what the spec's snapshot holds of the storage's folder `part`, for use as lower layers.
// Returns them top first; none without a snapshot.
std::vector<std::string> lay_out_earlier_layers(const LocalHost& host, const EnvironmentSpec& spec,
                                                Layout& layout, const std::string& part);

// A writable overlay in which folders of the lower layers can be renamed. Returns its upper folder.
std::string lay_out_overlay(const std::string& target, const std::vector<std::string>& lower,
                            const std::string& part, Layout& layout, GuestSettings& guest);

// A lasting home, or the home and /tmp of a snapshot. They cover what was placed there before.
void lay_out_home_and_tmp(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout,
                          GuestSettings& guest);

// Throws `unsupported` for a target that the sandbox needs for itself.
void check_volume_targets(const EnvironmentSpec& spec);
void lay_out_volumes(const LocalHost& host, const EnvironmentSpec& spec, Layout& layout);

}  // namespace provost
