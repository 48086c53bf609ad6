// Turns a child of the guest into a command.
//
// With an image, the guest and the collector stay among the host's programs, and only commands
// have the image as their root. So nothing of the image is ever loaded with the guest's rights,
// and no path of a command leads to the private folder, whatever its capabilities.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "contract/guest_protocol.h"

namespace provost {

struct CommandSetting {
  std::vector<std::string> variables;
  std::string home;  // of its user, whatever its own variables say
};

// Takes on the command's root, user and working folder, and gives up the guest's privileges.
// Descriptors 0 to 2 must be the command's own by now.
CommandSetting become_command(const Command& command, const GuestSettings& settings);

// The names in /etc/passwd or /etc/group, for a process that has become a command.
std::map<unsigned, std::string> read_account_names(const std::string& path);

// For Provost's programs that write to the workspace: what they make belongs to the image's user.
void write_as_image_user(const ImageSettings& image);

// Opens a path as a command would find it. On failure the result is empty.
Descriptor open_in_image(int root, const std::string& path, int flags);

}  // namespace provost
