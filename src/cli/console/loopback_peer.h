// Whose program has made a TCP connection within this machine.
#pragma once

namespace provost::cli {

// Whether it is this process's user, the one who ran it with sudo, or root. The socket is IPv4.
bool is_own_user_at_other_end(int socket);

}  // namespace provost::cli
