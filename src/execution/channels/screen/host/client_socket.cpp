#include "execution/channels/screen/host/client_socket.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>

#include "base/error.h"
#include "base/frame.h"

namespace provost {
namespace {

constexpr std::size_t largest_client_piece = mebibyte;
// Beyond the first, the client's commands wait. Beyond the second, it is let go.
constexpr std::size_t easy_backlog = 8 * mebibyte;
constexpr std::size_t largest_backlog = 2 * largest_client_message;

}  // namespace

ClientSocket::ClientSocket(Descriptor socket, int poller)
    : socket_(std::move(socket)), poller_(poller) {
  epoll_event none{};
  check_call(::epoll_ctl(poller_, EPOLL_CTL_ADD, socket_.get(), &none), "watch a client");
  flush();
}

ClientSocket::~ClientSocket() {
  release();
}

Descriptor ClientSocket::release() {
  if (!socket_) {
    return {};
  }
  ::epoll_ctl(poller_, EPOLL_CTL_DEL, socket_.get(), nullptr);
  pollfd state{socket_.get(), 0, 0};
  if (::poll(&state, 1, 0) != 0) {
    socket_.close();
  }
  return std::move(socket_);
}

void ClientSocket::send(ScreenFrame type, std::string_view payload) {
  has_ended_ = has_ended_ || backlog() > largest_backlog;
  if (has_ended_ && type == ScreenFrame::messages) {
    return;
  }
  do {
    const std::string_view piece = payload.substr(0, largest_client_piece);
    append_frame(output_, {static_cast<std::uint8_t>(type), 0, piece});
    payload.remove_prefix(piece.size());
  } while (!payload.empty());
  flush();
}

void ClientSocket::flush() {
  if (!output_.empty()) {
    const ssize_t count =
        ::send(socket_.get(), output_.data() + sent_, backlog(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
      has_ended_ = true;
      sent_ = output_.size();
    }
    sent_ += std::max<ssize_t>(count, 0);
    if (sent_ >= backlog()) {
      output_.erase(0, std::exchange(sent_, 0));
    }
  }
  epoll_event wanted{};
  wanted.events |= output_.empty() ? 0U : std::uint32_t{EPOLLOUT};
  wanted.events |= has_ended_ || backlog() > easy_backlog ? 0U : std::uint32_t{EPOLLIN};
  if (std::exchange(watched_, std::uint32_t{wanted.events}) != wanted.events) {
    ::epoll_ctl(poller_, EPOLL_CTL_MOD, socket_.get(), &wanted);
  }
}

std::vector<std::string> ClientSocket::transfer() {
  std::vector<std::string> messages;
  if ((watched_ & EPOLLIN) != 0) {
    std::array<char, 256 * kibibyte> buffer;
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    std::string_view rest(buffer.data(), std::max<ssize_t>(count, 0));
    for (std::size_t end = rest.find('\0'); end != std::string_view::npos; end = rest.find('\0')) {
      messages.push_back(std::exchange(input_, {}).append(rest.substr(0, end)));
      rest.remove_prefix(end + 1);
    }
    input_.append(rest);
    has_ended_ = has_ended_ || count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR) ||
                 input_.size() > largest_client_message;
  }
  flush();
  return messages;
}

}  // namespace provost
