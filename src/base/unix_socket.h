// Unix sockets: pairs, named sockets, and descriptors sent across them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/descriptor.h"

namespace provost {

// `type` is SOCK_STREAM or SOCK_SEQPACKET.
std::pair<Descriptor, Descriptor> make_socket_pair(int type);

// Both accept paths longer than a socket address can hold.
Descriptor listen_on_path(const std::string& path);
// Empty if nobody listens there.
Descriptor connect_to_path(const std::string& path);

// Lets a writer get a few large blocks ahead of its reader, so that they need not take turns. The
// kernel caps it. A TCP socket sizes itself, and is left alone.
void widen_socket(int socket);

// Sends all of `bytes`, which must not be empty. The descriptors travel with the first byte.
void send_with_descriptors(int socket, std::string_view bytes, std::span<const int> descriptors);

// One read, appending the descriptors that came with it. Returns 0 at the end of the input.
std::size_t receive_with_descriptors(int socket, std::span<char> buffer,
                                     std::vector<Descriptor>& descriptors);

}  // namespace provost
