#include "base/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "base/error.h"

namespace provost {
namespace {

constexpr std::size_t most_descriptors = 253;  // the kernel's SCM_MAX_FD

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> bytes{};
};

// A path that does not fit in sockaddr_un is reached through a descriptor of its folder.
class Address {
 public:
  explicit Address(std::string path) {
    if (path.size() >= sizeof address_.sun_path) {
      const std::size_t slash = path.rfind('/');
      folder_ = Descriptor(open(path.substr(0, slash).c_str(), O_PATH | O_CLOEXEC));
      path = "/proc/self/fd/" + std::to_string(folder_.get()) + path.substr(slash);
    }
    path.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Descriptor folder_;
  sockaddr_un address_{.sun_family = AF_UNIX};
};

Descriptor make_socket() {
  return Descriptor(check_call(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

}  // namespace

std::pair<Descriptor, Descriptor> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  check_call(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor listen_on_path(const std::string& path) {
  const Address address(path);
  Descriptor listener = make_socket();
  check_call(bind(listener.get(), address.get(), sizeof(sockaddr_un)), "bind", path);
  check_call(listen(listener.get(), SOMAXCONN), "listen on", path);
  return listener;
}

Descriptor connect_to_path(const std::string& path) {
  const Address address(path);
  Descriptor connection = make_socket();
  const int result = retry_interrupted(
      [&] { return connect(connection.get(), address.get(), sizeof(sockaddr_un)); });
  if (result < 0 && (errno == ENOENT || errno == ECONNREFUSED)) {
    return {};
  }
  check_call(result, "connect to", path);
  return connection;
}

void widen_socket(int socket) {
  const int size = 1 << 20;
  int domain = 0;
  socklen_t length = sizeof domain;
  if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0 && domain == AF_UNIX) {
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
  }
}

void send_with_descriptors(int socket, std::string_view bytes, std::span<const int> descriptors) {
  if (descriptors.size() > most_descriptors) {
    throw Error("cannot send more than 253 descriptors at once");
  }
  ControlBuffer control;
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  if (!descriptors.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    auto* header = reinterpret_cast<cmsghdr*>(control.bytes.data());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  }
  const auto call = [&] { return sendmsg(socket, &message, MSG_NOSIGNAL); };
  write_all(socket, bytes.substr(check_call(retry_interrupted(call), "send on a socket")));
}

std::size_t receive_with_descriptors(int socket, std::span<char> buffer,
                                     std::vector<Descriptor>& descriptors) {
  ControlBuffer control;
  iovec part{buffer.data(), buffer.size()};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  const auto call = [&] { return recvmsg(socket, &message, MSG_CMSG_CLOEXEC); };
  const std::size_t count = check_call(retry_interrupted(call), "receive on a socket");
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; at < header->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(header) + at, sizeof number);
      descriptors.emplace_back(number);
    }
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0) {
    throw SystemError(EMFILE, "receive descriptors");
  }
  return count;
}

}  // namespace provost
