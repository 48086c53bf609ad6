// To a guest that runs one command at a time. The thread that runs a command reads the stream.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "execution/providers/guest_stream.h"

namespace provost {

class GuestConnection {
 public:
  explicit GuestConnection(Descriptor stream) : stream_(std::move(stream)) {}
  explicit GuestConnection(GuestStream stream) : stream_(std::move(stream)) {}

  int stream() const { return stream_.descriptor(); }
  // Nothing else can be done afterwards.
  GuestStream take_stream() { return std::move(stream_); }

  // Nothing if the guest is ready; else why it could not set itself up.
  std::optional<GuestFailure> await_ready();

  // Passes the command's connections, and those that the guest refused, to `links.egress`.
  CommandEnd run(const Command& command, const CommandLinks& links,
                 std::span<const Descriptor> cgroup_files = {});

 private:
  GuestStream stream_;
  std::uint32_t commands_ = 0;
};

}  // namespace provost
