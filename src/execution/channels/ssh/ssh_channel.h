// The SSH channel: one command on a host whose key is pinned.
//
// Exit code 0 is `succeeded`; another code or a signal is `failed`. Whatever goes wrong before the
// command is asked for is `not_sent`, and after that `unknown`.
#pragma once

#include "contract/channel.h"
#include "execution/channels/errand.h"

namespace provost {

// Does not throw.
ChannelReply run_ssh(const SshCall& call, Errand& errand);

// Throws `invalid`. The call may hold placeholders.
void validate_ssh_call(const SshCall& call);

}  // namespace provost
