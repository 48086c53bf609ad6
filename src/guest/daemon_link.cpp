#include "guest/daemon_link.h"

#include <sys/socket.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "guest/door.h"

namespace provost {

DaemonLink::DaemonLink(Descriptor& stream) : stream_(stream) {
  set_nonblocking(stream_.get());
}

void DaemonLink::watch(std::span<pollfd, socket_count> sockets, bool has_more_to_send) const {
  const bool is_all_sent = outbox_.empty() && !has_more_to_send;
  sockets[0] = {stream_.get(), static_cast<short>(is_all_sent ? POLLIN : POLLIN | POLLOUT)};
  sockets[1] = {listener_.get(), POLLIN};
}

bool DaemonLink::receive(const std::function<void(const Frame&)>& handle) {
  if (!decoder_.feed_from(stream_.get(), descriptors_)) {
    return false;
  }
  while (const std::optional<Frame> frame = decoder_.next()) {
    handle(*frame);
  }
  return true;
}

bool DaemonLink::flush() {
  if (!stream_) {
    outbox_.clear();
  }
  if (outbox_.empty()) {
    return true;
  }
  const ssize_t count = send(stream_.get(), outbox_.data(), outbox_.size(), MSG_NOSIGNAL);
  if (count < 0) {
    return errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM;
  }
  outbox_.erase(0, count);
  return true;
}

std::vector<Descriptor> DaemonLink::take_descriptors(std::size_t count) {
  if (count > descriptors_.size()) {
    throw Error("the daemon announced a descriptor and sent none");
  }
  const auto end = descriptors_.begin() + static_cast<std::ptrdiff_t>(count);
  std::vector<Descriptor> taken(std::move_iterator(descriptors_.begin()), std::move_iterator(end));
  descriptors_.erase(descriptors_.begin(), end);
  return taken;
}

void DaemonLink::listen_on(Descriptor listener, std::string key_hash) {
  listener_ = std::move(listener);
  key_hash_ = std::move(key_hash);
  set_nonblocking(listener_.get());
}

Descriptor DaemonLink::accept() {
  if (!key_hash_.empty()) {
    return admit_at_door(listener_.get(), key_hash_);
  }
  return Descriptor(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

void DaemonLink::switch_to(Descriptor stream) {
  stream_ = std::move(stream);
  decoder_ = {};
  descriptors_.clear();
  outbox_.clear();
}

void DaemonLink::shrink() {
  outbox_.shrink_to_fit();
  if (!decoder_.has_partial_frame()) {
    const FrameDecoder large = std::exchange(decoder_, {});
  }
}

}  // namespace provost
