// The daemon's end of the stream to a guest, on any provider. What comes back is untrusted: a guest
// that breaks the protocol, a limit or a deadline is lost.
#pragma once

#include <cstdint>
#include <optional>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/frame.h"
#include "contract/guest_protocol.h"

namespace provost {

// The guest has gone or cannot be believed. Its environment must be stopped from outside.
class GuestLost : public Error {
 public:
  using Error::Error;
};

class GuestConnection {
 public:
  explicit GuestConnection(Descriptor stream) : stream_(std::move(stream)) {}

  int stream() const { return stream_.get(); }

  // Nothing if the guest is ready; else why it could not set itself up.
  std::optional<GuestFailure> await_ready();

  // Passes the command's connections, and those that the guest refused, to `links.egress`.
  CommandEnd run(const Command& command, const CommandLinks& links);

 private:
  Descriptor stream_;
  FrameDecoder decoder_;
  std::uint32_t commands_ = 0;
};

}  // namespace provost
