#include "guest/door.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "base/unix_socket.h"

namespace provost {
namespace {

constexpr auto longest_start_of_guest = std::chrono::seconds(30);

// Calls bind() or connect().
int at_door(int socket, int (*call)(int, const sockaddr*, socklen_t)) {
  constexpr std::string_view name = "provost-guest";
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], name.size());
  return call(socket, reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + name.size());
}

Descriptor datagram_socket() {
  return Descriptor(check_call(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
}

}  // namespace

Descriptor open_door() {
  Descriptor door = datagram_socket();
  check_call(at_door(door.get(), bind), "wait for the daemon");
  set_nonblocking(door.get());
  return door;
}

Descriptor admit_at_door(int door, const std::string& key_hash) {
  std::array<char, 256> key;
  std::vector<Descriptor> streams;
  try {
    const std::size_t size = receive_with_descriptors(door, key, streams);
    if (streams.size() != 1 || sha256({key.data(), size}) != key_hash) {
      // Or closing one could wait for as long as its sender likes.
      for (const Descriptor& stream : streams) {
        const linger never{};
        setsockopt(stream.get(), SOL_SOCKET, SO_LINGER, &never, sizeof never);
      }
      return {};
    }
    set_nonblocking(streams.front().get());
    return std::move(streams.front());
  } catch (const SystemError&) {
    return {};
  }
}

Descriptor knock_at_door(const std::string& key) {
  const Descriptor socket = datagram_socket();
  const auto deadline = std::chrono::steady_clock::now() + longest_start_of_guest;
  while (at_door(socket.get(), connect) < 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw SystemError(errno, "reach the guest");
    }
    std::this_thread::sleep_for(Duration(2));
  }
  auto [own, guests] = make_socket_pair(SOCK_STREAM);
  send_with_descriptors(socket.get(), key, std::array{guests.get()});
  return std::move(own);
}

}  // namespace provost
