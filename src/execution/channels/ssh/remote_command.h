// One command on a connection that has logged in, with no input and no terminal.
#pragma once

#include <string>

#include "contract/channel.h"
#include "execution/channels/ssh/ssh_connection.h"

namespace provost {

// Throws only before the command is asked for.
ChannelReply run_remote_command(SshConnection& connection, const std::string& command_line);

}  // namespace provost
