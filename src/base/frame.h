// Frames on a byte stream: a type byte, a 32-bit channel and a 32-bit payload size, both
// big-endian, then the payload. Each protocol gives the types their meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/units.h"

namespace provost {

inline constexpr std::size_t frame_header_size = 9;
inline constexpr std::size_t largest_frame_payload = 16 * mebibyte;

struct Frame {
  std::uint8_t type = 0;
  std::uint32_t channel = 0;
  std::string_view payload;

  template <class Type>
  Type type_as() const {
    return static_cast<Type>(type);
  }
};

// Throws `too_large` beyond `largest_frame_payload`.
void append_frame(std::string& stream, const Frame& frame);

template <class Type>
std::string encode_frame(Type type, std::string_view payload = {}, std::uint32_t channel = 0) {
  std::string stream;
  append_frame(stream, {static_cast<std::uint8_t>(type), channel, payload});
  return stream;
}

// Cuts a stream into frames, however it was split on the way.
class FrameDecoder {
 public:
  void feed(std::string_view bytes);

  // Feeds one read() from the descriptor. False at the end of the input or if the peer is gone.
  bool feed_from(int descriptor);
  // The same for a Unix socket, appending the descriptors that came with the bytes.
  bool feed_from(int socket, std::vector<Descriptor>& descriptors);

  // The next whole frame. Its payload is valid until the next feed. Throws on an oversized frame.
  std::optional<Frame> next();

  bool has_partial_frame() const { return start_ < end_; }

 private:
  void make_room(std::size_t size);

  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::size_t read_size_ = 4 * kibibyte;
};

}  // namespace provost
