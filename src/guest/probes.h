// Program::probe, in a process that already has a command's rights and working folder.
#pragma once

#include <span>
#include <string>

#include "contract/probe.h"

namespace provost {

// Returns if it passes now, and else throws the reason. Not for ProbeKind::command.
void run_probe(const Probe& probe);

// Throws, naming the claim, unless this process is as confined as every command should be. Each of
// `forbidden` is "DEVICE:INODE:PATH", of a folder or file of the host that must not be there.
void check_confinement(bool is_in_image, std::span<const std::string> forbidden);

}  // namespace provost
