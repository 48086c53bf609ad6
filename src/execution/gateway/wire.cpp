#include "execution/gateway/wire.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/http/socket.h"

namespace provost {

std::optional<std::size_t> Wire::receive(std::span<char> buffer) {
  if (put_back_.empty()) {
    return receive_new(buffer);
  }
  const std::size_t count = put_back_.copy(buffer.data(), buffer.size());
  put_back_.erase(0, count);
  return count;
}

void Wire::send_all(std::string_view bytes, Leash& leash, Instant until) {
  bytes.remove_prefix(send(bytes));
  while (!bytes.empty() || has_unsent()) {
    if (!leash.wait_for(descriptor(), POLLOUT, until)) {
      throw WireBroken("it took no more bytes");
    }
    bytes.remove_prefix(send(bytes));
  }
}

std::size_t Wire::await_bytes(std::span<char> buffer, Leash& leash, Instant until) {
  std::optional<std::size_t> count = receive(buffer);
  for (; !count; count = receive(buffer)) {
    if (!leash.wait_for(descriptor(), POLLIN, until)) {
      throw WireBroken("it did not answer in time");
    }
  }
  return *count;
}

SocketWire::SocketWire(Descriptor socket, Leash* leash)
    : socket_(std::move(socket)), leash_(leash) {
  set_nonblocking(socket_.get());
  http::tune_tcp(socket_.get());
}

SocketWire::~SocketWire() {
  if (!is_in_order_) {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  }
}

std::size_t SocketWire::send(std::string_view bytes) {
  const auto move = [&](std::size_t most) {
    return ::send(socket_.get(), bytes.data(), most, MSG_NOSIGNAL);
  };
  return bytes.empty() ? 0 : transfer(traffic_.sent, bytes.size(), move).value_or(0);
}

void SocketWire::end_sending() {
  shutdown(socket_.get(), SHUT_WR);
}

std::optional<std::size_t> SocketWire::receive_into(int pipe, std::size_t most) {
  return take_in(most, [&](std::size_t size) {
    return splice(socket_.get(), nullptr, pipe, nullptr, size, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
  });
}

std::size_t SocketWire::send_from(int pipe, std::size_t size) {
  const auto move = [&](std::size_t most) {
    return splice(pipe, nullptr, socket_.get(), nullptr, most, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
  };
  return transfer(traffic_.sent, size, move).value_or(0);
}

std::optional<std::size_t> SocketWire::receive_new(std::span<char> buffer) {
  return take_in(buffer.size(),
                 [&](std::size_t most) { return recv(socket_.get(), buffer.data(), most, 0); });
}

bool SocketWire::is_at_urgent_mark() const {
  return sockatmark(socket_.get()) == 1;
}

std::optional<std::size_t> SocketWire::take_in(std::size_t wanted,
                                               const std::function<ssize_t(std::size_t)>& move) {
  // Silence and the end of the stream are within any limit.
  if (leash_ != nullptr && leash_->is_spent()) {
    char byte = 0;
    const ssize_t waiting = recv(socket_.get(), &byte, 1, MSG_PEEK);
    if (waiting == 0 || (waiting < 0 && errno == EAGAIN)) {
      return waiting == 0 ? std::optional<std::size_t>(0) : std::nullopt;
    }
  }
  return transfer(traffic_.received, wanted, move);
}

std::optional<std::size_t> SocketWire::transfer(std::uint64_t& total, std::size_t wanted,
                                                const std::function<ssize_t(std::size_t)>& move) {
  int failure = 0;
  const auto counted = [&](std::size_t most) {
    const ssize_t count = retry_interrupted([&] { return move(most); });
    failure = count < 0 ? errno : 0;
    total += std::max<ssize_t>(count, 0);
    return count;
  };
  const ssize_t count = leash_ != nullptr ? leash_->meter(wanted, counted) : counted(wanted);
  if (failure != 0 && failure != EAGAIN) {
    throw WireBroken(SystemError(failure, "use the connection").what());
  }
  return failure == 0 ? std::optional<std::size_t>(count) : std::nullopt;
}

}  // namespace provost
