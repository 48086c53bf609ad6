#include "execution/providers/guest_stream.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"
#include "base/unix_socket.h"

namespace provost {
namespace {

// -1 if it is no socket.
int socket_option(const Descriptor& socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

void wait_for_room(int stream, Duration patience) {
  pollfd room{stream, POLLOUT};
  if (poll(&room, 1, static_cast<int>(patience.count())) == 0) {
    throw GuestLost("the environment has stopped listening");
  }
}

}  // namespace

template <class Answer>
Answer read_answer(const Frame& frame) {
  try {
    return from_json_text<Answer>(frame.payload, "the guest's answer");
  } catch (const Error& error) {
    throw GuestLost(abbreviate(printable(error.what()), 1000));
  }
}

template CommandEnd read_answer(const Frame& frame);
template GuestActivity read_answer(const Frame& frame);
template GuestReady read_answer(const Frame& frame);

Destination read_destination(const Frame& frame) {
  auto destination = read_answer<Destination>(frame);
  if (!is_well_formed(destination)) {
    throw GuestLost("the environment named " + in_backticks(destination.host) + " as a host");
  }
  return destination;
}

GuestFailure read_failure(const Frame& frame) {
  auto failure = read_answer<GuestFailure>(frame);
  failure.message = abbreviate(printable(failure.message), 1000);
  return failure;
}

void GuestStream::send(std::string_view frame, std::span<const Descriptor> descriptors) const {
  if (!descriptors.empty()) {
    std::vector<int> numbers;
    for (const Descriptor& descriptor : descriptors) {
      numbers.push_back(descriptor.get());
    }
    wait_for_room(descriptor(), guest_patience);
    try {
      send_with_descriptors(descriptor(), frame.substr(0, 1), numbers);
    } catch (const SystemError& error) {
      throw GuestLost(std::string("the environment cannot be reached: ") + error.what());
    }
    frame.remove_prefix(1);
  }
  while (!frame.empty()) {
    const ssize_t count =
        ::send(descriptor(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      frame.remove_prefix(count);
    } else if (errno == EAGAIN || errno == EINTR) {
      wait_for_room(descriptor(), guest_patience);
    } else {
      throw GuestLost("the environment has ended unexpectedly");
    }
  }
}

bool GuestStream::receive() {
  // Only the frame that is still incomplete can have a claim to a descriptor from before.
  if (sockets_.size() > (decoder_.has_partial_frame() ? 1 : 0)) {
    throw GuestLost("the environment sent a descriptor that belongs to no frame");
  }
  return decoder_.feed_from(descriptor(), sockets_);
}

Descriptor GuestStream::take_socket() {
  if (sockets_.empty()) {
    throw GuestLost("the environment announced a connection and sent none");
  }
  Descriptor socket = std::move(sockets_.front());
  sockets_.erase(sockets_.begin());
  if (socket_option(socket, SO_TYPE) != SOCK_STREAM || socket_option(socket, SO_ACCEPTCONN) != 0) {
    throw GuestLost("the environment sent a descriptor that is no connection");
  }
  return socket;
}

void GuestStream::shrink() {
  if (!decoder_.has_partial_frame()) {
    const FrameDecoder large = std::exchange(decoder_, {});
  }
}

}  // namespace provost
