// The content codings gzip, deflate, br and zstd, as streams.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "base/error.h"

namespace provost {

using ByteSink = std::function<void(std::string_view)>;

// A reply that cannot be searched for secrets, and so must not go on. The text holds no secret.
class UnreadableReply : public Error {
 public:
  using Error::Error;
};

enum class Flush : std::uint8_t {
  later,
  now,  // all that was fed so far can be decoded from the output
  end,
};

// Favours speed over size.
class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual void feed(std::string_view bytes, Flush flush, const ByteSink& sink) = 0;
};

class Decoder {
 public:
  virtual ~Decoder() = default;

  // The sink gets all that can be decoded so far, in pieces of at most 32 KiB. Bytes after the end
  // of the stream are dropped. Throws UnreadableReply.
  virtual void feed(std::string_view bytes, const ByteSink& sink) = 0;
  virtual bool is_complete() const = 0;

  // The most of its output that it may keep in memory.
  virtual std::size_t largest_window() const = 0;

  // For the same format. Only after there was output, or the stream is complete.
  virtual std::unique_ptr<Encoder> make_encoder() const = 0;
};

// For a name in lower case; null if it is unknown.
std::unique_ptr<Decoder> make_decoder(std::string_view coding);

}  // namespace provost
