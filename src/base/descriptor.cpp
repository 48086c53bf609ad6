#include "base/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "base/units.h"

namespace provost {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  if (this != &other) {
    close();
    number_ = other.release();
  }
  return *this;
}

void Descriptor::close() {
  if (number_ >= 0) {
    ::close(release());
  }
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check_call(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor duplicate(int descriptor) {
  return Descriptor(check_call(fcntl(descriptor, F_DUPFD_CLOEXEC, 3), "duplicate a descriptor"));
}

void set_nonblocking(int descriptor) {
  const int flags = check_call(fcntl(descriptor, F_GETFL), "read a descriptor's flags");
  check_call(fcntl(descriptor, F_SETFL, flags | O_NONBLOCK), "set a descriptor's flags");
}

std::size_t read_some(int descriptor, std::span<char> buffer) {
  const auto call = [&] { return read(descriptor, buffer.data(), buffer.size()); };
  return check_call(retry_interrupted(call), "read");
}

std::string read_at(int descriptor, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const auto call = [&] {
      return pread(descriptor, &bytes[filled], size - filled, static_cast<off_t>(offset + filled));
    };
    const std::size_t count = check_call(retry_interrupted(call), "read");
    if (count == 0) {
      break;
    }
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

void read_blocks(int descriptor, const std::function<void(std::string_view)>& consume) {
  std::array<char, 64 * kibibyte> block;
  while (const std::size_t count = read_some(descriptor, block)) {
    consume({block.data(), count});
  }
}

std::string read_to_end(int descriptor, std::size_t limit, std::string_view what) {
  std::string bytes;
  read_blocks(descriptor, [&](std::string_view block) {
    if (block.size() > limit - bytes.size()) {
      throw Error(ErrorKind::too_large,
                  std::string(what) + " is larger than the limit of " + format_size(limit));
    }
    bytes += block;
  });
  return bytes;
}

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        retry_interrupted([&] { return write(descriptor, bytes.data(), bytes.size()); });
    if (count < 0 && errno == EAGAIN) {
      pollfd room{.fd = descriptor, .events = POLLOUT};
      poll(&room, 1, -1);
      continue;
    }
    bytes.remove_prefix(check_call(count, "write"));
  }
}

bool wait_readable(int descriptor, Duration timeout) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  const auto milliseconds = static_cast<int>(
      std::clamp<Duration::rep>(timeout.count(), 0, std::numeric_limits<int>::max()));
  return check_call(retry_interrupted([&] { return poll(&wanted, 1, milliseconds); }), "poll") > 0;
}

Wakeup::Wakeup() : event_(check_call(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")) {}

void Wakeup::wake() const {
  eventfd_write(event_.get(), 1);
}

void Wakeup::clear() const {
  eventfd_t count = 0;
  eventfd_read(event_.get(), &count);
}

}  // namespace provost
