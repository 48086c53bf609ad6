// Stream sockets as HTTP uses them. Nothing here raises SIGPIPE.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/http/url.h"

namespace provost::http {

// The host is a numeric address, `localhost`, or a name that `getent ahosts` knows. A static
// program cannot load the C library's resolver modules itself.
Descriptor connect_to_host(const HostPort& address);

struct TcpListener {
  Descriptor socket;
  HostPort address;  // with the port that was really bound
};
TcpListener listen_on_host(const HostPort& address);

// Sends small writes at once, and notices a peer that vanished without closing.
void tune_tcp(int socket);

// Sends what fits without waiting, and returns how much that was. Throws ConnectionLost.
std::size_t send_some(int socket, std::string_view bytes);

// Throws ConnectionLost, also if the peer takes nothing for as long as `patience`.
void send_all(int socket, std::string_view bytes, std::optional<Duration> patience = {});

// The bytes of one read; empty at the end of the input or if the peer is gone. Nothing if the
// socket is non-blocking and has none yet.
std::optional<std::string_view> receive_some(int socket, std::span<char> buffer);

}  // namespace provost::http
