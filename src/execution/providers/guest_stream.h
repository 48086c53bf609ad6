// The daemon's end of the stream to a guest, on any provider. What comes back is untrusted: a guest
// that breaks the protocol, a limit or a deadline is lost.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/frame.h"
#include "contract/guest_protocol.h"

namespace provost {

// The guest keeps its own deadlines. This is how much longer the daemon believes in it.
inline constexpr Duration guest_patience = stop_grace + std::chrono::seconds(15);

// The guest has gone or cannot be believed. Its environment must be stopped from outside.
class GuestLost : public Error {
 public:
  using Error::Error;
};

// One thread may send while another receives.
class GuestStream {
 public:
  explicit GuestStream(Descriptor stream) : stream_(std::move(stream)) {}

  int descriptor() const { return stream_.get(); }

  // Throws GuestLost, also if the guest has stopped reading.
  void send(std::string_view frame, std::span<const Descriptor> descriptors = {}) const;

  // One read. False at the end of the stream.
  bool receive();
  std::optional<Frame> next() { return decoder_.next(); }
  // For a frame that hands one over.
  Descriptor take_socket();

  // Gives back the memory that heavy traffic took.
  void shrink();

 private:
  Descriptor stream_;
  FrameDecoder decoder_;
  std::vector<Descriptor> sockets_;  // received, and not yet claimed by a frame
};

// Each throws GuestLost for a payload that is no such thing.
template <class Answer>
Answer read_answer(const Frame& frame);
Destination read_destination(const Frame& frame);
GuestFailure read_failure(const Frame& frame);

}  // namespace provost
