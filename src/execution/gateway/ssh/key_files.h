// The files in which SSH keys are kept.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "execution/gateway/ssh/ssh_key.h"

namespace provost {

// A file in OpenSSH's format or in PEM, without a passphrase. Throws `invalid`, with the fix and
// without quoting the file.
SshKey read_private_key(std::string_view text);

// The public blobs of the keys that a known_hosts file trusts, whatever hosts it names them for.
// Certificate authorities and lines that hold no key are left out.
std::set<std::string> read_host_keys(std::string_view known_hosts);

}  // namespace provost
