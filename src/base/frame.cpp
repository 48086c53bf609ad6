#include "base/frame.h"

#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/unix_socket.h"

namespace provost {
namespace {

constexpr std::size_t largest_read = 256 * kibibyte;

void append_number(std::string& stream, std::size_t number) {
  for (int shift = 24; shift >= 0; shift -= 8) {
    stream += static_cast<char>(number >> shift);
  }
}

std::uint32_t read_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4)) {
    number = number << 8 | static_cast<unsigned char>(byte);
  }
  return number;
}

// Reads grow with the traffic, so a quiet stream keeps a small buffer.
std::size_t next_read_size(std::size_t size, std::size_t count) {
  return count == size && size < largest_read ? size * 4 : size;
}

void check_size(std::size_t size) {
  if (size > largest_frame_payload) {
    throw Error(ErrorKind::too_large, "a frame of " + format_size(size) + " is over the limit of " +
                                          format_size(largest_frame_payload));
  }
}

}  // namespace

void append_frame(std::string& stream, const Frame& frame) {
  check_size(frame.payload.size());
  stream += static_cast<char>(frame.type);
  append_number(stream, frame.channel);
  append_number(stream, frame.payload.size());
  stream += frame.payload;
}

void FrameDecoder::feed(std::string_view bytes) {
  make_room(bytes.size());
  end_ += bytes.copy(&buffer_[end_], bytes.size());
}

bool FrameDecoder::feed_from(int descriptor) {
  make_room(read_size_);
  const ssize_t count =
      retry_interrupted([&] { return read(descriptor, &buffer_[end_], read_size_); });
  if (count < 0 && (errno == EAGAIN || errno == ECONNRESET)) {
    return errno == EAGAIN;
  }
  end_ += check_call(count, "read frames");
  read_size_ = next_read_size(read_size_, count);
  return count > 0;
}

bool FrameDecoder::feed_from(int socket, std::vector<Descriptor>& descriptors) {
  make_room(read_size_);
  try {
    const std::size_t count =
        receive_with_descriptors(socket, {&buffer_[end_], read_size_}, descriptors);
    end_ += count;
    read_size_ = next_read_size(read_size_, count);
    return count > 0;
  } catch (const SystemError& error) {
    if (error.code() != EAGAIN && error.code() != ECONNRESET) {
      throw;
    }
    return error.code() == EAGAIN;
  }
}

std::optional<Frame> FrameDecoder::next() {
  const std::string_view pending = std::string_view(buffer_).substr(start_, end_ - start_);
  if (pending.size() < frame_header_size) {
    return std::nullopt;
  }
  const std::size_t size = read_number(pending.substr(5));
  check_size(size);
  if (pending.size() < frame_header_size + size) {
    return std::nullopt;
  }
  start_ += frame_header_size + size;
  return Frame{static_cast<std::uint8_t>(pending[0]), read_number(pending.substr(1)),
               pending.substr(frame_header_size, size)};
}

void FrameDecoder::make_room(std::size_t size) {
  // A large buffer holds a few reads, so that the start of a frame is seldom moved.
  const bool is_large = size == largest_read;
  if (start_ > 0 && (!is_large || start_ == end_ || end_ + size > 4 * largest_read)) {
    std::memmove(buffer_.data(), &buffer_[start_], end_ - start_);
    end_ -= start_;
    start_ = 0;
  }
  if (buffer_.size() < end_ + size) {
    buffer_.resize(end_ + size);
  }
}

}  // namespace provost
